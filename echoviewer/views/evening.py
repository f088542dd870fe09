"""The one rule by which every column's map is drawn, whether a method, a file or the truth gave it."""

import numpy as np

from echomatch_core.arrays import Floats, Indices
from echomatch_core.geometry.mesh import edges, lengths, neighbour_means, vertex_areas
from echomatch_core.geometry.seams import seam_partners
from echomatch_core.shapes.shape import Shape, per_shape
from echoviewer.views.coarse import drawn_area, drawn_mesh

_ROUNDS = 4
_REACH = 0.8  # spacings that a point may move from its vertex, so that a noisy map still looks noisy
_TORN = 6  # points that are so many times further apart than most are not blended


def evened(matches: Indices, source: Shape, target: Shape) -> Floats:
    """(m, 3) where the (m,) matches lie, without the steps that rounding to vertices makes. -1 gives no point."""
    exact, (pairs, welded) = target.vertices[matches], _links(source)
    pairs = pairs[(matches[pairs] >= 0).all(axis=1)]
    if not len(pairs):
        return exact
    spacing, gaps = _spacings(target)[matches], lengths(np.subtract(*exact[pairs.T]))
    whole = gaps <= _TORN * np.maximum(np.median(gaps), spacing[pairs].max(axis=1))
    means, points = neighbour_means(len(source), pairs[whole]), exact
    for _ in range(_ROUNDS):
        shifts = means @ points - exact
        points = exact + shifts * np.minimum(1, _REACH * spacing / lengths(shifts).clip(min=1e-300))[:, None]
    return np.where((matches == matches[welded])[:, None], points[welded], points)


@per_shape
def _links(shape: Shape) -> tuple[Indices, Indices]:
    """The drawn edges, across seams too; and each vertex's partner on them."""
    welded = seam_partners(mesh := drawn_mesh(shape))
    return edges(welded[mesh.faces]), welded


@per_shape
def _spacings(shape: Shape) -> Floats:
    """(n,) about how far each vertex is from the next."""
    if shape.is_cloud:
        return np.full(len(shape), np.sqrt(drawn_area(shape) / shape.used.sum()))
    return np.sqrt(vertex_areas(shape))
