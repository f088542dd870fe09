"""Matches as points on triangles, which are finer than matches to vertices, and than a simplified working copy."""

from functools import lru_cache

import numpy as np
from scipy.spatial import KDTree

from echomatch_core.arrays import Floats, Indices
from echomatch_core.matching.embedding import Embedding
from echomatch_core.shapes.geometry import edges, smoothed
from echomatch_core.shapes.shape import Shape
from echomatch_core.shapes.surface_points import SurfacePoints, at_vertices, closest_blends, projected
from echomatch_core.shapes.working import WorkingCopy

Shapes = tuple[Shape, Shape]  # the source, then the target
Embeddings = tuple[Embedding, Embedding]
_TORN = 6  # edges of the target's working copy; landings that are further apart are not blended


def surface_points(nearest: Indices, shapes: Shapes, embeddings: Embeddings | None) -> SurfacePoints:
    """On the triangles around each match, the point whose blended features are most like the vertex's own.

    Without embeddings, the matched vertex itself.
    """
    if embeddings is None:
        return at_vertices(nearest, shapes[1])
    if either_is_simplified(shapes, embeddings):
        return projected(_landings(shapes, embeddings), nearest, shapes[1])
    features = [embedding.working.on_file(embedding.features) for embedding in embeddings]
    return _most_alike(nearest, shapes[1], *features)


@lru_cache(maxsize=4)
def fine_matches(shapes: Shapes, embeddings: Embeddings) -> Indices:
    """(m,) the target's vertex that is nearest to where each of the source's lands; -1 if it is cropped."""
    used = np.unique(shapes[1].faces)
    found = used[KDTree(shapes[1].vertices[used]).query(_landings(shapes, embeddings))[1]]
    return np.where(embeddings[0].working.from_file >= 0, found, -1)


def either_is_simplified(shapes: Shapes, embeddings: Embeddings) -> bool:
    return any(_is_simplified(shape, embedding.working) for shape, embedding in zip(shapes, embeddings, strict=True))


@lru_cache(maxsize=8)
def _is_simplified(shape: Shape, working: WorkingCopy) -> bool:
    """Whether the working copy lacks many of the places at which the shape has vertices."""
    corners = shape.faces[:, 0]
    kept = shape.vertices[working.to_file[working.from_file[corners]]] == shape.vertices[corners]
    return bool(kept.all(axis=1).mean() < 0.75)


def carried(values: Floats, shape: Shape, working: WorkingCopy) -> Floats:
    """From (w,) values on the working copy to (m,) on the file, smoothly if it was simplified; 0 where cropped."""
    if not _is_simplified(shape, working):
        return working.on_file(values)
    places = _on_working_copy(shape, working)
    return (values[working.shape.faces[places.faces]] * places.weights).sum(axis=1).astype(values.dtype)


def _most_alike(near: Indices, target: Shape, own: Floats, other: Floats) -> SurfacePoints:
    return closest_blends(near, target, lambda rows, corners: other[corners] - own[rows, None, None])


def _in_file_frame(shape: Shape, working: WorkingCopy) -> Shape:
    """The working copy, moved and scaled back onto the shape."""
    own, wanted = working.shape.vertices, shape.vertices[working.to_file]
    scale = np.sqrt(wanted.var(axis=0).sum() / own.var(axis=0).sum())
    return Shape((own - own.mean(axis=0)) * scale + wanted.mean(axis=0), working.shape.faces)


@lru_cache(maxsize=8)
def _on_working_copy(shape: Shape, working: WorkingCopy) -> SurfacePoints:
    if not _is_simplified(shape, working):
        return at_vertices(working.from_file, working.shape)
    return projected(shape.vertices, working.from_file, _in_file_frame(shape, working))


@lru_cache(maxsize=4)
def _landings(shapes: Shapes, embeddings: Embeddings) -> Floats:
    """(m, 3) found for the working copy's vertices, and interpolated between them."""
    own, other = embeddings
    target = _in_file_frame(shapes[1], other.working)
    nearest = (own.features @ other.features.T).argmax(axis=1)
    landings = _most_alike(nearest, target, own.features, other.features).positions(target)

    tear = _TORN * np.median(np.linalg.norm(np.diff(target.vertices[target.faces], axis=1), axis=2))
    pairs = edges(own.working.shape.faces)
    pairs = pairs[np.linalg.norm(np.subtract(*landings[pairs.T]), axis=1) <= tear]
    landings = smoothed(landings, pairs, 2)  # or the features' noise would show as ragged edges

    places = _on_working_copy(shapes[0], own.working)
    corners, closest = landings[own.working.shape.faces[places.faces]], landings[own.working.from_file, None]
    corners = np.where(np.linalg.norm(corners - closest, axis=2, keepdims=True) > tear, closest, corners)
    return np.einsum("mk,mkc->mc", places.weights, corners)
