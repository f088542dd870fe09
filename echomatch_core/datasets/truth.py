"""What is known to be true of a pair of shapes."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from echomatch_core.arrays import Indices, Mask
from echomatch_core.geometry.mesh import marks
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

    @property
    def links(self) -> tuple[Indices, Indices]:
        """The true pairs from A to B, whichever way the map is given."""
        return (self.a.sources, self.a.targets) if len(self.a.sources) else (self.b.targets, self.b.sources)

    def cropped(self, a: Shape, b: Shape) -> "Truth":
        gone_a, gone_b = (np.zeros(len(s), dtype=bool) if s.cropped is None else s.cropped for s in (a, b))
        return self.without(a, b, gone_a, gone_b)

    def without(self, a: Shape, b: Shape, gone_a: Mask, gone_b: Mask) -> "Truth":
        """A true pair is gone once either of its vertices is. A vertex in no pair fares as the nearest that is."""
        return Truth(self._left(a, gone_a, gone_b), self.swapped()._left(b, gone_b, gone_a), self.normalisation)

    def _left(self, shape: Shape, gone: Mask, gone_there: Mask) -> SideTruth:
        own, (here, there) = self.a, self.links
        kept, overlap = ~gone[own.sources] & ~gone_there[own.targets], own.overlap
        if overlap is not None and gone_there.any():
            overlap = overlap & ~spread(shape, here, gone_there[there]) if len(here) else None
        return SideTruth(own.sources[kept], own.targets[kept], None if overlap is None else overlap & ~gone, own.scale)


def spread(shape: Shape, known: Indices, values: np.ndarray) -> np.ndarray:
    """(m,) the value at the nearest of the known vertices."""
    found, others = np.empty(len(shape), values.dtype), ~marks(len(shape), known)
    found[known], found[others] = values, values[KDTree(shape.vertices[known]).query(shape.vertices[others])[1]]
    return found


@dataclass(frozen=True, eq=False)
class Pair:
    a: Shape
    b: Shape
    truth: Truth
