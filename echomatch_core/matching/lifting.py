"""From the working copies to every vertex of the user's files, finely enough that no blocks show."""

from functools import lru_cache

import numpy as np
from scipy.spatial import KDTree

from echomatch_core.arrays import Floats, Indices
from echomatch_core.matching.embedding import Embedding
from echomatch_core.matching.match import Side
from echomatch_core.methods.interface import Half
from echomatch_core.refinement.neighbours import nearest_rows
from echomatch_core.shapes.geometry import edges, lengths, smoothed
from echomatch_core.shapes.shape import Shape
from echomatch_core.shapes.surface_points import SurfacePoints, at_vertices, closest_blends, projected
from echomatch_core.shapes.working import WorkingCopy

Shapes = tuple[Shape, Shape]  # the source, then the target
Copies = tuple[WorkingCopy, WorkingCopy]
Embeddings = tuple[Embedding, Embedding]
_TORN = 6  # edges of the target's working copy; landings that are further apart are not blended


def lifted(half: Half, shapes: Shapes, copies: Copies, embeddings: Embeddings | None) -> Side:
    """`embeddings`, if the half's matches are their most alike, place each match between the vertices."""
    own, other = copies
    overlap = carried(half.overlap, shapes[0], own).clip(0, 1).astype(np.float32)
    echo = np.full_like(overlap, np.nan) if half.echo is None else carried(half.echo, shapes[0], own)
    nearest, landings = own.on_file(other.to_file[half.nearest], cropped=-1), None
    coarse = any(map(_is_simplified, shapes, copies))
    if half.landings is not None:
        landings = _on_files(half.landings, shapes, copies)
    elif coarse and embeddings:
        landings = _feature_landings(shapes, embeddings)
    elif coarse:
        landings = _on_files(_evened(other.shape.vertices[half.nearest], copies), shapes, copies)
    if coarse and landings is not None:
        used, tree = _tree_of(shapes[1])
        nearest = np.where(own.from_file >= 0, used[tree.query(landings, workers=-1)[1]], -1)
    return Side(nearest, overlap, echo, None if landings is None else landings.copy())


def landing_points(side: Side, shapes: Shapes, embeddings: Embeddings | None) -> Floats:
    """(m, 3) where each vertex lands on the target, in its file's frame."""
    if side.landings is not None:
        return side.landings
    if shapes[1].is_cloud:
        return shapes[1].vertices[side.nearest]
    return surface_points(side, side.nearest, shapes, embeddings).positions(shapes[1])


def surface_points(side: Side, nearest: Indices, shapes: Shapes, embeddings: Embeddings | None) -> SurfacePoints:
    """Each of the side's matches, or of some `nearest` of them, as a point on the triangles around it.

    With no landings, that is the point whose blended features are most like the vertex's own; with no
    embeddings either, the matched vertex itself.
    """
    if side.landings is not None:
        return projected(side.landings, nearest, shapes[1])
    if embeddings is None:
        return at_vertices(nearest, shapes[1])
    if any(map(_is_simplified, shapes, (embedding.working for embedding in embeddings))):
        return projected(_feature_landings(shapes, embeddings), nearest, shapes[1])
    features = [embedding.working.on_file(embedding.features) for embedding in embeddings]
    return _most_alike(nearest, shapes[1], *features)


def carried(values: Floats, shape: Shape, working: WorkingCopy) -> Floats:
    """From (w,) values on the working copy to (m,) on the file, smoothly if it was simplified; 0 where cropped."""
    if not _is_simplified(shape, working):
        return working.on_file(values)
    return _on_working_copy(shape, working).blend(values, working.shape).astype(values.dtype)


def to_file_frame(points: Floats, shape: Shape, working: WorkingCopy) -> Floats:
    """(p, 3) points in the working copy's frame, moved and scaled back onto the shape."""
    own, wanted = working.shape.vertices[working.of_the_file], shape.vertices[working.to_file[working.of_the_file]]
    return (points - own.mean(axis=0)) * np.sqrt(wanted.var(axis=0).sum() / own.var(axis=0).sum()) + wanted.mean(axis=0)


@lru_cache(maxsize=2)
def _tree_of(shape: Shape) -> tuple[Indices, KDTree]:
    return np.flatnonzero(shape.used), KDTree(shape.vertices[shape.used], balanced_tree=False)


@lru_cache(maxsize=8)
def _is_simplified(shape: Shape, working: WorkingCopy) -> bool:
    """Whether the working copy lacks many of the places at which the shape has vertices."""
    rows = np.flatnonzero(shape.used) if shape.is_cloud else shape.faces[:, 0]
    kept = shape.vertices[working.to_file[working.from_file[rows]]] == shape.vertices[rows]
    return bool(kept.all(axis=1).mean() < 0.75)


def _most_alike(near: Indices, target: Shape, own: Floats, other: Floats) -> SurfacePoints:
    return closest_blends(near, target, lambda rows, corners: other[corners] - own[rows, None, None])


@lru_cache(maxsize=4)
def _on_working_copy(shape: Shape, working: WorkingCopy) -> SurfacePoints:
    mesh = Shape(to_file_frame(working.shape.vertices, shape, working), working.shape.faces)
    return projected(shape.vertices, working.from_file, mesh)


@lru_cache(maxsize=4)
def _feature_landings(shapes: Shapes, embeddings: Embeddings) -> Floats:
    own, other = embeddings
    copies, target = (own.working, other.working), other.working.shape
    nearest = nearest_rows(own.features, other.features)
    landings = _most_alike(nearest, target, own.features, other.features).positions(target)
    return _on_files(_evened(landings, copies), shapes, copies)


def _tear(target: Shape) -> float:
    return _TORN * float(np.median(lengths(np.diff(target.vertices[target.faces], axis=1))))


def _evened(landings: Floats, copies: Copies) -> Floats:
    """Smoothed, but not across a tear; or the noise of single matches would show as ragged edges."""
    pairs = edges(copies[0].shape.faces)
    return smoothed(landings, pairs[lengths(np.subtract(*landings[pairs.T])) <= _tear(copies[1].shape)], 4)


def _on_files(landings: Floats, shapes: Shapes, copies: Copies) -> Floats:
    """From (w, 3) on the working copies to (m, 3) in the files, interpolated across the triangles that are whole."""
    own, other = copies
    points = landings[own.from_file]
    if _is_simplified(shapes[0], own):
        places = _on_working_copy(shapes[0], own)
        whole = lengths(landings[own.shape.faces] - landings[own.shape.faces[:, [1, 2, 0]]]) <= _tear(other.shape)
        points = np.where(whole[places.faces].all(axis=1, keepdims=True), places.blend(landings, own.shape), points)
    return to_file_frame(points, shapes[1], other) * (own.from_file >= 0)[:, None]
