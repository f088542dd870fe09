"""A shape as it lies among the others of its group, in their common pose. All maps of a collection follow from that."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.spatial import KDTree
from scipy.special import expit

from echomatch_core.arrays import Floats, Indices, Mask
from echomatch_core.geometry.axes import best_rotation, best_similarity
from echomatch_core.geometry.mesh import border_vertices, edges, half_edges, lengths, smoothed, surface_area, unit
from echomatch_core.geometry.searches import columns, farthest_first
from echomatch_core.maps.correspondence import Correspondence
from echomatch_core.maps.lifting import carried
from echomatch_core.shapes.disk_cache import Arrays
from echomatch_core.shapes.mends import Mend
from echomatch_core.shapes.shape import Shape
from echomatch_core.shapes.surface_points import projected
from echomatch_core.shapes.working import WorkingCopy

# In edges: what opposite normals count as, and how far beside the surface, and over it, a point may be and lie on it.
_OPPOSED, _BESIDE, _OVER, _OVER_IF_BENT = 3.0, 0.5, 1.0, 2.0
# In edges too. Wider sites make the ways round agree more, and round more coarsely, which only rigid maps would show.
_SITES_APART, _SITES_IF_RIGID = 0.75, 0.55
_EXACT = 0.08  # a vertex that is so near to another is not rounded by way of a site
_OPTIONAL = ("drawn", "mends", "hidden_normals")  # of a working copy
_MOST_CANDIDATES = 40_000  # for sites


@dataclass(frozen=True, eq=False)
class Piece:
    shape: Shape
    working: WorkingCopy
    points: Floats  # (w, 3) in the file's frame of the group's reference shape
    normals: Floats  # (w, 3)
    floor: Mask  # (w,) which matches nothing
    is_rigid: bool  # whether it has only been moved, turned and scaled
    sites: Floats | None = None  # (w, 6) each vertex's nearest of some points and normals that its whole group shares

    @cached_property
    def mesh(self) -> Shape:
        faces = self.working.shape.faces
        return Shape(self.points, faces[~self.floor[faces].any(axis=1)], name=self.shape.name)

    @cached_property
    def edge(self) -> float:
        """The usual length of one."""
        corners = self.points[self.mesh.faces]
        return float(np.median(lengths(corners - np.roll(corners, 1, axis=1))))

    @cached_property
    def rest(self) -> Floats:
        """(w, 3) its points in its own file."""
        return self.in_file(self.working.shape.vertices)

    @cached_property
    def scale(self) -> float:
        """The common pose's units for each of its file's."""
        return float(
            np.sqrt(surface_area(Shape(self.points, self.mesh.faces)) / surface_area(Shape(self.rest, self.mesh.faces)))
        )

    def in_file(self, points: Floats) -> Floats:
        """From the working copy's frame."""
        return points * self.working.unit + self.working.origin

    def on_file(self, found: Correspondence, offsets: Floats) -> tuple[Indices, Floats]:
        """The file's vertices and (p, 3) points for what has been `located`, and lies off the working copy so."""
        turn = best_rotation(self.points[~self.floor], self.rest[~self.floor]) / self.scale
        points, (used, tree) = self.in_file(found.positions(self.working.shape)), self._file_tree
        vertices = used[tree.query(points + offsets @ turn.T)[1]]
        is_finer = len(used) > 1.5 * len(self.points)  # its surface is then not the working copy's
        return vertices, self.shape.vertices[vertices] if is_finer else points

    @cached_property
    def _file_tree(self) -> tuple[Indices, KDTree]:
        mends = self.working.mends
        used = np.flatnonzero(self.shape.used & (True if mends is None else mends < Mend.STRAY))
        return used, KDTree(self.shape.vertices[used], balanced_tree=False)

    def moved(self, move: Callable[[Floats], Floats]) -> "Piece":
        """By a similarity."""
        points = move(self.points)
        normals = unit(move(self.points + self.edge * self.normals) - points)
        return replace(self, points=points, normals=normals, sites=None)

    @cached_property
    def _tree(self) -> tuple[Indices, KDTree]:
        rows = np.flatnonzero(self.mesh.used)
        return rows, KDTree(self._oriented(self.points[rows], self.normals[rows]))

    @cached_property
    def _border(self) -> Mask:
        return border_vertices(self.mesh)

    def _oriented(self, points: Floats, normals: Floats) -> Floats:
        return np.column_stack([points, _OPPOSED / 2 * self.edge * normals])

    def laid(self) -> Floats:
        """(m, 3) the file's vertices in the common pose."""
        kept = ~self.floor
        move = best_similarity(self.rest[kept], self.points[kept])
        shifts = (self.points - move(self.rest)).T
        return move(self.shape.vertices) + np.stack([carried(own, self.shape, self.working) for own in shifts], axis=1)

    def _nearest(self, points: Floats, normals: Floats) -> Indices:
        """Of the vertices that face the same way, if any near one does."""
        rows, tree = self._tree
        near = rows[tree.query(self._oriented(points, normals), list(range(1, min(len(rows), 6) + 1)))[1]]
        cosines = np.einsum("pki,pi->pk", self.normals[near], normals)
        gaps = lengths(self.points[near] - points[:, None]) + _OPPOSED * self.edge * (cosines < 0)
        return near[np.arange(len(points)), gaps.argmin(axis=1)]

    def located(self, points: Floats, normals: Floats, is_rigid: bool) -> Correspondence:
        """From (p, 3) points in the common pose to this working copy."""
        nearest = self._nearest(points, normals)
        foot, cosine = projected(points, nearest, self.mesh), np.einsum("pi,pi->p", self.normals[nearest], normals)
        offsets = (points - foot.positions(self.mesh)) / self.edge
        height = np.abs(np.einsum("pi,pi->p", offsets, self.normals[nearest]))
        beside = np.sqrt((lengths(offsets) ** 2 - height**2).clip(min=0)) - 0.25 * height
        is_inner = ~self._border[self.mesh.faces[foot.faces]].any(axis=1)  # there, a point can only be over it
        height, beside = np.where(is_inner, lengths(offsets), height), beside * ~is_inner
        over = _OVER if is_rigid and self.is_rigid else _OVER_IF_BENT
        margin = np.minimum.reduce([1 - beside / _BESIDE, 1 - height / over, 2 * (cosine + 0.2)])
        places = foot.blend(self.working.shape.vertices, self.mesh)
        return Correspondence(nearest, expit(6 * margin).astype(np.float32), points=places)

    def onto(self, other: "Piece") -> Correspondence:
        """Between the working copies. Vertices are rounded to by way of the sites, so that all ways round alike."""
        found = other.located(self.points, self.normals, self.is_rigid)
        if self.sites is not None:
            is_exact = lengths(other.points[found.nearest] - self.points) < _EXACT * other.edge
            rounded = other._nearest(self.sites[:, :3], self.sites[:, 3:])
            found = replace(found, nearest=np.where(is_exact, found.nearest, rounded))
        overlap = (found.overlap + smoothed(found.overlap, edges(self.working.shape.faces), 1)) / 2 * ~self.floor
        return Correspondence(found.nearest, overlap.astype(np.float32), points=found.points)

    def covers(self, points: Floats, normals: Floats) -> Mask:
        """(p,) quickly and roughly, whether they lie on it."""
        (rows, tree), reach = self._tree, self._reach
        gaps, found = tree.query(self._oriented(points, normals), distance_upper_bound=2.2 * self.edge + reach.max())
        nearest = rows[np.where(np.isfinite(gaps), found, 0)]
        offsets = points - self.points[nearest]
        height = np.einsum("pi,pi->p", offsets, self.normals[nearest])
        is_near = gaps < 2.2 * self.edge + reach[nearest]
        return is_near & (lengths(offsets) ** 2 - 0.7 * height**2 < reach[nearest] ** 2)

    @cached_property
    def _reach(self) -> Floats:
        """(w,) how far from each vertex a point of its triangles may lie. At the border, an edge."""
        pairs, reach = half_edges(self.mesh.faces), np.full(len(self.points), self.edge)
        np.maximum.at(reach, pairs[:, 0], 0.7 * lengths(np.subtract(*self.points[pairs.T])))
        return np.where(self._border, self.edge, reach.clip(max=5 * self.edge))

    def arrays(self) -> Arrays:
        """With its working copy, which a later release might make otherwise."""
        own, figures = self.working, [*self.working.origin, self.working.unit, self.is_rigid]
        arrays: Arrays = {
            "vertices": own.shape.vertices,
            "faces": own.shape.faces.astype(np.int32),
            "floor": self.floor,
        }
        arrays |= {"from_file": own.from_file.astype(np.int32), "to_file": own.to_file, "figures": np.array(figures)}
        optional: dict[str, Any] = {name: getattr(own, name) for name in _OPTIONAL} | {"sites": self.sites}
        arrays |= {name: array for name, array in optional.items() if array is not None}
        return arrays | {"points": self.points, "normals": self.normals}

    @classmethod
    def from_arrays(cls, arrays: Arrays, shape: Shape) -> "Piece":
        *origin, size, is_rigid = arrays["figures"].tolist()
        mesh, maps = (
            Shape(arrays["vertices"], arrays["faces"], name=shape.name),
            (arrays["from_file"], arrays["to_file"]),
        )
        named: dict[str, Any] = {name: arrays.get(name) for name in _OPTIONAL}
        working = WorkingCopy(mesh, *maps, of_cloud=shape.is_cloud, origin=np.array(origin), unit=size, **named)
        return cls(
            shape, working, arrays["points"], arrays["normals"], arrays["floor"], bool(is_rigid), arrays.get("sites")
        )


def with_sites(pieces: dict[int, Piece]) -> dict[int, Piece]:
    """Those of one group."""
    edge = float(np.median([piece.edge for piece in pieces.values()]))
    oriented = {index: np.column_stack([piece.points, piece.normals]) for index, piece in pieces.items()}
    pooled = np.concatenate(list(oriented.values()))
    pooled = pooled[np.random.default_rng(0).permutation(len(pooled))[:_MOST_CANDIDATES]]
    apart = _SITES_IF_RIGID if all(piece.is_rigid for piece in pieces.values()) else _SITES_APART
    local = columns((pooled[:, :3] - pooled[0, :3]) / edge, pooled[:, 3:])
    sites, weights = pooled[farthest_first(local, len(pooled), apart)[0]], np.repeat([1, 0.7 * edge], 3)
    tree = KDTree(sites * weights)
    return {index: replace(pieces[index], sites=sites[tree.query(own * weights)[1]]) for index, own in oriented.items()}
