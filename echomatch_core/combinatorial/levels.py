"""From coarse to fine: each level keeps only the variables near the last one's solution."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.spatial.distance import cdist

from echomatch_core.arrays import Floats, Indices, Mask
from echomatch_core.combinatorial.collapsing import collapsed
from echomatch_core.combinatorial.product_space import Complex, Product
from echomatch_core.combinatorial.program import Clock, Program, Solution
from echomatch_core.errors import InputError
from echomatch_core.geometry.mesh import edges, face_areas, surface_area, vertex_areas
from echomatch_core.shapes.shape import Shape

FACES = (100, 200, 400)
_MOST_FIRST = 180  # faces, since the first level has all variables
# Distances of features are in their median over all pairs of vertices.
_UNMATCHED = 0.7  # what a face costs for its area, on a fan
_COLLAPSED = 0.04  # and what it costs more on an edge or a vertex
_CHARGE = 0.04  # for matching at all; or a few triangles at the border would have the least mean
_SHRUNK = 0.75  # a level that matches so much less than the last has lacked variables
_MOST_PIVOTS = 20_000  # a relaxation that takes more has mostly lost its way, and is given up
_LIKEST = 8  # vertices


@dataclass(frozen=True, eq=False)
class Coarse:
    """One shape at one level."""

    mesh: Shape
    complex: Complex  # with any fans
    cells: Indices  # (w,) its vertex that each of the working copy's has become
    features: Floats  # (n, c)
    areas: Floats  # (f,) 0 for a fan's

    @classmethod
    def of(cls, fine: Shape, features: Floats, mesh: Shape, cells: Indices, closed: bool) -> "Coarse":
        members = sparse.csr_array((vertex_areas(fine) + 1e-30, (cells, np.arange(len(fine)))), (len(mesh), len(fine)))
        means = members @ features / members.sum(axis=1)[:, None]
        own = Complex(mesh.faces, len(mesh)).closed() if closed else Complex(mesh.faces, len(mesh))
        areas = face_areas(mesh) * surface_area(fine) / surface_area(mesh)
        return cls(mesh, own, cells, means, np.pad(areas, (0, len(own.faces) - len(areas))))

    @cached_property
    def ring(self) -> Floats:
        """(n, n) 1 for each vertex itself, and for its neighbours."""
        table, (first, second) = np.eye(len(self.mesh), dtype=np.float32), edges(self.mesh.faces).T
        table[first, second] = table[second, first] = 1
        return table


@dataclass(frozen=True, eq=False)
class Matching:
    """One level's solution."""

    shapes: tuple[Coarse, Coarse]
    chosen: Product
    cost: float = 0.0
    gap: float = 0.0

    @cached_property
    def on_surfaces(self) -> Mask:
        """(v,) those that touch no fan."""
        return np.all(
            [(own < len(shape.mesh)).all(axis=1) for own, shape in zip(self.chosen.corners, self.shapes, strict=True)],
            axis=0,
        )

    def images(self, side: int) -> Indices:
        """(f, 3) where the corners of each face go; -1 if it is unmatched, on a fan, or collapsed onto the border."""
        own, other = self.shapes[side].mesh, self.shapes[1 - side].mesh
        corners, faces = self.chosen.corners[:: 1 - 2 * side], self.chosen.faces[:: 1 - 2 * side]
        rows = np.flatnonzero(self.on_surfaces & (faces[0] >= 0))
        is_rim = Complex(other.faces, len(other)).on_border(corners[1, rows].min(axis=1), corners[1, rows].max(axis=1))
        rows = rows[~is_rim | (faces[1, rows] >= 0)]
        order = (own.faces[faces[0, rows], :, None] == corners[0, rows, None]).argmax(axis=2)
        images = np.full(own.faces.shape, -1)
        images[faces[0, rows]] = np.take_along_axis(corners[1, rows], order, axis=1)
        return images

    @property
    def area(self) -> float:
        return sum(
            float(own.areas[: len(own.mesh.faces)] @ (self.images(s)[:, 0] >= 0)) for s, own in enumerate(self.shapes)
        )

    def near(self, finer: tuple[Coarse, Coarse], widely: bool) -> Mask:
        """(m, n) the pairs of their vertices that lie within an edge of its own, on one shape or on both."""
        a, b = self.chosen.corners[:, self.on_surfaces]
        used = np.zeros([len(own.mesh) for own in self.shapes], dtype=np.float32)
        used[a, b] = 1
        members = (np.unique(new.cells, return_index=True)[1] for new in finer)
        used = used[np.ix_(*(own.cells[rows] for own, rows in zip(self.shapes, members, strict=True)))]
        return finer[0].ring @ used @ finer[1].ring > 0 if widely else finer[0].ring @ used + used @ finer[1].ring > 0


