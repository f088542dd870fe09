"""Which way each point of a cloud faces: as its file says, or else as its neighbours do."""

import numpy as np
from scipy.spatial import KDTree

from echomatch_core.arrays import Floats, Indices
from echomatch_core.geometry.mesh import lengths, nearest_pairs, unit
from echomatch_core.geometry.votes import voted_negative

_OWN_SAY = 0.005  # of a point on which way it faces, where a neighbour that agrees has 1
_CLASHING = 0.02  # of the neighbours: more have opposite normals only if those were never oriented
_CLOSED = 0.2  # the length of the mean normal, below which a surface has an inside


def estimated_normals(points: Floats, offsets: Floats) -> Floats:
    """(m, 3) outward, from the (m, k, 3) offsets to the nearest points."""
    return _oriented(points, _planes(offsets))


def own_normals(points: Floats, offsets: Floats, given: Floats) -> Floats | None:
    """(m, 3) the file's, made outward if they are not. None if they are blank, or not those of this surface."""
    planes, given = _planes(offsets), unit(np.nan_to_num(given, posinf=0, neginf=0))
    known = lengths(given) > 0
    if known.mean() < 0.5 or np.median(np.abs((planes * given).sum(axis=1))[known]) < 0.7:
        return None
    nearest_known = given[known][KDTree(points[known]).query(points)[1]]
    planes *= np.copysign(1, (planes * nearest_known).sum(axis=1, keepdims=True))
    normals = np.where(known[:, None], given, planes)
    _, cosines, rises = _neighbours(points, normals)
    if ((cosines < -0.5) & (rises > -1e-4)).mean() > _CLASHING:  # those of a thin part's two sides stand back to back
        return _oriented(points, normals)
    is_inside_out = lengths(normals.mean(axis=0)) < _CLOSED and _bulges(points, normals).sum() < 0
    return -normals if is_inside_out else normals


def _planes(offsets: Floats) -> Floats:
    """(m, 3) normals of either sign. Directions weigh alike, the near ones most."""
    directions = unit(offsets) * np.exp(-np.arange(offsets.shape[1]) / offsets.shape[1])[:, None]
    directions = directions - 0.5 * directions.mean(axis=1, keepdims=True)
    return np.linalg.eigh(directions.mT @ directions)[1][..., 0]


def _oriented(points: Floats, normals: Floats) -> Floats:
    """Bodies bulge, so a normal points away from the points around it; and neighbours vote, which settles the rest."""
    pairs, cosines, rises = _neighbours(points, normals)
    # On a circle through both points, one normal is the other's reflection; so a thin part keeps its two sides.
    agreements = (cosines - 2 * rises) * (1 - np.abs(rises))
    return normals * np.where(voted_negative(_bulges(points, normals), pairs, agreements**3, _OWN_SAY), -1, 1)[:, None]


def _neighbours(points: Floats, normals: Floats) -> tuple[Indices, Floats, Floats]:
    """(e, 2) near points; the cosine between their normals; and the product of those normals' parts along the link."""
    pairs = nearest_pairs(points, 7)
    tail, head = pairs.T
    along = unit(points[head] - points[tail])
    first, second = ((normals[end] * along).sum(axis=1) for end in (tail, head))
    return pairs, (normals[tail] * normals[head]).sum(axis=1), first * second


def _bulges(points: Floats, normals: Floats) -> Floats:
    tree, bulge = KDTree(points), np.zeros(len(points))
    for size in (30, 120):
        around = tree.query(points, list(range(2, min(size, len(points)) + 1, size // 30)))[1]
        offsets = points[:, None] - points[around]
        bulge += (offsets.mean(axis=1) * normals).sum(axis=1) / lengths(offsets).mean(axis=1)
    return bulge
