"""A map in one direction. Every method's result, imported map and truth is one."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from echomatch_core.arrays import Floats, Indices, Mask
from echomatch_core.shapes.shape import Shape
from echomatch_core.shapes.surface_points import SurfacePoints, at_vertices, projected
from echomatch_core.shapes.working import WorkingCopy


@dataclass(frozen=True, eq=False)
class Correspondence:
    """From each of a source's m vertices to a target: between two working copies, or between two files."""

    nearest: Indices  # (m,) the target's vertex; -1 only if cropped, or if a map made elsewhere gives none
    overlap: Floats  # (m,) probability; all NaN if nothing is known of the source's overlap
    echo: Floats | None = None  # (m,) of a method that has one
    points: Floats | None = None  # (m, 3) on the target's surface, in its frame, if finer than its vertices
    bent: Floats | None = None  # (m, 3) the source bent onto the target, in that frame, and not projected on it

    @classmethod
    def of_map(cls, nearest: Indices, overlap: Floats | Mask | None) -> "Correspondence":
        """From bare indices, and an overlap if one is known."""
        return cls(nearest, (np.full(len(nearest), np.nan) if overlap is None else overlap).astype(np.float32))

    @property
    def has_overlap(self) -> bool:
        return not np.isnan(self.overlap[0])

    @property
    def has_map(self) -> bool:
        return bool((self.nearest >= 0).any())

    @property
    def echo_or_nan(self) -> Floats:
        return np.full(len(self.nearest), np.nan, dtype=np.float32) if self.echo is None else self.echo

    def inside(self, threshold: float) -> Mask:
        return self.overlap > threshold

    def masked(self, threshold: float) -> Indices:
        return np.where(self.inside(threshold), self.nearest, -1)

    def positions(self, target: Shape) -> Floats:
        """(m, 3) where each vertex goes. They mean nothing where `nearest` is -1."""
        return target.vertices[self.nearest] if self.points is None else self.points

    def on_surface(self, target: Shape, threshold: float) -> SurfacePoints:
        """The matches in the overlap, as points on the target's triangles."""
        near = self.masked(threshold)
        return at_vertices(near, target) if self.points is None else projected(self.points, near, target)

    def restricted(self, source: WorkingCopy, target: WorkingCopy) -> "Correspondence":
        """From one between two files to its vertices and overlap between their working copies."""
        rows = source.to_file
        return Correspondence(np.append(target.from_file, -1)[self.nearest[rows]], self.overlap[rows])

    def moved(self, change: Callable[[Floats], Floats]) -> "Correspondence":
        """With `change` applied to all that lies in the target's frame."""
        points, bent = (None if places is None else change(places) for places in (self.points, self.bent))
        return replace(self, points=points, bent=bent)
