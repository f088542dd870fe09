"""The deformation baseline: rigid alignment from several starts, then as-rigid-as-possible ICP."""

from itertools import product

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from echomatch_core.arrays import Floats, Indices, Mask
from echomatch_core.geometry.axes import nearest_rotations, principal_axes
from echomatch_core.geometry.mesh import border_vertices, edges, even_sample, smoothed, vertex_areas, vertex_normals
from echomatch_core.maps.correspondence import Correspondence
from echomatch_core.methods.interface import MethodResult, Query
from echomatch_core.methods.spectra import Plain, Untrained
from echomatch_core.registration.arap import Arap
from echomatch_core.shapes.shape import Shape

# Lengths are in the centred frame, where an edge is about 0.015 long.
_RIGID = (
    (np.geomspace(0.15, 0.06, 8), 24),
    (np.geomspace(0.06, 0.02, 20), 1),
)  # the reaches, and the starts kept after
_BENDING = tuple(zip(np.geomspace(0.002, 0.3, 8), np.geomspace(0.06, 0.03, 8), strict=True))  # pull and reach
_TOUCHING = 0.02
_NORMAL = 0.04  # what a unit of difference in the normals counts as


class _Target:
    def __init__(self, mesh: Shape, points: Floats) -> None:
        self.points, self.border = points, border_vertices(mesh)
        self.normals = vertex_normals(Shape(points, mesh.faces))
        self._tree = KDTree(np.hstack([points, _NORMAL * self.normals]))

    def closest(self, points: Floats, normals: Floats, reach: float) -> tuple[Indices, Mask]:
        """Each point's vertex, and whether that is no outlier: within reach, facing alike, and not on the border."""
        gaps, found = self._tree.query(np.concatenate([points, _NORMAL * normals], axis=-1), eps=0.3)
        sound = (gaps < reach + _NORMAL / 2) & ((normals * self.normals[found]).sum(axis=-1) > 0.3)
        return found, sound & ~self.border[found]


class Icp(Untrained):
    """The overlap is where the two surfaces end up touching."""

    def match(self, a: Plain, b: Plain, query: Query) -> MethodResult:
        source, fixed = a.working.shape, b.working.shape
        target = _Target(fixed, fixed.vertices)
        points = _rigidly_aligned(a, b, target)
        arap = Arap(points, edges(source.faces))
        for pull, reach in _BENDING:
            found, sound = target.closest(points, vertex_normals(Shape(points, source.faces)), reach)
            points = arap.fitted(points, target.points[found], pull * sound, rounds=3)

        def one_way(mesh: Shape, own: _Target, other: _Target) -> Correspondence:
            found, sound = other.closest(own.points, own.normals, _TOUCHING)
            return Correspondence(found, smoothed(sound.astype(float), edges(mesh.faces), 8))

        moved = _Target(source, points)
        return MethodResult(one_way(source, moved, target), one_way(fixed, target, moved))


def _starts(a: Plain, b: Plain) -> Floats:
    """(s, 3, 4) similarities: the files' own pose, and each of 24 ways to lay the principal axes on each other.

    Those are tried with the middles together and apart; in the files' units, or if they differ, at equal area.
    """
    own, other = (principal_axes(p.working.shape.vertices, vertex_areas(p.working.shape)) for p in (a, b))
    scale = a.unit / b.unit if 0.4 < a.unit / b.unit < 2.5 else 1.0
    turns = [np.eye(3), *(other @ Rotation.create_group("O").as_matrix() @ own.T)]
    shifts = [np.zeros(3), *(0.15 * other.T), *(-0.15 * other.T), 0.3 * other[:, 0], -0.3 * other[:, 0]]
    starts = [np.column_stack([scale * turn, shift]) for turn, shift in product(turns, shifts)]
    as_given = np.column_stack([scale * np.eye(3), ((a.origin - b.origin) / b.unit).clip(-1, 1)])
    return np.array([as_given, *starts])


def _rigidly_aligned(a: Plain, b: Plain, target: _Target) -> Floats:
    """(m, 3) from the start that ends with most of the source on the target. All starts move at once."""
    source, starts = a.working.shape, _starts(a, b)
    rows, scale = even_sample(source.vertices, 120), np.linalg.norm(starts[0, :, 0])
    points, normals = scale * source.vertices[rows], vertex_normals(source)[rows]
    turns, shifts = starts[..., :3] / scale, starts[:, None, :, 3]
    for reaches, kept in _RIGID:
        for reach in reaches:
            moved = points @ turns.mT + shifts
            found, sound = target.closest(moved, normals @ turns.mT, reach)
            goals, weights = np.where(sound[..., None], target.points[found], moved), sound[..., None] + 1e-3
            weights /= weights.sum(axis=1, keepdims=True)
            turns = nearest_rotations((weights * (goals - weights.mT @ goals)).mT @ points)
            shifts = weights.mT @ (goals - points @ turns.mT)
        off_surface = ((moved - goals) * target.normals[found]).sum(axis=2)
        best = np.argsort(-(sound * np.exp(-((off_surface / (reach / 4)) ** 2))).sum(axis=1), kind="stable")[:kept]
        turns, shifts = turns[best], shifts[best]
    return scale * source.vertices @ turns[0].T + shifts[0]
