"""A solved pair under a display's settings, with what several views derive from the two."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property, wraps
from typing import Concatenate, ParamSpec

import numpy as np

from echomatch_core.arrays import Floats, Mask
from echomatch_core.evaluation.map_quality import MapQuality, map_quality
from echomatch_core.evaluation.metrics import mean_of_known, overlap_scores
from echomatch_core.maps.embedding import RoundTrip, round_trip
from echomatch_core.matching.match import Match
from echomatch_core.matching.transfer import Transfer
from echomatch_core.shapes.cache import Cache
from echomatch_core.shapes.floor import find_floor
from echoviewer.compute.solved import Result, Solved
from echoviewer.document.session import Display

P = ParamSpec("P")


def round_above(value: float) -> float:
    """The next of 1, 2 and 5 times a power of ten."""
    decade = 10 ** np.floor(np.log10(value))
    return float(next(step * decade for step in (1, 2, 5, 10, 20) if step * decade >= value * 0.999))


def _kept(figure: Callable[Concatenate["Subject", P], float]) -> Callable[Concatenate["Subject", P], float]:
    """Panels ask for their figures in every frame."""

    @wraps(figure)
    def once(subject: "Subject", /, *given: P.args, **named: P.kwargs) -> float:
        if (key := (figure, given, *named.items())) not in subject.figures:
            subject.figures[key] = figure(subject, *given, **named)
        return subject.figures[key]

    return once


@dataclass(frozen=True, eq=False)
class Subject:
    solved: Solved
    display: Display
    cache: Cache = field(default_factory=Cache)  # for what outlives a change of the display
    notes: bool = True  # whether a column's title says that it is refined

    @cached_property
    def figures(self) -> dict[object, float]:
        return {}

    @property
    def source(self) -> int:
        return "ab".index(self.display.source)

    @cached_property
    def picked(self) -> tuple[int, int] | None:
        """The side and the vertex, if that is a vertex of the matched shape."""
        if self.display.picked is None:
            return None
        side, vertex = "ab".index(self.display.picked[0]), self.display.picked[1]
        shape = self.solved.shapes[side]
        valid = 0 <= vertex < len(shape) and (shape.cropped is None or not shape.cropped[vertex])
        return (side, vertex) if valid else None

    @cached_property
    def truth(self) -> Result | None:
        return self.solved.truth_as_result()

    @property
    def compared(self) -> tuple[Result, Result]:
        results = self.solved.results
        first, second = self.display.compared if max(self.display.compared) < len(results) else (0, -1)
        return results[first], results[second]

    @property
    def echo_top(self) -> float:
        return self.display.echo_scale or self.fitted_echo_top

    @cached_property
    def fitted_echo_top(self) -> float:
        """A round number that few echoes exceed, the same for all columns."""
        echoes = [echo for own in self.solved.results for side in (0, 1) if (echo := own.side(side).echo) is not None]
        high = max((float(np.percentile(echo[:: len(echo) // 50_000 + 1], 99)) for echo in echoes), default=1.0)
        return round_above(max(high, 1e-6))

    def title(self, result: Result) -> str:
        return result.title if self.notes else result.label

    def inside(self, result: Result, side: int) -> Mask:
        return result.side(side).inside(0.5 if result is self.truth else self.display.threshold)

    @_kept
    def overlap_share(self, result: Result, side: int) -> float:
        """Of that shape's vertices; NaN if the column does not say."""
        used = self.solved.shapes[side].used
        return float(self.inside(result, side)[used].mean()) if result.side(side).has_overlap else np.nan

    def match(self, result: Result) -> Match:
        return replace(result.match, threshold=self.display.threshold)

    @_kept
    def share_inside(self, result: Result) -> float:
        """Of the true pairs' vertices, on both shapes, that lie in the predicted overlap."""
        sides = [
            (side, truth)
            for side in (0, 1)
            if (truth := self.solved.side_truth(side)) and result.side(side).has_overlap
        ]
        return mean_of_known(
            [hit for side, truth in sides for hit in self.inside(result, side)[truth.sources].astype(float)]
        )

    def is_set_aside(self, result: Result, side: int, vertex: int) -> bool:
        """Whether a vertex lies on a floor that the method has left out, so that it makes no round trip."""
        floor, own = find_floor(self.solved.shapes[side]), result.side(side)
        return bool(floor and floor.vertices[vertex] and own.echo_or_nan[vertex] == 0 and own.overlap[vertex] == 0)

    def trip(self, result: Result) -> RoundTrip | None:
        embeddings, tuning = result.match.embeddings, result.tuning
        if self.picked is None or embeddings is None or tuning is None:
            return None
        side, vertex = self.picked
        if self.is_set_aside(result, side, vertex):
            return None
        return self.cache.get(
            ("trip", result.match, side, vertex),
            lambda: round_trip(embeddings[side], embeddings[1 - side], vertex, **tuning.recorded),
        )

    def map_quality(self, result: Result, side: int) -> MapQuality:
        """Of the map from that side."""
        copies = self.solved.copies
        return self.cache.get(
            ("map quality", result.match, side, self.display.threshold),
            lambda: map_quality(copies[side], copies[1 - side], self.transfer(result, side).match),
        )

    def transfer(self, result: Result, side: int) -> Transfer:
        """From that side to the other."""
        return self.solved.transfer(result, side, self.display.threshold)

    def registered(self, result: Result) -> Floats:
        """(m, 3) the map's source, bent onto its target."""
        asked = (self.source, self.display.threshold)
        return self.cache.get(("registered", result.match, asked), lambda: self.solved.registered(result, *asked))

    @_kept
    def iou(self, result: Result, side: int | None = None) -> float:
        """Of one side, or the mean of both; NaN with no truth."""
        if side is None:
            return mean_of_known([self.iou(result, 0), self.iou(result, 1)])
        truth = self.solved.side_truth(side)
        return overlap_scores(result.side(side), truth, self.display.threshold)[0] if truth else np.nan

    @_kept
    def error(self, result: Result, side: int | None = None) -> float:
        """Of the map from one side, or of both maps' true pairs together."""
        return mean_of_known(np.concatenate(result.errors) if side is None else result.errors[side])

    @_kept
    def left_out(self, result: Result, side: int | None = None) -> float:
        """The share of the true pairs that that error leaves out; NaN where there is no error."""
        errors = np.concatenate(result.errors) if side is None else result.errors[side]
        return float(np.isinf(errors).mean()) if np.isfinite(errors).any() else np.nan

    @_kept
    def vertex_error(self, result: Result, side: int, vertex: int) -> float:
        return float(self.solved.vertex_errors(result, side)[vertex])

    def badness(self, result: Result, side: int) -> Floats:
        """(m,) from 0 to 1: how wrong each vertex is; with no truth, how undecided."""
        truth = self.solved.side_truth(side)
        if truth is None or (truth.overlap is None and not len(truth.sources)):
            return np.nan_to_num(1 - 2 * np.abs(result.side(side).overlap - 0.5))
        errors = np.nan_to_num(self.solved.vertex_errors(result, side) / self.display.error_scale).clip(0, 1)
        errors *= result.side(side).has_map  # a map made elsewhere may run one way only
        if truth.overlap is None or not result.side(side).has_overlap:
            return errors
        return np.maximum(errors, 0.6 * (self.inside(result, side) != truth.overlap))
