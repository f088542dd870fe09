"""A large pair's views, painted at once on its stand-ins. Each such sketch can be finished later, on any thread."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from echomatch_core.arrays import Floats, Indices
from echomatch_core.datasets.truth import SideTruth
from echomatch_core.evaluation.map_quality import MapQuality
from echomatch_core.maps.correspondence import Correspondence
from echomatch_core.maps.embedding import Embedding, RoundTrip
from echomatch_core.shapes.cache import Cache
from echomatch_core.shapes.shape import Shape
from echomatch_core.shapes.working import WorkingCopy
from echoviewer.compute.solved import Attribute, Result, Solved
from echoviewer.document.session import View
from echoviewer.views.boards import Painter, caption
from echoviewer.views.coarse import StandIn, stand_in
from echoviewer.views.painting import Painting
from echoviewer.views.paintings import paint
from echoviewer.views.subject import Subject


class _Side(StandIn):
    """From a shape's vertices to its stand-in's. One that has none stands for itself."""

    @classmethod
    def of(cls, shape: Shape) -> "_Side":
        if small := stand_in(shape):
            return cls(small.shape, small.rows, small.of_file)
        return cls(shape, np.arange(len(shape)), np.arange(len(shape)))

    def taken(self, values: Any) -> Any:
        return None if values is None else values[self.rows]

    def renumbered(self, vertices: Indices) -> Indices:
        return np.where(vertices >= 0, self.of_file[vertices], -1)

    def copy(self, working: WorkingCopy) -> WorkingCopy:
        from_file, to_file = working.from_file[self.rows], self.of_file[working.to_file].clip(min=0)
        return replace(working, from_file=from_file, to_file=to_file, mends=self.taken(working.mends), drawn=None)

    def correspondence(self, own: Correspondence, other: "_Side") -> Correspondence:
        overlap, echo, points, bent = map(self.taken, (own.overlap, own.echo, own.points, own.bent))
        return Correspondence(other.renumbered(own.nearest[self.rows]), overlap, echo, points, bent)

    def true_pairs(self, truth: SideTruth | None) -> Indices:
        """One for each of the stand-in's vertices that has any."""
        chosen, sources = np.full(len(self.rows), -1), truth.sources if truth else self.rows[:0]
        chosen[self.of_file[sources]] = np.arange(len(sources))
        return chosen[chosen >= 0]

    def truth(self, truth: SideTruth, pairs: Indices, other: "_Side") -> SideTruth:
        sources, targets = self.of_file[truth.sources[pairs]], other.of_file[truth.targets[pairs]]
        return SideTruth(sources, targets, self.taken(truth.overlap), truth.scale)

    def attribute(self, own: Attribute, shape: Shape) -> Attribute:
        if own.kind == "texture":
            at_vertices = np.full((len(shape), 2), np.nan)
            at_vertices[shape.faces] = own.values
            return replace(own, values=at_vertices[self.rows][self.shape.faces])
        return replace(own, values=self.renumbered(own.values) if own.kind == "landmarks" else own.values[self.rows])


@dataclass(frozen=True, eq=False)
class _Sketched(Subject):
    """What lies on the working copies anyway, and the scale of the colours, are the whole subject's."""

    whole: Subject = field(kw_only=True)
    originals: dict[Result, Result] = field(kw_only=True)

    @property
    def echo_top(self) -> float:
        return self.whole.echo_top

    def trip(self, result: Result) -> RoundTrip | None:
        return self.whole.trip(self.originals[result]) if result in self.originals else None

    def map_quality(self, result: Result, side: int) -> MapQuality:
        if result not in self.originals:
            return super().map_quality(result, side)
        return self.whole.map_quality(self.originals[result], side)


class Sketcher:
    def __init__(self, solved: Solved) -> None:
        self.solved, self._originals = solved, dict[Result, Result]()
        self._cache, self._finishing_cache = Cache(), Cache()  # the second is for the thread that finishes
        self._small = self._restricted() if any(map(stand_in, solved.shapes)) else None

    def painter(self, subject: Subject) -> Painter:
        """For the boards of that subject."""
        if self._small is None:
            return paint
        picked = subject.picked and (
            "ab"[subject.picked[0]],
            int(self._sides[subject.picked[0]].of_file[subject.picked[1]]),
        )
        display, finishing = subject.display.changed(picked=picked), replace(subject, cache=self._finishing_cache)
        small = _Sketched(self._small, display, self._cache, whole=subject, originals=self._originals)
        restricted = {original: own for own, original in self._originals.items()}

        def sketch(view: View, _: Subject, result: Result, side: int) -> Painting:
            is_truth = result is subject.truth
            quick, slow = (small.truth, finishing.truth) if is_truth else (restricted[result], result)
            assert quick and slow

            def finished() -> tuple[Painting, str]:
                return paint(view, finishing, slow, side), caption(view, finishing, slow, side)

            return replace(paint(view, small, quick, side), stand_in=self._sides[side].shape, finished=finished)

        return sketch

    def _restricted(self) -> Solved:
        solved = self.solved
        self._sides = a, b = _Side.of(solved.shapes[0]), _Side.of(solved.shapes[1])
        self._pairs = of_a, of_b = a.true_pairs(solved.side_truth(0)), b.true_pairs(solved.side_truth(1))
        truth, own = solved.truth, solved.attribute
        return replace(
            solved,
            shapes=(a.shape, b.shape),
            files=(a.shape, b.shape),
            truth=truth and replace(truth, a=a.truth(truth.a, of_a, b), b=b.truth(truth.b, of_b, a)),
            copies=(a.copy(solved.copies[0]), b.copy(solved.copies[1])),
            results=tuple(map(self._result, solved.results)),
            attribute=own and self._sides[own.side].attribute(own, solved.shapes[own.side]),
        )

    def _result(self, result: Result) -> Result:
        (a, b), match, usual = self._sides, result.match, result.usual
        if embeddings := match.embeddings:
            embeddings = tuple(
                Embedding(s.copy(e.working), e.features) for s, e in zip((a, b), embeddings, strict=True)
            )  # type: ignore[assignment]
        errors: tuple[Floats, Floats] = result.errors[0][self._pairs[0]], result.errors[1][self._pairs[1]]
        small = replace(
            result,
            match=replace(
                match,
                a=a.correspondence(match.a, b),
                b=b.correspondence(match.b, a),
                embeddings=embeddings,
                crops=match.crops and (a.taken(match.crops[0]), b.taken(match.crops[1])),
            ),
            errors=errors,
            usual=usual
            and replace(usual, sides=(a.correspondence(usual.sides[0], b), b.correspondence(usual.sides[1], a))),
            before=result.before and self._result(result.before),
        )
        self._originals[small] = result
        return small


def sketched(shape: Shape, painting: Painting) -> Painting:
    """Any painting, as a sketch if its shape has a stand-in and it is none yet."""
    if painting.finished or painting.laid or (small := stand_in(shape)) is None:
        return painting

    def taken(values: Any) -> Any:
        return values[small.rows] if isinstance(values, np.ndarray) else values

    layers, fields = tuple(map(taken, painting.layers)), tuple(map(taken, painting.fields))
    return Painting(
        layers, fields, taken(painting.outline), taken(painting.moved), None, small.shape, lambda: (painting, "")
    )
