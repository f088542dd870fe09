"""From the working copies to every vertex of the user's files, finely enough that no blocks show."""

from dataclasses import replace

import numpy as np
from scipy.spatial import KDTree

from echomatch_core.arrays import Floats, Indices
from echomatch_core.geometry.mesh import edges, lengths, smoothed
from echomatch_core.maps.correspondence import Correspondence
from echomatch_core.shapes.shape import Shape, per_shape
from echomatch_core.shapes.surface_points import SurfacePoints, projected
from echomatch_core.shapes.working import WorkingCopy

Shapes = tuple[Shape, Shape]  # the source, then the target
Copies = tuple[WorkingCopy, WorkingCopy]
_TORN = 6  # edges of the target's working copy; points that are further apart are not blended


def lifted(own: Correspondence, shapes: Shapes, copies: Copies, smooth: bool) -> Correspondence:
    """One between the working copies, as one between the files. Unless it is `smooth`, a coarse one is evened out."""
    source, target = copies
    overlap = carried(own.overlap, shapes[0], source).clip(0, 1).astype(np.float32)
    echo = None if own.echo is None else carried(own.echo, shapes[0], source)
    nearest = source.on_file(own.pulled_back(target.to_file, -1), cropped=-1)
    if coarse := any(map(_is_simplified, shapes, copies)):
        points = own.positions(target.shape)
        own = replace(own, points=points if smooth else _evened(points, copies))
    on_files = own.moved(lambda places: _on_files(places, shapes, copies))
    if coarse:
        nearest = np.where(nearest >= 0, nearest_vertices(on_files.positions(shapes[1]), shapes[1]), -1)
    return replace(on_files, nearest=nearest, overlap=overlap, echo=echo)


def carried(values: Floats, shape: Shape, working: WorkingCopy) -> Floats:
    """From (w,) values on the working copy to (m,) on the file, smoothly if it was simplified; 0 where cropped."""
    if not _is_simplified(shape, working):
        return working.on_file(values)
    return _on_working_copy(shape, working).blend(values, working.shape).astype(values.dtype)


def to_file_frame(points: Floats, shape: Shape, working: WorkingCopy) -> Floats:
    """(p, 3) points in the working copy's frame, moved and scaled back onto the shape."""
    own, wanted = working.shape.vertices[working.of_the_file], shape.vertices[working.to_file[working.of_the_file]]
    return (points - own.mean(axis=0)) * np.sqrt(wanted.var(axis=0).sum() / own.var(axis=0).sum()) + wanted.mean(axis=0)


def nearest_vertices(points: Floats, shape: Shape) -> Indices:
    """(p,) among those that it uses."""
    used, tree = _tree_of(shape)
    return used[tree.query(points, workers=-1)[1]]


@per_shape
def _tree_of(shape: Shape) -> tuple[Indices, KDTree]:
    return np.flatnonzero(shape.used), KDTree(shape.vertices[shape.used], balanced_tree=False)


@per_shape
def _is_simplified(shape: Shape, working: WorkingCopy) -> bool:
    """Whether the working copy lacks many of the places at which the shape has vertices."""
    if working.shape is shape:
        return False
    rows = np.flatnonzero(shape.used) if shape.is_cloud else shape.faces[:, 0]
    kept = shape.vertices[working.to_file[working.from_file[rows]]] == shape.vertices[rows]
    return bool(kept.all(axis=1).mean() < 0.75)


@per_shape
def _on_working_copy(shape: Shape, working: WorkingCopy) -> SurfacePoints:
    mesh = Shape(to_file_frame(working.shape.vertices, shape, working), working.shape.faces)
    return projected(shape.vertices, working.from_file, mesh)


def _tear(target: Shape) -> float:
    return _TORN * float(np.median(lengths(np.diff(target.vertices[target.faces], axis=1))))


def _evened(places: Floats, copies: Copies) -> Floats:
    """Smoothed, but not across a tear; or the noise of single matches would show as ragged edges."""
    pairs = edges(copies[0].shape.faces)
    return smoothed(places, pairs[lengths(np.subtract(*places[pairs.T])) <= _tear(copies[1].shape)], 4)


def _on_files(places: Floats, shapes: Shapes, copies: Copies) -> Floats:
    """From (w, 3) on the working copies to (m, 3) in the files, interpolated across the triangles that are whole."""
    own, other = copies
    points = places[own.from_file]
    if _is_simplified(shapes[0], own):
        under = _on_working_copy(shapes[0], own)
        whole = lengths(places[own.shape.faces] - places[own.shape.faces[:, [1, 2, 0]]]) <= _tear(other.shape)
        points = np.where(whole[under.faces].all(axis=1, keepdims=True), under.blend(places, own.shape), points)
    return to_file_frame(points, shapes[1], other) * (own.from_file >= 0)[:, None]
