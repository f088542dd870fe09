"""Finding where a mesh was split, as triangle soup and texture seams are."""

import numpy as np

from echomatch_core.arrays import Indices
from echomatch_core.geometry.mesh import Mesh, edge_keys, edges_with_counts, groups


def seam_partners(shape: Mesh) -> Indices:
    """(m,) the vertex that each one becomes when triangle soup and split seams are welded.

    Only border edges that lie exactly on one another are joined, so surfaces that touch stay apart.
    """
    pairs, counts = edges_with_counts(shape.faces)
    if not len(border := pairs[counts == 1]):
        return np.arange(len(shape))
    ends, inverse = np.unique(border, return_inverse=True)
    place = np.unique(shape.vertices[ends], axis=0, return_inverse=True)[1].ravel()[inverse].reshape(-1, 2)
    border = np.where(place[:, :1] < place[:, 1:], border, border[:, ::-1])
    first, second = equal_neighbours(edge_keys(place))
    # An edge of no length, or two edges from one vertex, are coincident vertices and no seam.
    seam = (place[first, 0] != place[first, 1]) & (border[first] != border[second]).all(axis=1)
    label = groups(len(shape), np.stack([border[first[seam]].ravel(), border[second[seam]].ravel()], axis=1))
    return np.unique(label, return_index=True)[1][label]


def equal_neighbours(keys: Indices) -> tuple[Indices, Indices]:
    """Pairs of positions that chain together all equal keys."""
    order = np.argsort(keys, kind="stable")
    same = keys[order[1:]] == keys[order[:-1]]
    return order[:-1][same], order[1:][same]
