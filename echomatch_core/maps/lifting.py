"""From the working copies to every vertex of the user's files, finely enough that no blocks show."""

from dataclasses import replace
from functools import partial

import numpy as np
from scipy.spatial import KDTree

from echomatch_core.arrays import Floats, Indices, blocks
from echomatch_core.geometry.axes import nearest_rotations
from echomatch_core.geometry.mesh import edges, lengths, side_lengths, smoothed
from echomatch_core.maps.correspondence import Correspondence
from echomatch_core.maps.hidden import with_hidden
from echomatch_core.shapes.cache import Cache
from echomatch_core.shapes.grains import grains
from echomatch_core.shapes.mends import Mend
from echomatch_core.shapes.shape import Shape, per_shape
from echomatch_core.shapes.surface_points import SurfacePoints, at_vertices, projected
from echomatch_core.shapes.working import WorkingCopy, working_copy

Shapes = tuple[Shape, Shape]  # the source, then the target
Copies = tuple[WorkingCopy, WorkingCopy]
_TORN = 6  # edges of the target's working copy; points that are further apart are not blended
_TURNING = 40  # working vertices that tell how the surface turns at one
_COMPARED = 100_000  # vertices that tell whether a working copy is simplified


def lifted(
    own: Correspondence, shapes: Shapes, copies: Copies, smooth: bool, cache: Cache | None = None
) -> Correspondence:
    """One between the working copies, as one between the files. Unless it is `smooth`, a coarse one is evened out.

    A stray keeps the match of the surface nearest to it, and is outside the overlap.

    Args:
        cache: keeps the lifted map, whose arrays are then shared by all results that differ only in their overlap.
    """
    source, make = copies[0], partial(_lifted_map, own, shapes, copies, smooth)
    if cache is None:
        nearest, points, laid, turns = make()
    else:
        content = (None if part is None else part.tobytes() for part in (own.nearest, own.points, own.bent))
        key = ("lifted", *shapes, *(copy.shape.digest for copy in copies), smooth, *content)
        nearest, points, laid, turns = cache.get(key, make)
    is_junk = False if source.mends is None else source.mends >= Mend.STRAY
    overlap = (carried(own.overlap, shapes[0], source).clip(0, 1) * np.logical_not(is_junk)).astype(np.float32)
    echo = None if own.echo is None else carried(own.echo, shapes[0], source) * source.kept
    result = Correspondence(nearest, overlap, echo, points, None if own.bent is None else laid)
    if laid is None or turns is None or not _have_hidden(copies):
        return result
    return with_hidden(result, laid, turns, shapes[1], copies)


def _lifted_map(
    own: Correspondence, shapes: Shapes, copies: Copies, smooth: bool
) -> tuple[Indices, Floats | None, Floats | None, Floats | None]:
    """Each vertex's match, its point, and what `_laid` gives if that is needed."""
    source, target = copies
    nearest = source.on_file(own.pulled_back(target.to_file, -1), cropped=-1)
    if coarse := any(map(_is_simplified, shapes, copies)):
        places = own.positions(target.shape)
        own = replace(own, points=places if smooth else _evened(places, copies))
    grouped, points = grains(shapes[0]), None if own.points is None else _on_grains(own.points, shapes, copies)
    if coarse and points is not None:
        nearest = np.where(nearest >= 0, grouped.spread(nearest_vertices(points, shapes[1], target)), -1)
    laid, turns = _laid(own, shapes, copies) if own.bent is not None or _have_hidden(copies) else (None, None)
    return nearest, None if points is None else grouped.spread(points), laid, turns


def _have_hidden(copies: Copies) -> bool:
    return any(copy.hidden_normals is not None for copy in copies)


def carried(values: Floats, shape: Shape, working: WorkingCopy) -> Floats:
    """From (w,) values on the working copy to (m,) on the file, smoothly if it was simplified; 0 where cropped."""
    if not _is_simplified(shape, working):
        return working.on_file(values)
    return grains(shape).spread(_on_working_copy(shape, working).blend(values, working.shape).astype(values.dtype))


def nearest_vertices(points: Floats, shape: Shape, working: WorkingCopy | None = None) -> Indices:
    """(p,) among those that it uses, and that its working copy has not set aside."""
    kept, tree = _tree_of(shape, working or working_copy(shape, "centred"))
    return kept[tree.query(points, workers=-1)[1]]


def to_file_frame(points: Floats, shape: Shape, working: WorkingCopy) -> Floats:
    """(p, 3) points in the working copy's frame, moved and scaled back onto the shape."""
    own, wanted = working.shape.vertices[working.of_the_file], shape.vertices[working.to_file[working.of_the_file]]
    return (points - own.mean(axis=0)) * np.sqrt(wanted.var(axis=0).sum() / own.var(axis=0).sum()) + wanted.mean(axis=0)


