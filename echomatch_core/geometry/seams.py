"""Finding where a mesh was split, as triangle soup, texture seams and the blocks of a volume are."""

import numpy as np
from scipy.spatial import KDTree

from echomatch_core.arrays import Floats, Indices, Mask
from echomatch_core.geometry.mesh import (
    Mesh,
    edge_twins,
    groups,
    marks,
    side_lengths,
    spans,
    tails_and_heads,
    touching,
    unit,
)
from echomatch_core.geometry.sorting import distinct_rows

_CRACK = 0.03  # of a usual border edge: the widest gap that is closed
_OF_AN_EDGE = 0.25  # and of the shortest one at either vertex, so that no detail collapses
_FOLDED = 0.9  # the cosine beyond which two faces at one edge lie on one another


def seam_partners(shape: Mesh) -> Indices:
    """(m,) the vertex that each one becomes when triangle soup, split seams and hairline cracks are welded.

    Only border edges that lie on one another are joined, so surfaces that touch stay apart.
    """
    border, tips = _border(shape)
    if not len(border):
        return np.arange(len(shape))
    label = groups(len(shape), _seams(shape, border, tips))
    firsts = np.full(label.max() + 1, len(shape))
    np.minimum.at(firsts, label, np.arange(len(shape)))
    return firsts[label]


def _border(shape: Mesh) -> tuple[Indices, Indices]:
    """(e, 2) the edges that have one face, and (e,) the third corner of that."""
    tails, heads = tails_and_heads(shape.faces)
    alone = tails != heads
    if marks(len(shape), tails).sum() < len(tails):  # in soup no vertex is shared, and so no edge
        first, second = edge_twins(tails, heads)
        alone[first] = alone[second] = False
    tips = np.roll(heads.reshape(-1, 3), -1, axis=1).ravel()
    return np.stack([tails[alone], heads[alone]], axis=1), tips[alone]


def _seams(shape: Mesh, border: Indices, tips: Indices) -> Indices:
    """(k, 2) vertices that are one."""
    spot_of, place_of = _spots_and_places(shape, border)
    start, end = border.T
    is_ordered = place_of[start] < place_of[end]
    start, end = np.where(is_ordered, start, end), np.where(is_ordered, end, start)
    first, second = edge_twins(place_of[start], place_of[end])
    a, b, c, d = start[first], end[first], start[second], end[second]
    exact = (spot_of[a] == spot_of[c]) & (spot_of[b] == spot_of[d])
    # An edge of no length, or two equal edges from one vertex, are coincident vertices and no seam.
    seam = (place_of[a] != place_of[b]) & (~exact | ((a != c) & (b != d)))
    near = np.flatnonzero(seam & ~exact)
    edges = np.stack([a[near], b[near]], axis=1)
    seam[near] = ~_lie_on_one_another(shape.vertices, edges, tips[first[near]], tips[second[near]])
    return np.stack([a[seam], c[seam], b[seam], d[seam]], axis=1).reshape(-1, 2)


def _spots_and_places(shape: Mesh, border: Indices) -> tuple[Indices, Indices]:
    """(m,) two labels for the border's vertices: equal where they coincide, and equal across a crack too."""
    is_end = marks(len(shape), border)
    ends = shape.vertices if is_end.all() else shape.vertices[is_end]
    spots, spot = distinct_rows(ends)
    spot_of, points = np.zeros(len(shape), dtype=np.int32), ends[spots]
    spot_of[is_end] = spot
    rounding = 4 * np.finfo(np.float32).eps * np.abs(points).max()
    pairs, gaps = _close(points, max(_CRACK * float(np.median(spans(shape.vertices, border))), rounding))
    wanted, shortest = is_end & marks(len(points), pairs)[spot_of], np.full(len(points), np.inf)
    np.minimum.at(shortest, spot_of[wanted], _shortest_edges(shape, wanted))
    return spot_of, groups(len(points), pairs[gaps < _OF_AN_EDGE * shortest[pairs].min(axis=1)])[spot_of]


def _close(points: Floats, widest: float) -> tuple[Indices, Floats]:
    """(k, 2) each point with its six nearest within that width, and (k,) their gaps."""
    tree = KDTree(points, balanced_tree=False)
    rows = np.flatnonzero(np.isfinite(tree.query(points, [2], distance_upper_bound=widest)[0]))
    gaps, near = tree.query(points[rows], range(2, 8), distance_upper_bound=widest)
    own, rank = np.nonzero(np.isfinite(gaps))
    return np.stack([rows[own], near[own, rank]], axis=1), gaps[own, rank]


def _shortest_edges(shape: Mesh, wanted: Mask) -> Floats:
    """Of each of the (m,) wanted vertices; edges of no length do not count."""
    faces, shortest = shape.faces[touching(shape.faces, wanted)], np.full(len(shape), np.inf)
    sides = side_lengths(shape.vertices, faces)
    sides[sides == 0] = np.inf
    np.minimum.at(shortest, faces.ravel(), np.minimum(sides, np.roll(sides, 1, axis=1)).ravel())
    return shortest[wanted]


def _lie_on_one_another(points: Floats, edges: Indices, first_tips: Indices, second_tips: Indices) -> Mask:
    start, end = points[edges.T]
    first, second = (unit(np.cross(end - start, points[tips] - start)) for tips in (first_tips, second_tips))
    return (first * second).sum(axis=1) > _FOLDED
