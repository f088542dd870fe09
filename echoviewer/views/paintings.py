"""The colours of one shape, in one view, for one column."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from echomatch_core.arrays import Floats, Mask
from echomatch_core.shapes.geometry import surface_area
from echomatch_core.shapes.shape import Shape
from echoviewer.session.document import View
from echoviewer.session.solved import Result
from echoviewer.views import colours
from echoviewer.views.colours import NO_TRUTH, OUTSIDE, Colour, ramp
from echoviewer.views.regions import averaging, bled, region_field
from echoviewer.views.subject import Subject

DIFFERENCE_SHARE = 0.4  # of the error's scale, at each end of the difference's
_CHECKS = 9  # along the root of the shape's area


@dataclass(frozen=True, eq=False)
class Painting:
    """A point takes the layer whose bit i says whether field i is positive there."""

    layers: tuple[Floats | Colour, ...]  # 2 ** len(fields), each (m, 3) or one colour
    fields: tuple[Floats, ...] = ()  # each (m,)
    outline: Floats | None = None  # (m,) a field whose zero line is drawn

    def vertex_colours(self, count: int) -> Floats:
        stacked = np.stack([np.broadcast_to(layer, (count, 3)) for layer in self.layers])
        own = sum(((field > 0) << bit for bit, field in enumerate(self.fields)), np.zeros(count, dtype=np.int64))
        return stacked[own, np.arange(count)]


PLAIN = Painting((OUTSIDE,))


def masked(shape: Shape, inside: Mask, within: Floats | Colour, without: Colour = OUTSIDE) -> Painting:
    layer = bled(shape, within, inside) if isinstance(within, np.ndarray) else within
    return Painting((without, layer), (region_field(shape, inside),))


def paint(view: View, subject: Subject, result: Result, side: int) -> Painting:
    return _PAINTERS[view](subject, result, side)


def reference(view: View, shape: Shape) -> Painting:
    """All of the shape that a transfer takes its colours from."""
    everywhere = np.ones(len(shape), dtype=bool)
    if view == "checker":
        return _checkered(shape, everywhere, shape, shape.vertices)
    return Painting((colours.place_colours(shape, shape.vertices),))


def _carried(subject: Subject, result: Result, side: int) -> tuple[Mask, Shape, Floats] | None:
    """Where a transfer shows, whose colours it shows, and at which of that shape's points."""
    shapes, own = subject.solved.shapes, result.side(side)
    if side != subject.source:
        return subject.inside(result, side) | (not own.has_overlap), shapes[side], shapes[side].vertices
    if not (own.nearest >= 0).any():
        return None
    return subject.inside(result, side) & (own.nearest >= 0), shapes[1 - side], result.landings[side]


def _colour(subject: Subject, result: Result, side: int) -> Painting:
    if (carried := _carried(subject, result, side)) is None:
        return Painting((NO_TRUTH,))
    inside, palette, points = carried
    return masked(subject.solved.shapes[side], inside, colours.place_colours(palette, points))


def _checker(subject: Subject, result: Result, side: int) -> Painting:
    carried = _carried(subject, result, side)
    return _checkered(subject.solved.shapes[side], *carried) if carried else Painting((NO_TRUTH,))


def _checkered(shape: Shape, inside: Mask, palette: Shape, points: Floats) -> Painting:
    points = bled(shape, points, inside)
    strong = colours.place_colours(palette, points) * 0.86
    pale = 0.68 + 0.32 * strong / 0.86
    across = colours.body_coordinates(palette, points)[0][:, :2] * _CHECKS / np.sqrt(surface_area(palette))
    waves = np.abs((across * 0.8 + 0.25) % 1 - 0.5) - 0.25  # a triangle wave is linear about its zeros
    return Painting((*[OUTSIDE] * 4, strong, pale, pale, strong), (*waves.T, region_field(shape, inside)))


def _lines(subject: Subject, result: Result, side: int) -> Painting:
    painting = _colour(subject, result, side)
    return Painting((painting.layers[0], *(0.42 + 0.58 * np.asarray(x) for x in painting.layers[1:])), painting.fields)


