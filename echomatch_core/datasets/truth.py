"""What is known to be true of a pair of shapes."""

from dataclasses import dataclass

import numpy as np

from echomatch_core.arrays import Indices, Mask
from echomatch_core.maps.correspondence import Correspondence
from echomatch_core.shapes.shape import Shape


@dataclass(frozen=True, eq=False)
class SideTruth:
    """The truth as seen from one shape, in the files' own numbering."""

    sources: Indices  # (p,) vertices of this shape with a true match; empty if no map is known
    targets: Indices  # (p,) those matches, on the other shape
    overlap: Mask | None  # (m,) None if it is not known
    scale: float  # errors are distances on the other shape, over this

    @classmethod
    def from_map(cls, target: Indices, scale: float) -> "SideTruth":
        """From one entry for each vertex: its match, or -1 outside the overlap."""
        sources = np.flatnonzero(target >= 0)
        return cls(sources, target[sources], target >= 0, scale)

    @classmethod
    def without_map(cls, overlap: Mask | None, scale: float) -> "SideTruth":
        nothing = np.empty(0, dtype=np.int64)
        return cls(nothing, nothing, overlap, scale)

    def as_map(self, count: int) -> Indices:
        """(count,) each vertex's true match, or -1."""
        target = np.full(count, -1)
        target[self.sources] = self.targets
        return target

    def as_correspondence(self, count: int) -> Correspondence:
        return Correspondence.of_map(self.as_map(count), self.overlap)


@dataclass(frozen=True, eq=False)
class Truth:
    a: SideTruth  # from A to B
    b: SideTruth  # from B to A
    normalisation: str  # completes "errors are divided by ...", for legends and reports

    def swapped(self) -> "Truth":
        return Truth(self.b, self.a, self.normalisation)

    def cropped(self, a: Shape, b: Shape) -> "Truth":
        """A true pair is gone once either of its vertices is cropped."""
        gone_a, gone_b = (np.zeros(len(s), dtype=bool) if s.cropped is None else s.cropped for s in (a, b))

        def side(own: SideTruth, gone: Mask, gone_there: Mask) -> SideTruth:
            kept = ~gone[own.sources] & ~gone_there[own.targets]
            lost = gone | np.isin(np.arange(len(gone)), own.sources[~kept])
            # With no map from this shape, nothing tells which of its vertices lost their partners.
            known = own.overlap is not None and (len(own.sources) or not gone_there.any())
            overlap = own.overlap & ~lost if known and own.overlap is not None else None
            return SideTruth(own.sources[kept], own.targets[kept], overlap, own.scale)

        return Truth(side(self.a, gone_a, gone_b), side(self.b, gone_b, gone_a), self.normalisation)


@dataclass(frozen=True, eq=False)
class Pair:
    a: Shape
    b: Shape
    truth: Truth
