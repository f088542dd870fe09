"""Points on a mesh's triangles."""

from dataclasses import dataclass
from functools import reduce

import numpy as np

from echomatch_core.arrays import Floats, Indices, blocks
from echomatch_core.geometry.mesh import lengths, of_corners
from echomatch_core.geometry.sorting import stable_order
from echomatch_core.shapes.shape import Shape, per_shape

_MOST_FACES = 10  # that are tried around a vertex
_ROWS_AT_ONCE = 1024


@dataclass(frozen=True, eq=False)
class SurfacePoints:
    faces: Indices  # (p,) triangles of the mesh; -1 where there is no point
    weights: Floats  # (p, 3) of each triangle's corners; zero where there is no point

    def positions(self, mesh: Shape) -> Floats:
        return self.blend(mesh.vertices, mesh)

    def blend(self, values: Floats, mesh: Shape) -> Floats:
        """From (n, ...) values at the mesh's vertices to (p, ...) at the points."""
        result = np.empty((len(self.faces), *values.shape[1:]), np.result_type(self.weights, values))
        for some in blocks(len(result)):
            corners = values.take(mesh.faces.take(self.faces[some], axis=0), axis=0)
            result[some] = np.einsum("pk,pk...->p...", self.weights[some], corners)
        return result


def at_vertices(near: Indices, mesh: Shape) -> SurfacePoints:
    """The (p,) vertices themselves."""
    faces = np.where(near >= 0, faces_around(mesh)[near, 0], -1)
    weights = (mesh.faces[faces] == near[:, None]) * (faces >= 0)[:, None]
    return SurfacePoints(faces, weights / weights.sum(axis=1, keepdims=True).clip(min=1))


def projected(points: Floats, near: Indices, mesh: Shape) -> SurfacePoints:
    """The (p, 3) points, each on the triangles around the vertex that it is near; -1 there gives no point."""
    around, table = faces_around(mesh), _triangles(mesh.vertices, mesh.faces)
    faces, weights = _closest(points, near, around, table)
    # Among long triangles, the one under a point need not have the nearest vertex: try those of its neighbours.
    least, most = reduce(np.minimum, weights.T), reduce(np.maximum, weights.T)
    beyond = np.flatnonzero((least < 1e-9) & (most < 1 - 1e-9) & (near >= 0))
    ends = np.take_along_axis(mesh.faces[faces[beyond]], np.argsort(-weights[beyond], axis=1)[:, :2], axis=1)
    wider = around[ends].reshape(len(beyond), 2 * _MOST_FACES)
    faces[beyond], weights[beyond] = _closest(points[beyond], np.arange(len(beyond)), wider, table)
    faces[near < 0] = -1
    return SurfacePoints(faces, weights * (faces >= 0)[:, None])


def distances_to_faces(points: Floats, mesh: Shape, reach: float) -> Floats:
    """(p,) for a few points, exactly, however long the triangles are; infinite if none is within reach."""
    low, high = _boxes(mesh)
    gaps = np.full(len(points), np.inf)
    for row, point in enumerate(points):
        near = np.flatnonzero((low[:, 0] <= point[0] + reach) & (high[:, 0] >= point[0] - reach))
        if len(near := near[((low[near] <= point + reach) & (high[near] >= point - reach)).all(axis=1)]):
            table = _triangles(mesh.vertices, mesh.faces[near])
            best, weights = _closest(point[None], np.zeros(1, dtype=np.int64), np.arange(len(near))[None], table)
            gaps[row] = lengths(SurfacePoints(near[best], weights).positions(mesh) - point)[0]
    return gaps


@per_shape
def _boxes(mesh: Shape) -> tuple[Floats, Floats]:
    corners = mesh.vertices.take(mesh.faces.T, axis=0)
    return corners.min(axis=0), corners.max(axis=0)


def _triangles(vertices: Floats, faces: Indices) -> Floats:
    """(12, f) each one's first corner, its sides u and v from there, and their three products."""

    def described(a: Floats, b: Floats, c: Floats) -> Floats:
        u, v = b - a, c - a
        return np.column_stack([a, u, v, *(np.einsum("fi,fi->f", *sides) for sides in ((u, u), (u, v), (v, v)))])

    return np.ascontiguousarray(of_corners(described, vertices, faces).T)


def _closest(points: Floats, near: Indices, around: Indices, triangles: Floats) -> tuple[Indices, Floats]:
    """For each point, the nearest of the triangles `around[near]`, and the weights of the nearest point on it."""
    faces, weights = np.empty(len(near), dtype=np.int64), np.empty((len(near), 3))
    for rows in blocks(len(near), _ROWS_AT_ONCE):
        tried = around.take(near[rows], axis=0)
        x, y, z, ux, uy, uz, vx, vy, vz, uu, uv, vv = triangles.take(tried, axis=1)
        x, y, z = (points[rows, axis, None] - origin for axis, origin in enumerate((x, y, z)))
        gu, gv = x * ux + y * uy + z * uz, x * vx + y * vy + z * vz
        area = np.maximum(uu * vv - uv**2, 1e-12 * uu * vv) + 1e-300
        s, t = (vv * gu - uv * gv) / area, (uu * gv - uv * gu) / area
        # Beyond an edge, the nearest point is taken on that edge.
        far = s + t > 1
        on_u = ~far & (t < 0)
        on_v = ~far & ~on_u & (s < 0)
        within = ~(far | on_u | on_v)
        across = ((gv - gu + uu - uv) / (uu + vv - 2 * uv + 1e-300)).clip(0, 1)
        s = far * (1 - across) + on_u * (gu / (uu + 1e-300)).clip(0, 1) + within * s
        t = far * across + on_v * (gv / (vv + 1e-300)).clip(0, 1) + within * t
        squares = x * x + y * y + z * z + s * (s * uu + 2 * t * uv - 2 * gu) + t * (t * vv - 2 * gv)
        best = np.arange(len(tried)), squares.argmin(axis=1)
        faces[rows], weights[rows] = tried[best], np.stack([1 - s[best] - t[best], s[best], t[best]], axis=1)
    return faces, weights.clip(min=0, out=weights)


@per_shape
def faces_around(mesh: Shape) -> Indices:
    """(n, _MOST_FACES) repeating the last where there are fewer; -1 for an unused vertex."""
    corners = mesh.faces.ravel()
    order, counts = stable_order(corners), np.bincount(corners, minlength=len(mesh))
    places = (counts.cumsum() - counts)[:, None] + np.minimum(np.arange(_MOST_FACES), counts[:, None] - 1)
    return np.where(counts[:, None] > 0, order[places] // 3, -1)
