"""Matching hidden surface, once the outsides have been: where both shapes have it, it lies alike beneath them."""

from dataclasses import replace

import numpy as np
from scipy.spatial import KDTree

from echomatch_core.arrays import Floats, Indices, Mask
from echomatch_core.geometry.mesh import lengths, unit, vertex_normals
from echomatch_core.maps.correspondence import Correspondence
from echomatch_core.shapes.clouds import area_of
from echomatch_core.shapes.mends import Mend
from echomatch_core.shapes.shape import Shape
from echomatch_core.shapes.working import WorkingCopy

_REACH = 0.02  # of the root of the target's area, beyond the spacing of its vertices
_FACING = 0.3  # the least cosine between the normals of partners


def with_hidden(
    own: Correspondence, laid: Floats, turns: Floats, target: Shape, copies: tuple[WorkingCopy, WorkingCopy]
) -> Correspondence:
    """One between the files, in which hidden vertices so far have the results of the surface over them.

    Args:
        laid: (m, 3) the source's vertices, moved onto the target as the surface near them is.
        turns: (w, 3, 3) how that turns at each working vertex.
    """
    source, other = copies
    nearest, overlap = own.nearest.copy(), np.where(_is_hidden(source), np.float32(0), own.overlap)
    points = None if own.points is None else own.points.copy()
    normals, on_target = _normals(source), _normals(other)
    searches = [(_is_hidden(source), _is_hidden(other) | (other.kept & target.used), own.overlap)]
    if own.bent is not None:  # what is hidden in the target may lie open in the source, which then has no partner yet
        searches.append((source.kept & ~own.inside(0.5), _is_hidden(other), np.full_like(overlap, overlap.max())))
    for asking, offered, chances in searches:
        rows, among = np.flatnonzero(asking & (nearest >= 0)), np.flatnonzero(offered)
        if len(rows) and len(among):
            turned = unit(np.einsum("pij,pj->pi", turns[source.from_file[rows]], normals[rows]))
            reach = _REACH * np.sqrt(area_of(target))
            found = _partners(laid[rows], turned, target.vertices[among], on_target[among], reach)
            rows, found = rows[found >= 0], among[found[found >= 0]]
            nearest[rows], overlap[rows] = found, chances[rows]
            if points is not None:
                points[rows] = target.vertices[found]
    return replace(own, nearest=nearest, overlap=overlap, points=points)


def _is_hidden(copy: WorkingCopy) -> Mask:
    return np.zeros(len(copy.from_file), dtype=bool) if copy.mends is None else copy.mends == Mend.HIDDEN


def _normals(copy: WorkingCopy) -> Floats:
    normals = copy.on_file(vertex_normals(copy.shape))
    if copy.hidden_normals is not None:
        normals[_is_hidden(copy)] = copy.hidden_normals
    return normals


def _partners(points: Floats, normals: Floats, among: Floats, their_normals: Floats, reach: float) -> Indices:
    """(p,) the nearest that faces the same way; -1 if none is within reach."""
    places = np.unique(among, axis=0)
    spacing = np.median(KDTree(places).query(places[:: len(places) // 2000 + 1], [min(4, len(places))])[0])
    tree = KDTree(np.column_stack([among, 0.5 * reach * their_normals]), balanced_tree=False)
    asked = np.column_stack([points, 0.5 * reach * normals])
    found = tree.query(asked, distance_upper_bound=2 * reach + spacing, workers=-1)[1].clip(max=len(among) - 1)
    is_facing = (normals * their_normals[found]).sum(axis=1) > _FACING
    return np.where(is_facing & (lengths(among[found] - points) < reach + spacing / 2), found, -1)
