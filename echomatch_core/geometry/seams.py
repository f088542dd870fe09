"""Finding where a mesh was split, as triangle soup, texture seams and the blocks of a volume are."""

import numpy as np
from scipy.spatial import KDTree

from echomatch_core.arrays import Floats, Indices, Mask
from echomatch_core.geometry.mesh import Mesh, edge_keys, groups, half_edges, lengths, unit

_CRACK = 0.03  # of a usual border edge: the widest gap that is closed
_OF_AN_EDGE = 0.25  # and of the shortest one at either vertex, so that no detail collapses
_FOLDED = 0.9  # the cosine beyond which two faces at one edge lie on one another


def seam_partners(shape: Mesh) -> Indices:
    """(m,) the vertex that each one becomes when triangle soup, split seams and hairline cracks are welded.

    Only border edges that lie on one another are joined, so surfaces that touch stay apart.
    """
    directed = half_edges(shape.faces)
    first, second = equal_neighbours(edge_keys(directed))
    alone = directed[:, 0] != directed[:, 1]
    alone[first] = alone[second] = False
    if not len(rows := np.flatnonzero(alone)):
        return np.arange(len(shape))
    border, tips = directed[rows], shape.faces[rows // 3, (rows + 2) % 3]
    ends, inverse = np.unique(border, return_inverse=True)
    spots, spot = distinct_rows(shape.vertices[ends])
    spot = spot[inverse].reshape(-1, 2)
    shortest = np.full(len(spots), np.inf)
    np.minimum.at(shortest, spot.ravel(), _shortest_edges(shape, directed, ends)[border.ravel()])
    place = _places(shape.vertices[ends[spots]], spot, shortest)[spot]
    ordered = place[:, :1] < place[:, 1:]
    border, spot = (np.where(ordered, own, own[:, ::-1]) for own in (border, spot))
    first, second = equal_neighbours(edge_keys(place))
    exact = (spot[first] == spot[second]).all(axis=1)
    # An edge of no length, or two equal edges from one vertex, are coincident vertices and no seam.
    seam = (place[first, 0] != place[first, 1]) & (~exact | (border[first] != border[second]).all(axis=1))
    near = np.flatnonzero(seam & ~exact)
    seam[near] = ~_lie_on_one_another(shape.vertices, border[first[near]], tips[first[near]], tips[second[near]])
    label = groups(len(shape), np.stack([border[first[seam]].ravel(), border[second[seam]].ravel()], axis=1))
    return np.unique(label, return_index=True)[1][label]


def _shortest_edges(shape: Mesh, directed: Indices, wanted: Indices) -> Floats:
    """(m,) of the wanted vertices; edges of no length do not count."""
    pairs = directed[(np.bincount(wanted, minlength=len(shape)) > 0)[directed].any(axis=1)]
    spans, shortest = lengths(np.subtract(*shape.vertices.take(pairs.T, axis=0))), np.full(len(shape), np.inf)
    np.minimum.at(shortest, pairs[spans > 0].ravel(), np.repeat(spans[spans > 0], 2))
    return shortest


def _places(points: Floats, border: Indices, shortest: Floats) -> Indices:
    """(p,) a label for each of the different points that the (e, 2) border edges join, equal across a crack."""
    spans = lengths(np.subtract(*points[border.T]))
    rounding = 4 * np.finfo(np.float32).eps * np.abs(points).max()
    widest = max(_CRACK * float(np.median(spans)), rounding)
    gaps, near = KDTree(points, balanced_tree=False).query(points, range(2, 8), distance_upper_bound=widest, workers=-1)
    own, rank = np.nonzero(np.isfinite(gaps))
    pairs = np.stack([own, near[own, rank]], axis=1)
    return groups(len(points), pairs[gaps[own, rank] < _OF_AN_EDGE * shortest[pairs].min(axis=1)])


def _lie_on_one_another(points: Floats, edges: Indices, first_tips: Indices, second_tips: Indices) -> Mask:
    start, end = points[edges.T]
    first, second = (unit(np.cross(end - start, points[tips] - start)) for tips in (first_tips, second_tips))
    return (first * second).sum(axis=1) > _FOLDED


def distinct_rows(points: Floats) -> tuple[Indices, Indices]:
    """The first row of each different point, and (p,) each row's place among those."""
    order = np.lexsort(points.T)
    is_new = np.append(True, (points[order[1:]] != points[order[:-1]]).any(axis=1))
    place = np.empty(len(points), dtype=np.int64)
    place[order] = is_new.cumsum() - 1
    return order[is_new], place


def equal_neighbours(keys: Indices) -> tuple[Indices, Indices]:
    """Pairs of positions that chain together all equal keys."""
    order = np.argsort(keys, kind="stable")
    same = keys[order[1:]] == keys[order[:-1]]
    return order[:-1][same], order[1:][same]