@per_shape
def _tree_of(shape: Shape, working: WorkingCopy) -> tuple[Indices, KDTree]:
    firsts = grains(shape).firsts
    kept = firsts[(shape.used & working.kept)[firsts]]
    return kept, KDTree(shape.vertices if len(kept) == len(shape) else shape.vertices[kept], balanced_tree=False)


@per_shape
def _is_simplified(shape: Shape, working: WorkingCopy) -> bool:
    """Whether the working copy lacks many of the places at which the shape has vertices."""
    if working.shape is shape:
        return False
    rows = grains(shape).firsts if shape.is_cloud else shape.faces[:, 0]
    rows = rows[working.kept[rows]]
    rows = rows[:: len(rows) // _COMPARED + 1]
    kept = shape.vertices[working.to_file[working.from_file[rows]]] == shape.vertices[rows]
    return bool(kept.all(axis=1).mean() < 0.75)


@per_shape
def _on_working_copy(shape: Shape, working: WorkingCopy) -> SurfacePoints:
    """Of the grains. One that was set aside is at its nearest vertex."""
    mesh = Shape(to_file_frame(working.shape.vertices, shape, working), working.shape.faces)
    points, near, kept = map(grains(shape).of, (shape.vertices, working.from_file, working.kept))
    under, aside = projected(points, np.where(kept, near, -1), mesh), at_vertices(near[~kept], mesh)
    under.faces[~kept], under.weights[~kept] = aside.faces, aside.weights
    return under


def _tear(target: Shape) -> float:
    return _TORN * float(np.median(lengths(np.diff(target.vertices[target.faces], axis=1))))


def _evened(places: Floats, copies: Copies) -> Floats:
    """Smoothed, but not across a tear; or the noise of single matches would show as ragged edges."""
    pairs = edges(copies[0].shape.faces)
    return smoothed(places, pairs[lengths(np.subtract(*places[pairs.T])) <= _tear(copies[1].shape)], 4)


def _interpolated(values: Floats, places: Floats, shape: Shape, copies: Copies) -> Floats:
    """From (w, 3) values to (g, 3) at the grains, across the triangles that are whole at the (w, 3) places."""
    own, other = copies
    near = grains(shape).of(own.from_file)
    if not _is_simplified(shape, own):
        return values.take(near, axis=0)
    under = _on_working_copy(shape, own)
    whole = side_lengths(places, own.shape.faces).max(axis=1) <= _tear(other.shape)
    result, torn = under.blend(values, own.shape), ~whole[under.faces]
    result[torn] = values[near[torn]]
    return result


def _on_grains(places: Floats, shapes: Shapes, copies: Copies) -> Floats:
    """From (w, 3) in the frame of the target's working copy to (g, 3) in its file's."""
    is_there = grains(shapes[0]).of(copies[0].from_file) >= 0
    return to_file_frame(_interpolated(places, places, shapes[0], copies), shapes[1], copies[1]) * is_there[:, None]


def _laid(own: Correspondence, shapes: Shapes, copies: Copies) -> tuple[Floats, Floats]:
    """(m, 3) the file's vertices, bent onto the target; and (w, 3, 3) how the surface is turned and scaled.

    Each keeps its offset from the working copy, so fine detail and what lies beneath the surface go along.
    """
    (shape, _), (source, target) = shapes, copies
    places = own.positions(target.shape) if own.bent is None else own.bent
    rest, grain = to_file_frame(source.shape.vertices, shape, source), grains(shape).of_vertex
    laid, under = grains(shape).spread(_on_grains(places, shapes, copies)), _interpolated(rest, places, shape, copies)
    rows = np.flatnonzero((source.from_file >= 0) & (_is_simplified(shape, source) | ~source.kept))
    if not len(rows) and target.hidden_normals is None:
        return laid, np.empty((0, 3, 3))
    turns = _turns(rest, to_file_frame(places, shapes[1], target))
    for some in (rows[block] for block in blocks(len(rows))):
        offsets = shape.vertices.take(some, axis=0) - under.take(grain[some], axis=0)
        laid[some] += np.einsum("pij,pj->pi", turns.take(source.from_file[some], axis=0), offsets)
    return laid, turns


def _turns(rest: Floats, moved: Floats) -> Floats:
    """(w, 3, 3) the rotation that best fits each point's surroundings, times the usual change of scale."""
    near = KDTree(rest).query(rest, range(1, min(_TURNING, len(rest)) + 1))[1]
    before, after = (points[near] - points[near].mean(axis=1, keepdims=True) for points in (rest, moved))
    rotations = nearest_rotations(moments := after.mT @ before)
    return rotations * np.median((rotations * moments).sum(axis=(1, 2)) / (before**2).sum(axis=(1, 2)))
