"""What a worker has computed for the open pair. Every pair of values is (A, B), as they are shown."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from echomatch_core.arrays import Floats, Indices
from echomatch_core.datasets.truth import SideTruth, Truth
from echomatch_core.maps.correspondence import Correspondence
from echomatch_core.matching.match import Match
from echomatch_core.matching.transfer import Transfer
from echomatch_core.methods.settings import EchoSettings, Tuning
from echomatch_core.shapes.cache import Cache
from echomatch_core.shapes.floor import Floor
from echomatch_core.shapes.landmarks import Landmarks
from echomatch_core.shapes.shape import Shape
from echomatch_core.shapes.working import WorkingCopy
from echoviewer.compute.gathered import CollectionRequest
from echoviewer.compute.labels import labels
from echoviewer.document.files import paths_of
from echoviewer.document.inputs import AttributeKind, Inputs
from echoviewer.document.session import COLLECTION, Column, Session


@dataclass(frozen=True)
class Request:
    """All that decides a result, and the columns' labels, which do not."""

    inputs: Inputs
    columns: tuple[Column, ...]
    echo: EchoSettings = EchoSettings()  # noqa: RUF009 (it is frozen)
    dataset: str | None = None  # which names the files of a folder of maps
    collection: CollectionRequest | None = None  # if a column shows what that has made of the pair

    @classmethod
    def of(cls, session: Session, inputs: Inputs) -> "Request":
        dataset = session.dataset if any(column.map for column in session.columns) else None
        is_wanted = session.collection and any(column.map == COLLECTION for column in session.columns)
        collection = CollectionRequest.of(session) if is_wanted else None
        return cls(inputs, session.columns, session.echo, dataset, collection)

    @property
    def paths(self) -> list[Path]:
        """Every file and folder that is read for it."""
        return paths_of(self.inputs, *self.columns)

    @property
    def unlabelled(self) -> "Request":
        return replace(self, columns=tuple(column.unlabelled for column in self.columns))


@dataclass(frozen=True, eq=False)
class Usual:
    """A column's echo and overlap at its checkpoint's own settings, when others are chosen."""

    tuning: Tuning
    sides: tuple[Correspondence, Correspondence]


@dataclass(frozen=True, eq=False)
class Result:
    """One column."""

    label: str
    match: Match
    errors: tuple[Floats, Floats]  # (p,) for each side's true pairs
    functional_maps: tuple[Floats, Floats] | None = None  # with rows for A, and with rows for B
    tuning: Tuning | None = None
    live: bool = True  # false for a saved match, whose echo cannot be computed again
    views: tuple[np.ndarray, np.ndarray] | None = None  # (v, p, p, 3) uint8: what DINOv2 was shown
    usual: Usual | None = None
    improving: bool = False  # an early hypothesis, which has no errors yet
    fault: str = ""  # why the user's own method gave no match
    before: "Result | None" = None  # as it is with the fixes of `Inputs.before`

    @property
    def title(self) -> str:
        """For a heading, a caption or a table's row."""
        return self.label + " (refined)" * bool(self.match.provenance.get("refined"))

    @property
    def hypotheses(self) -> int:
        """How many there are to step through."""
        finding = self.match.finding
        can_step = self.live and not self.improving and "maps" not in self.match.provenance
        return max(finding.rivals, finding.rank) + 1 if finding and can_step else 1

    def side(self, index: int) -> Correspondence:
        return (self.match.a, self.match.b)[index]

    def swapped(self) -> "Result":
        return replace(
            self,
            match=self.match.swapped(),
            errors=self.errors[::-1],
            functional_maps=self.functional_maps[::-1] if self.functional_maps else None,
            views=self.views[::-1] if self.views else None,
            usual=self.usual and replace(self.usual, sides=self.usual.sides[::-1]),
            before=self.before and self.before.swapped(),
        )


@dataclass(frozen=True, eq=False)
class Attribute:
    """What lies on one shape, to be carried to the other."""

    kind: AttributeKind
    side: int
    values: np.ndarray  # (m,) labels, (k,) landmarks' vertices, (m, 3) colours, or (f, 3, 2) texture coordinates
    names: tuple[str, ...] = ()  # of the landmarks
    landmarks: Landmarks | None = None  # as their file has them


@dataclass(frozen=True, eq=False)
class Survey:
    """What drawing a point cloud needs, and is slow to find."""

    faces: Indices  # among some of its points
    area: float
    floor: Floor | None


@dataclass(frozen=True, eq=False)
class Solved:
    request: Request
    shapes: tuple[Shape, Shape]  # cropped
    files: tuple[Shape, Shape]  # as they were read
    truth: Truth | None
    copies: tuple[WorkingCopy, WorkingCopy]  # in the centred frame; their notes say what was mended
    results: tuple[Result, ...] = ()  # fewer than the columns while they are still being computed
    ups: tuple[Floats, Floats] | None = None  # by a model's compass
    attribute: Attribute | None = None
    surveys: tuple[Survey | None, Survey | None] = (None, None)  # of clouds, for a window

    @property
    def is_whole(self) -> bool:
        return len(self.results) == len(self.request.columns) and not any(own.improving for own in self.results)

    def labelled(self, columns: tuple[Column, ...]) -> "Solved":
        """For the same columns under other labels."""
        if columns == self.request.columns:
            return self
        results = tuple(replace(own, label=label) for own, label in zip(self.results, labels(columns), strict=False))
        return replace(self, request=replace(self.request, columns=columns), results=results)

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
        a, b = self.truth.a.as_correspondence(len(self.shapes[0])), self.truth.b.as_correspondence(len(self.shapes[1]))
        errors = np.zeros(len(self.truth.a.sources)), np.zeros(len(self.truth.b.sources))
        return Result("Truth", Match(a, b), errors)

    def transfer(self, result: Result, side: int, threshold: float) -> Transfer:
        """From that side to the other."""
        match = replace(result.match, threshold=threshold)
        return Transfer(match.swapped() if side else match, self.shapes[side], self.shapes[1 - side])

    def registered(self, result: Result, side: int, threshold: float) -> Floats:
        """(m, 3) that side, bent onto the other: as its method bent it, or else to fit its map."""
        if (bent := result.side(side).bent) is not None:
            return bent
        return self.transfer(result, side, threshold).registered((self.copies[side], self.copies[1 - side]))

    def sharing(self, cache: Cache) -> "Solved":
        """After a trip between processes: with the shapes that this one knows, and has derived its drawings from."""
        a, b, file_a, file_b = map(cache.known, (*self.shapes, *self.files))
        return replace(self, shapes=(a, b), files=(file_a, file_b))

    def swapped(self) -> "Solved":
        return replace(
            self,
            shapes=self.shapes[::-1],
            files=self.files[::-1],
            truth=self.truth and self.truth.swapped(),
            results=tuple(result.swapped() for result in self.results),
            ups=self.ups[::-1] if self.ups else None,
            copies=self.copies[::-1],
            surveys=self.surveys[::-1],
            attribute=self.attribute and replace(self.attribute, side=1 - self.attribute.side),
        )