def matchings(
    meshes: tuple[Shape, Shape], features: tuple[Floats, Floats], closed: bool, clock: Clock
) -> Iterator[Matching]:
    """Ever finer ones, while there is time. If `closed`, each face is matched, and otherwise at most once."""
    last: Matching | None = None
    levels = [list(collapsed(mesh, FACES[::-1]))[::-1] for mesh in meshes]
    for mesh, own in zip(meshes, levels, strict=True):
        if len(own[0][0].faces) > _MOST_FIRST:
            raise InputError(
                f"{mesh.name}: has too many pieces, holes or handles to be brought to {_MOST_FIRST} faces, which the "
                "integer program needs. Crop it to one piece, or use default."
            )
    for level in range(len(FACES)):
        a, b = (Coarse.of(meshes[side], features[side], *levels[side][level], closed) for side in (0, 1))
        distances = cdist(a.features, b.features)
        distances /= np.median(distances) + 1e-30
        if last is None:
            quick = _solved((a, b), distances, _likest(distances), closed, clock, None)
            whole = _solved((a, b), distances, np.ones(distances.shape, dtype=bool), closed, clock, _MOST_PIVOTS)
            found = min(filter(None, (whole, quick)), key=lambda own: own.cost, default=None)
        else:
            tried = (
                _solved((a, b), distances, last.near((a, b), widely), closed, clock, _MOST_PIVOTS)
                for widely in (False, True)
            )
            found = next((own for own in tried if own is None or own.area >= _SHRUNK * last.area), None)
        if found is None:
            return
        yield (last := found)


def _likest(distances: Floats) -> Mask:
    """(m, n) the pairs in which either vertex is among the other's likest. Few variables, for a first solution."""
    return np.any([distances.argsort(axis).argsort(axis) < _LIKEST for axis in (0, 1)], axis=0)


def _solved(
    shapes: tuple[Coarse, Coarse], distances: Floats, allowed: Mask, closed: bool, clock: Clock, pivots: int | None
) -> Matching | None:
    a, b = shapes
    fans = [(0, own.complex.count - len(own.mesh)) for own in shapes]
    allowed = np.pad(allowed, fans, constant_values=True)
    if closed:  # with each shape on one vertex of the other, there is always a solution
        allowed[-1] = allowed[:, -1] = True
    product = Product.of(a.complex, b.complex, allowed).pruned()
    sizes, program = product.per_face((a.areas, b.areas)), Program(product, closed, clock, pivots)
    is_collapsed = (product.faces < 0).any(axis=0) & Matching(shapes, product).on_surfaces
    table = np.pad(distances, fans, constant_values=_UNMATCHED)
    costs = sizes * (table[tuple(product.corners)].mean(axis=1) + _COLLAPSED * is_collapsed)
    if not closed:
        found = program.of_least_mean(costs, sizes, _CHARGE, _UNMATCHED)
    elif found := program.cheapest(costs - _UNMATCHED * sizes):  # the same for every solution, and a far better start
        shift = _UNMATCHED * float(sizes @ found.chosen)
        found = Solution(found.chosen, found.value + shift, found.bound + shift)
    return None if found is None else Matching(shapes, product.part(found.chosen), found.value, found.gap)