def _echo(subject: Subject, result: Result, side: int) -> Painting:
    own = result.side(side)
    return Painting((ramp("echo", own.echo / subject.echo_top),)) if own.has_echo else _overlap(subject, result, side)


def _overlap(subject: Subject, result: Result, side: int) -> Painting:
    own, threshold = result.side(side), min(subject.display.threshold, 0.999)
    if not own.has_overlap:
        return Painting((NO_TRUTH,))
    heat = ramp("overlap", (own.overlap - threshold) / (1 - threshold))
    return masked(subject.solved.shapes[side], subject.inside(result, side), heat)


def _hits(subject: Subject, result: Result, side: int) -> Painting:
    truth, shape = subject.solved.side_truth(side), subject.solved.shapes[side]
    if truth is None or truth.overlap is None or not result.side(side).has_overlap:
        return Painting((NO_TRUTH,))
    fields = region_field(shape, subject.inside(result, side)), region_field(shape, truth.overlap)
    return Painting((OUTSIDE, colours.FALSE_POSITIVE, colours.FALSE_NEGATIVE, colours.TRUE_POSITIVE), fields)


def _scaled_errors(subject: Subject, result: Result, side: int) -> Floats:
    """(m,) from 0 to 1 over the fixed scale; NaN with no truth, or if the column has no map from this side."""
    errors = subject.solved.vertex_errors(result, side) / subject.display.error_scale
    return errors.clip(max=1) if (result.side(side).nearest >= 0).any() else errors * np.nan


def _measured(subject: Subject, side: int, ramp_name: str, values: Floats) -> Painting:
    """Heat where there are values. A few scattered ones are widened, so that they can be seen."""
    shape, known = subject.solved.shapes[side], ~np.isnan(values)
    heat, truth = ramp(ramp_name, np.nan_to_num(values)), subject.solved.side_truth(side)
    for _ in range(1 if truth is None or truth.overlap is not None or known.mean() > 0.5 else 3):
        if truth is not None and (truth.overlap is None or (truth.overlap & ~known).any()):
            heat, known = bled(shape, heat, known), averaging(shape) @ known.astype(float) > 0
    return masked(shape, known, heat, NO_TRUTH)


def _error(subject: Subject, result: Result, side: int) -> Painting:
    return _measured(subject, side, "error", _scaled_errors(subject, result, side))


def _difference(subject: Subject, _: Result, side: int) -> Painting:
    first, second = subject.compared
    if subject.solved.truth is None:
        change = np.nan_to_num(second.side(side).overlap - first.side(side).overlap)
        return Painting((ramp("difference", 0.5 + change / 2),))
    gain = _scaled_errors(subject, first, side) - _scaled_errors(subject, second, side)
    return _measured(subject, side, "difference", 0.5 + gain / DIFFERENCE_SHARE / 2)


def _features(subject: Subject, result: Result, side: int) -> Painting:
    if result.embeddings is None:
        return PLAIN
    both = colours.feature_colours(*(embedding.features for embedding in result.embeddings))
    return Painting((result.embeddings[side].working.on_file(both[side]),))


def _trip(subject: Subject, result: Result, side: int) -> Painting:
    trip = subject.trip(result)
    if trip is None or result.embeddings is None or subject.picked is None:
        return PLAIN
    working, at_home = result.embeddings[side].working, side == subject.picked[0]
    chances = trip.back if at_home else trip.there
    heat = ramp("echo", working.on_file(np.sqrt(chances / chances.max())))
    if not at_home:
        return Painting((heat,))
    near = working.on_file(np.isin(np.arange(len(chances)), trip.neighbours))
    return Painting((heat,), outline=region_field(subject.solved.shapes[side], near))


_PAINTERS: dict[View, Callable[[Subject, Result, int], Painting]] = {
    "colour": _colour,
    "checker": _checker,
    "lines": _lines,
    "echo": _echo,
    "overlap": _overlap,
    "hits": _hits,
    "error": _error,
    "difference": _difference,
    "features": _features,
    "trip": _trip,
}
