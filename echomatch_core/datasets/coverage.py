"""Which points lie on a set of triangles."""

import numpy as np
from scipy.spatial import KDTree

from echomatch_core.arrays import Floats, Mask
from echomatch_core.geometry.mesh import unit

_TRIANGLES_AT_ONCE = 128  # bounds the memory when triangles span the whole shape


def covered(points: Floats, triangles: Floats, reach: float) -> Mask:
    """(p,) whether each of the (p, 3) points is within `reach` of the (t, 3, 3) triangles, flat ones too."""
    tree, found = KDTree(points), np.zeros(len(points), dtype=bool)
    for start in range(0, len(triangles), _TRIANGLES_AT_ONCE):
        batch = triangles[start : start + _TRIANGLES_AT_ONCE]
        centres = batch.mean(axis=1)
        radii = np.linalg.norm(batch - centres[:, None], axis=2).max(axis=1)
        nearby = tree.query_ball_point(centres, radii + reach)
        point = np.concatenate(nearby).astype(np.int64)
        triangle = np.repeat(np.arange(len(batch)), [len(near) for near in nearby])
        point, triangle = point[~found[point]], triangle[~found[point]]
        found[point[_distances(points[point], batch[triangle]) <= reach]] = True
    return found


def _distances(points: Floats, triangles: Floats) -> Floats:
    """(k,) from each of the (k, 3) points to its own of the (k, 3, 3) triangles."""
    sides = np.roll(triangles, -1, axis=1) - triangles
    offsets = points[:, None] - triangles
    directions = unit(sides)
    along = np.clip(np.vecdot(offsets, directions), 0, np.linalg.norm(sides, axis=2))
    to_border = np.linalg.norm(offsets - along[..., None] * directions, axis=2).min(axis=1)
    normals = unit(np.cross(sides[:, 0], sides[:, 1]))
    over_face = (np.vecdot(np.cross(sides, offsets), normals[:, None]) > 0).all(axis=1)
    return np.where(over_face, np.abs(np.vecdot(offsets[:, 0], normals)), to_border)
