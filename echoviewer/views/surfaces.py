"""A painted shape as the mesh that is drawn: wound outward, smooth across seams, and of unit size."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from echomatch_core.arrays import Floats, Indices
from echomatch_core.shapes.floor import find_floor
from echomatch_core.shapes.geometry import area_vectors, sum_at_vertices, unit
from echomatch_core.shapes.mending import faces_to_reverse, seam_partners
from echomatch_core.shapes.shape import Shape
from echoviewer.views.paintings import Painting
from echoviewer.views.regions import contour, split


@dataclass(frozen=True, eq=False)
class Form:
    """What drawing needs of a shape, whatever its colours."""

    points: Floats  # (m, 3) about the middle of the used vertices, which lie within radius 1
    faces: Indices  # wound outward
    normals: Floats  # (m, 3)
    used: Indices
    radius: float  # in the file's units


@dataclass(frozen=True, eq=False)
class Surface:
    points: Floats
    faces: Indices
    normals: Floats
    colours: Floats  # sRGB
    outline: tuple[Floats, Indices] | None


@lru_cache(maxsize=32)
def form(shape: Shape) -> Form:
    used, welded = np.flatnonzero(np.bincount(shape.faces.ravel())), seam_partners(shape)
    points = shape.vertices - (shape.vertices[used].min(axis=0) + shape.vertices[used].max(axis=0)) / 2
    radius = float(np.linalg.norm(points[used], axis=1).max())
    reverse = faces_to_reverse(Shape(points / radius, welded[shape.faces]))
    if (floor := find_floor(shape)) and floor.is_open:  # it does not bulge, so only its place tells its outside
        downward = area_vectors(shape) @ floor.up < 0
        reverse = np.where(floor.vertices[shape.faces].all(axis=1), downward, reverse)
    faces = np.where(reverse[:, None], shape.faces[:, ::-1], shape.faces)
    joined = Shape(points / radius, welded[faces])
    return Form(joined.vertices, faces, unit(sum_at_vertices(joined, area_vectors(joined)))[welded], used, radius)


def outward_area_vectors(shape: Shape) -> Floats:
    return area_vectors(Shape(form(shape).points, form(shape).faces))


def painted_surface(shape: Shape, painting: Painting) -> Surface:
    base = form(shape)
    parts = split(len(shape), base.faces, painting.fields)
    colours = np.empty((len(parts.region), 3))
    for region, layer in enumerate(painting.layers):
        rows = np.flatnonzero(parts.region == region)
        colours[rows] = parts.blend[rows] @ layer if np.ndim(layer) == 2 else layer
    outline = None if painting.outline is None else contour(Shape(base.points, base.faces), painting.outline)
    return Surface(
        parts.blend @ base.points, parts.faces, unit(parts.blend @ base.normals), colours.clip(0, 1), outline
    )
