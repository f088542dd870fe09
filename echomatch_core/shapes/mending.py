"""Mending a mesh's connectivity. No vertex is moved."""

import numpy as np
from scipy.spatial import KDTree

from echomatch_core.arrays import Floats, Indices, Mask
from echomatch_core.geometry.mesh import (
    area_vectors,
    edge_keys,
    face_areas,
    groups,
    half_edges,
    lengths,
    sum_at_vertices,
    surface_area,
    unit,
)
from echomatch_core.geometry.seams import equal_neighbours
from echomatch_core.shapes.shape import Shape

_EDGES_AT_ONCE = 1 << 16
_ON_SURFACE = 0.02  # of the root of the area


def sound_faces(shape: Shape) -> Mask:
    """(f,) false for repeats, for faces that hold a vertex with no area around it, and for specks."""
    corners = np.sort(shape.faces, axis=1)
    keep = np.zeros(len(corners), dtype=bool)
    first_edge = np.unique(edge_keys(corners[:, :2]), return_inverse=True)[1]
    keep[np.unique((first_edge << 32) | corners[:, 2], return_index=True)[1]] = True
    keep &= (np.diff(corners, axis=1) > 0).all(axis=1)
    areas = face_areas(shape) * keep
    keep &= (sum_at_vertices(shape, areas) > 1e-8 * areas.mean())[shape.faces].all(axis=1)
    piece = groups(len(shape), half_edges(shape.faces[keep]))[shape.faces[:, 0]]
    piece_areas = np.bincount(piece, areas)
    return keep & (piece_areas >= 0.005 * piece_areas.max())[piece]


def adrift(whole: Shape, dropped: Indices, gaps: Floats, kept: Shape, nearest: Indices) -> Mask:
    """(d,) which dropped vertices are apart from the mesh that is kept, given their gaps to its nearest vertices.

    Small pieces that lead up to it, as strands of hair do, are not.
    """
    pairs, halves = half_edges(kept.faces), np.zeros(len(kept))
    np.maximum.at(halves, pairs[:, 0], lengths(np.subtract(*kept.vertices[pairs.T])) / 2)
    reach = _ON_SURFACE * np.sqrt(surface_area(kept))
    is_near, of_pieces = gaps <= halves[nearest].clip(min=reach), np.unique(dropped[whole.used[dropped]])
    if is_near.all() or not len(of_pieces):
        return ~is_near
    points, pairs = whole.vertices[of_pieces], half_edges(whole.faces)
    apart, near = KDTree(points).query(points, range(2, 18), distance_upper_bound=reach)
    own, rank = np.nonzero(np.isfinite(apart))
    links = [pairs[np.isin(pairs, of_pieces).all(axis=1)], of_pieces[np.stack([own, near[own, rank]], axis=1)]]
    group = groups(len(whole), np.concatenate(links))[dropped]
    return ~np.isin(group, group[is_near])


def faces_to_reverse(shape: Shape) -> Mask:
    """(f,) what makes each piece's winding consistent, and outward."""
    count, directed = len(shape.faces), half_edges(shape.faces)
    keys = edge_keys(directed)
    first, second = equal_neighbours(keys)
    manifold = (np.diff(keys[first], prepend=-1) != 0) & (np.diff(keys[first], append=-1) != 0)
    first, second = first[manifold], second[manifold]

    # Node i is face i as it is, and node count + i the same face reversed; links join those that agree.
    clash = count * (directed[first, 0] == directed[second, 0])
    links = np.stack([first // 3, second // 3 + clash], axis=1)
    label = groups(2 * count, np.concatenate([links, (links + count) % (2 * count)])).reshape(2, count)
    reverse, piece = label[0] > label[1], np.unique(label.min(axis=0), return_inverse=True)[1]

    vectors = area_vectors(shape)
    areas = lengths(vectors)
    reverse ^= (np.bincount(piece, areas * reverse) > np.bincount(piece, areas) / 2)[piece]

    # Bodies bulge, so outward normals diverge. Unlike a volume, that holds for a thin open strip too.
    normals = unit(vectors) * np.where(reverse, -1, 1)[:, None]
    centres, left, right = shape.vertices.take(shape.faces.T, axis=0).mean(axis=0), first // 3, second // 3
    bulge = np.empty(len(first))
    for start in range(0, len(first), _EDGES_AT_ONCE):
        some = slice(start, start + _EDGES_AT_ONCE)
        turn, step = (x.take(left[some], axis=0) - x.take(right[some], axis=0) for x in (normals, centres))
        edge = np.subtract(*shape.vertices.take(directed[first[some]].T, axis=0))
        bulge[some] = lengths(edge) * np.einsum("ei,ei->e", turn, unit(step))
    part = groups(len(shape), directed)[shape.faces[:, 0]]  # pieces that hang together by a vertex turn as one
    return reverse ^ (np.bincount(part[left], bulge, len(shape)) < 0)[part]
