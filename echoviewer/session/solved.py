"""What a worker has computed for the open pair. Every pair of values is (A, B), as they are shown."""

from dataclasses import dataclass, replace

import numpy as np

from echomatch_core.arrays import Floats
from echomatch_core.datasets.truth import SideTruth, Truth
from echomatch_core.matching.embedding import Embedding
from echomatch_core.matching.match import Match, Side
from echomatch_core.matching.quality import Quality
from echomatch_core.matching.settings import EchoSettings
from echomatch_core.shapes.shape import Shape
from echomatch_core.shapes.working import WorkingCopy
from echoviewer.session.document import CargoKind, Column, Inputs


@dataclass(frozen=True)
class Request:
    """All that decides a result."""

    inputs: Inputs
    columns: tuple[Column, ...]
    echo: EchoSettings
    dataset: str | None = None  # which names the files of a folder of maps


@dataclass(frozen=True)
class Tuning:
    neighbours: int
    temperature: float
    neighbourhood: str
    head_follows: bool  # false if the head has its own l built in
    live: bool  # false for a saved match, whose echo cannot be computed again


@dataclass(frozen=True, eq=False)
class Result:
    """One column."""

    label: str
    match: Match
    landings: tuple[Floats, Floats]  # (m, 3) where each vertex lands on the other shape
    errors: tuple[Floats, Floats]  # (p,) for each side's true pairs
    quality: Quality | None = None
    embeddings: tuple[Embedding, Embedding] | None = None
    functional_maps: tuple[Floats, Floats] | None = None  # with rows for A, and with rows for B
    tuning: Tuning | None = None
    views: tuple[np.ndarray, np.ndarray] | None = None  # (v, p, p, 3) uint8: what DINOv2 was shown

    def landed(self, threshold: float) -> Match:
        """The match, with each side's landings as they are shown."""
        a, b = (replace(self.side(index), landings=self.landings[index]) for index in (0, 1))
        return replace(self.match, a=a, b=b, threshold=threshold)

    def side(self, index: int) -> Side:
        return (self.match.a, self.match.b)[index]

    def swapped(self) -> "Result":
        return replace(
            self,
            match=self.match.swapped(),
            landings=self.landings[::-1],
            errors=self.errors[::-1],
            embeddings=self.embeddings[::-1] if self.embeddings else None,
            functional_maps=self.functional_maps[::-1] if self.functional_maps else None,
            views=self.views[::-1] if self.views else None,
        )


@dataclass(frozen=True, eq=False)
class Cargo:
    """What lies on one shape, to be carried to the other."""

    kind: CargoKind
    side: int
    values: np.ndarray  # (m,) labels, (k,) landmarks' vertices, (m, 3) colours, or (f, 3, 2) texture coordinates
    names: tuple[str, ...] = ()  # of the landmarks
    base: int = 0  # of the landmarks' file


@dataclass(frozen=True, eq=False)
class Solved:
    request: Request
    shapes: tuple[Shape, Shape]  # cropped
    files: tuple[Shape, Shape]  # as they were read
    truth: Truth | None
    copies: tuple[WorkingCopy, WorkingCopy]  # in the centred frame; their notes say what was mended
    results: tuple[Result, ...] = ()  # none while the match is still being computed
    ups: tuple[Floats, Floats] | None = None  # by a model's compass
    cargo: Cargo | None = None

    def side_truth(self, index: int) -> SideTruth | None:
        return (self.truth.a, self.truth.b)[index] if self.truth else None

    def vertex_errors(self, result: Result, index: int) -> Floats:
        """(m,) NaN where a vertex has no true match."""
        errors = np.full(len(self.shapes[index]), np.nan)
        if truth := self.side_truth(index):
            errors[truth.sources] = result.errors[index]
        return errors

    def truth_as_result(self) -> Result | None:
        """The truth as one more column; None if it is only a few pairs."""
        if self.truth is None or (self.truth.a.overlap is None and self.truth.b.overlap is None):
            return None
        sides = []
        for truth, shape in zip((self.truth.a, self.truth.b), self.shapes, strict=True):
            unknown = np.full(len(shape), np.nan)
            overlap = unknown if truth.overlap is None else truth.overlap.astype(float)
            sides.append(Side(truth.as_map(len(shape)), overlap, unknown))
        landings = self.shapes[1].vertices[sides[0].nearest], self.shapes[0].vertices[sides[1].nearest]
        errors = np.zeros(len(self.truth.a.sources)), np.zeros(len(self.truth.b.sources))
        return Result("Truth", Match(sides[0], sides[1]), landings, errors)

    def swapped(self) -> "Solved":
        return replace(
            self,
            shapes=self.shapes[::-1],
            files=self.files[::-1],
            truth=self.truth and self.truth.swapped(),
            results=tuple(result.swapped() for result in self.results),
            ups=self.ups[::-1] if self.ups else None,
            copies=self.copies[::-1],
            cargo=self.cargo and replace(self.cargo, side=1 - self.cargo.side),
        )
