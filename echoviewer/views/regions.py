"""Regions with crisp, smooth borders: triangles are split where a field changes sign."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from echomatch_core.arrays import Floats, Indices, Mask
from echomatch_core.geometry.mesh import edge_keys, edges, neighbour_means
from echomatch_core.geometry.seams import seam_partners
from echomatch_core.shapes.shape import Shape, per_shape
from echoviewer.views.coarse import drawn_mesh


@per_shape
def averaging(shape: Shape) -> sparse.csr_array:
    """(m, m) gives each vertex the mean of itself and its neighbours, across seams too."""
    mesh = drawn_mesh(shape)
    welded = seam_partners(mesh)
    return neighbour_means(len(shape), edges(welded[mesh.faces]))[welded]


def region_field(shape: Shape, inside: Mask) -> Floats:
    """(m,) positive exactly on `inside`, and smooth, so that its zero line does not follow the edges."""
    sign = np.where(inside, 1.0, -1.0)
    smooth = averaging(shape) @ (averaging(shape) @ sign)
    return sign * np.maximum(sign * smooth, 0.04)


def bled(shape: Shape, values: Floats, inside: Mask) -> Floats:
    """(m, c) with the values inside carried one ring outward: those outside may mean nothing."""
    weights = (averaging(shape) @ inside.astype(float))[:, None]
    carried = averaging(shape) @ (values * inside[:, None]) / np.where(weights > 0, weights, 1)
    return np.where(inside[:, None] | (weights == 0), values, carried)


@dataclass(frozen=True, eq=False)
class Split:
    blend: sparse.csr_array  # (v, m) each new vertex from the old ones
    faces: Indices  # (g, 3)
    region: Indices  # (v,) bit i is set where field i is positive; no vertex is in two regions


def split(count: int, faces: Indices, fields: tuple[Floats, ...]) -> Split:
    blend, region = sparse.eye_array(count, format="csr"), np.zeros(len(faces), dtype=np.int64)
    for bit, field in enumerate(fields):
        values = blend @ field
        crossed, (lone, second, third), between, (to_second, to_third) = _crossings(faces, values)
        to_second, to_third = to_second + blend.shape[0], to_third + blend.shape[0]
        blend = sparse.vstack([blend, between @ blend], format="csr")
        parts = ((lone, to_second, to_third), (to_second, second, third), (to_second, third, to_third))
        positive = np.concatenate([values[faces[~crossed, 0]] > 0, values[lone] > 0, *[values[lone] <= 0] * 2])
        faces = np.concatenate([faces[~crossed], *(np.stack(part, axis=1) for part in parts)])
        region = np.concatenate([region[~crossed], *[region[crossed]] * 3]) | (positive << bit)
    regions = 1 << len(fields)
    corners, is_used = faces * regions + region[:, None], np.zeros(blend.shape[0] * regions, dtype=bool)
    is_used[corners] = True
    keys, renumbered = np.flatnonzero(is_used), np.empty(len(is_used), dtype=np.int64)
    renumbered[keys] = np.arange(len(keys))
    return Split(blend[keys // regions], renumbered[corners], keys % regions)


def contour(shape: Shape, field: Floats) -> tuple[Floats, Indices]:
    """The points and the segments of a field's zero line."""
    _, _, between, ends = _crossings(shape.faces, field)
    return between @ shape.vertices, ends.T


def _crossings(faces: Indices, values: Floats) -> tuple[Mask, Indices, sparse.csr_array, Indices]:
    """The crossed faces; their corners, the lone one first; the crossing points; and each face's two of them."""
    positive = values[faces] > 0
    crossed = positive.sum(axis=1) % 3 > 0
    positive = positive[crossed]
    first = (positive == (positive.sum(axis=1, keepdims=True) == 1)).argmax(axis=1)
    corners = np.take_along_axis(faces[crossed], (first[:, None] + np.arange(3)) % 3, axis=1)
    cut_edges = np.concatenate([corners[:, [0, 1]], corners[:, [0, 2]]])
    _, once, ends = np.unique(edge_keys(cut_edges), return_index=True, return_inverse=True)
    tail, head = cut_edges[once].T
    share, rows = values[tail] / (values[tail] - values[head]), np.tile(np.arange(len(once)), 2)
    entries = (np.concatenate([1 - share, share]), (rows, np.concatenate([tail, head])))
    return crossed, corners.T, sparse.csr_array(entries, shape=(len(once), len(values))), ends.reshape(2, -1)
