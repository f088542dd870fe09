"""Matches as points on triangles, which are finer than matches to vertices."""

from dataclasses import dataclass

import numpy as np

from echomatch_core.arrays import Floats, Indices
from echomatch_core.matching.embedding import Embedding
from echomatch_core.shapes.shape import Shape

_MOST_FACES = 10  # that are tried around a vertex
_ROWS_AT_ONCE = 2048


@dataclass(frozen=True, eq=False)
class SurfacePoints:
    faces: Indices  # (m,) triangles of the target's file; -1 where there is no match
    weights: Floats  # (m, 3) of each triangle's corners

    def positions(self, target: Shape) -> Floats:
        return np.einsum("mk,mkc->mc", self.weights, target.vertices[target.faces[self.faces]])


def surface_points(nearest: Indices, target: Shape, embeddings: tuple[Embedding, Embedding] | None) -> SurfacePoints:
    """On the triangles around each match, the point whose blended features are most like the vertex's own.

    Without the source's and the target's embeddings, the matched vertex itself.
    """
    around = _faces_around(target)[nearest]
    around[nearest < 0] = -1
    faces = around[:, 0].copy()
    weights = (target.faces[faces] == nearest[:, None]).astype(np.float64)
    if embeddings:
        own, other = embeddings
        for start in range(0, len(nearest), _ROWS_AT_ONCE):
            rows = np.arange(start, min(start + _ROWS_AT_ONCE, len(nearest)))
            corners = other.features[other.working.from_file[target.faces[around[rows]]]]  # (r, k, 3, c)
            gaps = corners - own.features[own.working.from_file[rows], None, None]
            gram = (gaps @ gaps.mT).astype(np.float64)
            blends = np.linalg.solve(gram + 1e-6 * np.eye(3), np.ones(3)).clip(min=0)
            blends /= blends.sum(axis=2, keepdims=True)
            best = np.einsum("rki,rkij,rkj->rk", blends, gram, blends).argmin(axis=1)
            faces[rows], weights[rows] = around[rows, best], blends[rows - start, best]
    return SurfacePoints(faces, weights / weights.sum(axis=1, keepdims=True).clip(min=1e-30) * (faces >= 0)[:, None])


def _faces_around(shape: Shape) -> Indices:
    """(n, _MOST_FACES) repeating the last where there are fewer; -1 for an unused vertex."""
    corners = shape.faces.ravel()
    order, counts = np.argsort(corners, kind="stable"), np.bincount(corners, minlength=len(shape))
    places = (counts.cumsum() - counts)[:, None] + np.minimum(np.arange(_MOST_FACES), counts[:, None] - 1)
    return np.where(counts[:, None] > 0, order[places] // 3, -1)
