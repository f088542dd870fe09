"""The colours of one shape, in one view, for one column."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

import numpy as np

from echomatch_core.arrays import Floats, Mask
from echomatch_core.errors import InputError
from echomatch_core.geometry.axes import best_similarity
from echomatch_core.shapes.shape import Shape
from echoviewer.compute.solved import Result
from echoviewer.document.session import Display, Measure, View
from echoviewer.views import colours
from echoviewer.views.attributes import attribute_painting, checkerboard
from echoviewer.views.bent import bent_painting
from echoviewer.views.coarse import drawn_area
from echoviewer.views.colours import NO_TRUTH, OUTSIDE, ramp
from echoviewer.views.evening import evened
from echoviewer.views.mends import mends_painting
from echoviewer.views.painting import PLAIN, Painting, masked
from echoviewer.views.regions import averaging, bled, region_field
from echoviewer.views.subject import Subject
from echoviewer.views.tuning import tuned_painting

DIFFERENCE_SHARE = 0.4  # of the error's scale, at each end of the difference's
MEASURE_SCALES: dict[Measure, tuple[float, float]] = {
    "dirichlet": (1, 5),
    "geodesic_distortion": (0, 10),
    "conformal_distortion": (0, 100),
    "bijectivity": (0, 10),
    "flipped": (0, 100),
}


def paint(view: View, subject: Subject, result: Result, side: int) -> Painting:
    return PLAIN if result.fault else _PAINTERS[view](subject, result, side)


def reference(view: View, shape: Shape, display: Display) -> Painting:
    """All of the shape that a transfer takes its colours from."""
    everywhere = np.ones(len(shape), dtype=bool)
    if view == "checker":
        return _checkered(display, shape, everywhere, shape, shape.vertices)
    return Painting((colours.place_colours(shape, shape.vertices, display.palette),))


def carried_points(subject: Subject, result: Result, side: int) -> tuple[Mask, Shape, Floats] | None:
    """Where a transfer shows, whose colours it shows, and at which of that shape's points."""
    shapes, own = subject.solved.shapes, result.side(side)
    if side != subject.source:
        return subject.inside(result, side) | (not own.has_overlap), shapes[side], shapes[side].vertices
    if not own.has_map:
        return None
    matches = np.where(subject.inside(result, side), own.nearest, -1)
    return matches >= 0, shapes[1 - side], evened(matches, shapes[side], shapes[1 - side])


def _colour(subject: Subject, result: Result, side: int) -> Painting:
    if (carried := carried_points(subject, result, side)) is None:
        return Painting((NO_TRUTH,))
    inside, target, points = carried
    return masked(subject.solved.shapes[side], inside, colours.place_colours(target, points, subject.display.palette))


def _checker(subject: Subject, result: Result, side: int) -> Painting:
    carried = carried_points(subject, result, side)
    return _checkered(subject.display, subject.solved.shapes[side], *carried) if carried else Painting((NO_TRUTH,))


def _checkered(display: Display, shape: Shape, inside: Mask, target: Shape, points: Floats) -> Painting:
    points = bled(shape, points, inside)
    strong = colours.place_colours(target, points, display.palette) * 0.86
    across = colours.body_coordinates(target, points)[0][:, :2] / np.sqrt(drawn_area(target))
    return checkerboard(shape, inside, strong, across * display.checks / 2)


def _lines(subject: Subject, result: Result, side: int) -> Painting:
    painting = _colour(subject, result, side)
    return Painting((painting.layers[0], *(0.42 + 0.58 * np.asarray(x) for x in painting.layers[1:])), painting.fields)


def _echo(subject: Subject, result: Result, side: int) -> Painting:
    echo = result.side(side).echo
    return _overlap(subject, result, side) if echo is None else Painting((ramp("echo", echo / subject.echo_top),))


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
    return errors.clip(max=1) if result.side(side).has_map else errors * np.nan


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
    if result.match.embeddings is None:
        return PLAIN
    both = colours.feature_colours(*(embedding.features for embedding in result.match.embeddings))
    return Painting((result.match.embeddings[side].working.on_file(both[side]),))


def _trip(subject: Subject, result: Result, side: int) -> Painting:
    trip = subject.trip(result)
    if trip is None or result.match.embeddings is None or subject.picked is None:
        return PLAIN
    working, at_home = result.match.embeddings[side].working, side == subject.picked[0]
    chances = trip.back if at_home else trip.there
    heat = ramp("echo", working.on_file(np.sqrt(chances / chances.max())))
    if not at_home:
        return Painting((heat,))
    near = working.on_file(np.isin(np.arange(len(chances)), trip.neighbours))
    return Painting((heat,), outline=region_field(subject.solved.shapes[side], near))


def _quality(subject: Subject, result: Result, side: int) -> Painting:
    measure = subject.display.measure
    if (field := subject.map_quality(result, side).fields.get(measure)) is None:
        return PLAIN
    (low, high), values = MEASURE_SCALES[measure], subject.solved.copies[side].on_file(field)
    known = ~np.isnan(values) & subject.solved.shapes[side].used
    return masked(subject.solved.shapes[side], known, ramp("error", (np.nan_to_num(values) - low) / (high - low)))


def _morph(subject: Subject, result: Result, side: int) -> Painting:
    """The source bends where it stands, so that it stays in view."""
    painting, rest = _colour(subject, result, side), subject.solved.shapes[side].vertices
    if side == subject.source:
        with suppress(InputError):  # with no overlap, it has nowhere to go
            bent, rows = subject.registered(result), subject.solved.copies[side].to_file
            moved = best_similarity(bent[rows], rest[rows], result.match.is_mirrored)(bent) - rest
            return replace(painting, moved=subject.display.morph * moved)
    return painting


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
    "quality": _quality,
    "carried": attribute_painting,
    "morph": _morph,
    "bent": bent_painting,
    "tuned": tuned_painting,
    "mends": lambda subject, _, side: mends_painting(subject.solved.shapes[side], subject.solved.copies[side]),
}
