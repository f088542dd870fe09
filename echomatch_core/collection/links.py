"""What a collection keeps of a direct match: its two maps between the working copies."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from echomatch_core.arrays import Indices
from echomatch_core.maps.correspondence import Correspondence
from echomatch_core.matching.hints import Hints
from echomatch_core.matching.match import Match
from echomatch_core.shapes.disk_cache import Arrays
from echomatch_core.shapes.shape import Shape
from echomatch_core.shapes.working import WorkingCopy, working_copy

Pair = tuple[int, int]
_FEWEST_MATCHED = 10  # vertices; fewer cannot lay one shape on another
_FAINTEST = 0.4  # the overlap of a best guess
_UNJUDGED = 0.7  # the confidence in a map that has none, since it runs one way


@dataclass(frozen=True)
class Fix:
    """What the user knows of one pair. Its match then overrules those that contradict it."""

    pairs: tuple[tuple[int, int], ...] = ()  # true ones: a vertex of the first shape and one of the second
    rank: int = 0  # of the method's hypotheses

    def __bool__(self) -> bool:
        return bool(self.pairs or self.rank)

    def swapped(self) -> "Fix":
        return replace(self, pairs=tuple((b, a) for a, b in self.pairs))


@dataclass(frozen=True, eq=False)
class Link:
    there: Correspondence
    back: Correspondence
    confidence: float
    is_rigid: bool
    is_fixed: bool
    pairs: Indices  # (p, 2) the fix's true pairs

    @classmethod
    def of(cls, match: Match, a: Shape, b: Shape, fix: Fix) -> "Link":
        own, other = working_copy(a, "centred"), working_copy(b, "centred")
        there, back = _on_copies(match.a, own, other), _on_copies(match.b, other, own)
        if not match.b.has_map:
            back = there.inverted(other.shape)
        elif not match.a.has_map:
            there = back.inverted(own.shape)
        unjudged = 0.0 if match.warning else _UNJUDGED
        confidence = unjudged if np.isnan(match.confidence) else match.confidence
        pairs = np.array(Hints(fix.pairs).on_copies(own, other), dtype=np.int64).reshape(-1, 2)
        return cls(there, back, confidence, match.transform is not None, bool(fix), pairs)

    @cached_property
    def is_usable(self) -> bool:
        return all((own.masked(0.5) >= 0).sum() >= _FEWEST_MATCHED for own in (self.there, self.back))

    def at_its_best(self) -> "Link":
        """One that found no overlap keeps a best guess, which other links may bear out."""
        if self.is_usable:
            return self
        there, back = (
            replace(own, overlap=own.overlap / max(own.overlap.max(), _FAINTEST)) for own in (self.there, self.back)
        )
        return replace(self, there=there, back=back)

    @cached_property
    def overlap(self) -> float:
        """The mean of the two shapes' shares."""
        return float(np.mean([(own.masked(0.5) >= 0).mean() for own in (self.there, self.back)]))

    def swapped(self) -> "Link":
        return replace(self, there=self.back, back=self.there, pairs=self.pairs[:, ::-1])

    def arrays(self) -> Arrays:
        arrays = {"figures": np.array([self.confidence, self.is_rigid, self.is_fixed]), "pairs": self.pairs}
        for side, own in (("there", self.there), ("back", self.back)):
            arrays |= {f"{name}_{side}": array for name, array in vars(own).items() if array is not None}
        return arrays

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> "Link":
        there, back = (
            Correspondence(**{name.removesuffix(side): own for name, own in arrays.items() if name.endswith(side)})
            for side in ("_there", "_back")
        )
        confidence, is_rigid, is_fixed = arrays["figures"].tolist()
        return cls(there, back, confidence, bool(is_rigid), bool(is_fixed), arrays["pairs"])


def both_ways(links: dict[Pair, Link]) -> dict[Pair, Link]:
    return links | {(j, i): link.swapped() for (i, j), link in links.items()}


def _on_copies(given: Correspondence, source: WorkingCopy, target: WorkingCopy) -> Correspondence:
    """A vertex that subdividing has made has no match of its own, and so no overlap."""
    own = given.on_copies(source, target)
    overlap = (np.nan_to_num(own.overlap) * source.of_the_file).astype(np.float32)
    echo, points = (None if array is None else array.astype(np.float32) for array in (own.echo, own.points))
    return Correspondence(own.nearest.astype(np.int32), overlap, echo, points)
