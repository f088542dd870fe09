"""Mending a mesh's connectivity. No vertex is moved."""

from functools import partial

import numpy as np
from scipy.spatial import KDTree

from echomatch_core.arrays import Floats, Indices, Mask, blocks
from echomatch_core.geometry.mesh import (
    area_vector,
    edge_twins,
    face_areas,
    groups,
    half_edges,
    marks,
    of_corners,
    pieces,
    side_lengths,
    smoothed,
    spans,
    surface_area,
    tails_and_heads,
    touching,
    unit,
)
from echomatch_core.geometry.sorting import equal_neighbours
from echomatch_core.shapes.shape import Shape, chosen, pieces_of, submesh

_ON_SURFACE = 0.02  # of the root of the area
# A piece's bulge that is under so many deviations of its terms is noise, and is measured again on smoothed places.
_CLEAR = 8  # deviations, taken as if edges were independent. Noise alone often gives 3
_SMOOTHING, _FEWEST_SMOOTHED = 6, 1000  # rounds, edges


def sound_part(shape: Shape) -> tuple[Shape, Indices]:
    """Without the faces that are not sound, and each of its vertices' index in `shape`."""
    if (keep := sound_faces(shape)).all() and shape.used.all():
        return shape, np.arange(len(shape))
    return submesh(shape, chosen(shape.faces, keep))


def sound_faces(shape: Shape) -> Mask:
    """(f,) false for repeats, for faces that hold a vertex with no area around it, and for specks."""
    keep = _distinct(shape)
    areas = face_areas(shape) * keep
    around = np.bincount(shape.faces.ravel(), np.repeat(areas, 3), len(shape))
    keep &= ~touching(shape.faces, ~(around > 1e-8 * areas.mean()))
    piece = (pieces_of(shape) if keep.all() else pieces(len(shape), shape.faces[keep]))[shape.faces[:, 0]]
    piece_areas = np.bincount(piece, areas)
    return keep & (piece_areas >= 0.005 * piece_areas.max())[piece]


def _distinct(shape: Shape) -> Mask:
    """(f,) those that have three different corners, which no earlier face has."""
    a, b, c = shape.faces.T
    low, high = np.minimum(np.minimum(a, b), c), np.maximum(np.maximum(a, b), c)
    middle = a + b + c - low - high
    keep = (low < middle) & (middle < high)
    alike = np.flatnonzero(marks(len(keep), np.array(equal_neighbours(low * len(shape) + high))))
    edge = np.unique(low[alike] * len(shape) + high[alike], return_inverse=True)[1]
    keep[alike[equal_neighbours(edge * len(shape) + middle[alike])[1]]] = False
    return keep


def adrift(whole: Shape, dropped: Indices, gaps: Floats, kept: Shape, nearest: Indices) -> Mask:
    """(d,) which dropped vertices are apart from the mesh that is kept, given their gaps to its nearest vertices.

    Small pieces that lead up to it, as strands of hair do, are not.
    """
    faces, halves = kept.faces[touching(kept.faces, marks(len(kept), nearest))], np.zeros(len(kept))
    np.maximum.at(halves, faces.ravel(), side_lengths(kept.vertices, faces).ravel() / 2)
    reach = _ON_SURFACE * np.sqrt(surface_area(kept))
    is_near, of_pieces = gaps <= halves[nearest].clip(min=reach), np.unique(dropped[whole.used[dropped]])
    if is_near.all() or not len(of_pieces):
        return ~is_near
    points, is_of_pieces = whole.vertices[of_pieces], marks(len(whole), of_pieces)
    pairs = half_edges(whole.faces[touching(whole.faces, is_of_pieces)])
    apart, near = KDTree(points).query(points, range(2, 18), distance_upper_bound=reach)
    own, rank = np.nonzero(np.isfinite(apart))
    links = [pairs[is_of_pieces[pairs].all(axis=1)], of_pieces[np.stack([own, near[own, rank]], axis=1)]]
    group = groups(len(whole), np.concatenate(links))[dropped]
    return ~np.isin(group, group[is_near])


def faces_to_reverse(shape: Shape) -> Mask:
    """(f,) what makes each piece's winding consistent, and outward."""
    ends, sides, clash = _hinges(shape)
    reverse = _consistent(shape, sides, clash) if clash.any() else np.zeros(len(shape.faces), dtype=bool)
    part = pieces_of(shape)  # pieces that hang together by a vertex turn as one
    summed = partial(np.bincount, part[ends[:, 0]], minlength=part.max() + 1)

    def bulges(points: Floats) -> Floats:
        """Of each piece, in deviations. Outward normals diverge: unlike a volume, that holds for an open strip too."""
        placed = of_corners(_normal_and_centre, points, shape.faces)
        placed[reverse, :3] *= -1
        found = spans(points, ends)
        for some in blocks(len(found)):
            change = np.subtract(*placed.take(sides[some].T, axis=0))
            found[some] *= np.einsum("ei,ei->e", change[:, :3], unit(change[:, 3:]))
        deviation = np.sqrt(summed(found**2))
        return summed(found) / np.where(deviation > 0, deviation, 1)

    bulge = bulges(shape.vertices)
    if (is_drowned := (bulge != 0) & (abs(bulge) < _CLEAR) & (summed() > _FEWEST_SMOOTHED)).any():
        calm = bulges(smoothed(shape.vertices, ends, _SMOOTHING))
        bulge = np.where(is_drowned & (abs(calm) > abs(bulge)), calm, bulge)
    return reverse ^ (bulge < 0)[part[shape.faces[:, 0]]]


def _normal_and_centre(a: Floats, b: Floats, c: Floats) -> Floats:
    return np.hstack([unit(area_vector(a, b, c)), (a + b + c) / 3])


def _hinges(shape: Shape) -> tuple[Indices, Indices, Mask]:
    """Of the edges that have just two faces: (e, 2) their ends, (e, 2) the faces, and whether those run them alike."""
    tails, heads = tails_and_heads(shape.faces)
    first, second = edge_twins(tails, heads)
    is_chained, manifold = first[1:] == second[:-1], np.ones(len(first), dtype=bool)
    manifold[1:][is_chained] = manifold[:-1][is_chained] = False
    first, second = first[manifold], second[manifold]
    ends = np.stack([tails[first], heads[first]], axis=1)
    return ends, np.stack([first // 3, second // 3], axis=1), ends[:, 0] == tails[second]


def _consistent(shape: Shape, sides: Indices, clash: Mask) -> Mask:
    """(f,) the lesser part of each piece, by area, that is wound against the rest."""
    patch = groups(len(shape.faces), sides[~clash])
    count, (left, right) = patch.max() + 1, patch[sides[clash].T]
    # Node i is patch i as it is, and node count + i the same patch reversed; links join those that agree.
    links = np.stack([left, right + count, left + count, right], axis=1).reshape(-1, 2)
    label = groups(2 * count, links).reshape(2, count)
    reverse, piece, areas = (label[0] > label[1])[patch], label.min(axis=0)[patch], face_areas(shape)
    return reverse ^ (np.bincount(piece, areas * reverse) > np.bincount(piece, areas) / 2)[piece]
