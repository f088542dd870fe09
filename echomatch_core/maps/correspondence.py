"""A map in one direction. Every method's result, imported map and truth is one."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial import KDTree

from echomatch_core.arrays import Floats, Indices, Mask
from echomatch_core.geometry.mesh import lengths
from echomatch_core.shapes.shape import Shape
from echomatch_core.shapes.surface_points import SurfacePoints, at_vertices, projected
from echomatch_core.shapes.working import WorkingCopy

_REACH = 1.5  # gaps between neighbouring matches, within which a vertex of the target counts as reached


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

    def pulled_back(self, on_target: np.ndarray, missing: object) -> np.ndarray:
        """From (n, ...) values on the target to (m, ...): each vertex's match's, or `missing` where it has none."""
        taken = on_target[self.nearest]
        return np.where((self.nearest >= 0).reshape(-1, *[1] * (taken.ndim - 1)), taken, np.asarray(missing))

    def composed(self, onward: "Correspondence") -> "Correspondence":
        """This map, and then one from its target to a third shape. A vertex overlaps as far as both steps do."""
        overlap = np.minimum(self.overlap, self.pulled_back(onward.overlap, 0)).astype(np.float32)
        points = None if onward.points is None else onward.points[self.nearest]
        return Correspondence(self.pulled_back(onward.nearest, -1), overlap, points=points)

    def inverted(self, target: Shape, threshold: float = 0.5) -> "Correspondence":
        """From the target back: to the vertex whose match is nearest. What no match comes near has no overlap."""
        if not len(rows := np.flatnonzero(self.masked(threshold) >= 0)):
            return Correspondence.of_map(np.full(len(target), -1), np.zeros(len(target)))
        ends, first = np.unique(self.positions(target)[rows], axis=0, return_index=True)
        tree = KDTree(ends)
        spacing = np.median(tree.query(ends, [2])[0]) if len(ends) > 1 else 0.0
        found = tree.query(target.vertices)[1]
        nearest = rows[first[found]]
        is_reached = lengths(ends[found] - target.vertices) <= _REACH * spacing
        return Correspondence.of_map(nearest, self.overlap[nearest] * is_reached)

    def restricted(self, source: WorkingCopy, target: WorkingCopy) -> "Correspondence":
        """From one between two files to its vertices and overlap between their working copies."""
        return Correspondence(self.pulled_back(target.from_file, -1)[source.to_file], self.overlap[source.to_file])

    def on_copies(self, source: WorkingCopy, target: WorkingCopy) -> "Correspondence":
        """As `restricted`, with its echo and its points between the vertices."""
        rows, rough = source.to_file, self.restricted(source, target)
        points = None if self.points is None else (self.points[rows] - target.origin) / target.unit
        return replace(rough, echo=None if self.echo is None else self.echo[rows], points=points)

    def moved(self, change: Callable[[Floats], Floats]) -> "Correspondence":
        """With `change` applied to all that lies in the target's frame."""
        points, bent = (None if places is None else change(places) for places in (self.points, self.bent))
        return replace(self, points=points, bent=bent)
