"""Finding the floor that a scan stands on."""

from dataclasses import dataclass

import numpy as np

from echomatch_core.arrays import Floats, Mask, blocks
from echomatch_core.geometry.mesh import area_vectors, border_vertices, lengths, unit
from echomatch_core.shapes.clouds import as_mesh
from echomatch_core.shapes.shape import Shape, per_shape

_THICKNESS = 0.006  # of the root of the area
_SMALLEST = 0.1  # of the area


@dataclass(frozen=True, eq=False)
class Floor:
    up: Floats  # (3,)
    vertices: Mask  # (m,) on it or under it
    is_open: bool  # a sheet with a border, and not the flat base of a closed object


@per_shape
def find_floor(shape: Shape) -> Floor | None:
    """The largest flat part, if the rest of the shape stands on it."""
    shape = as_mesh(shape)
    normals = area_vectors(shape)
    areas = lengths(normals)
    if not areas.sum() > 0:
        return None
    thickness, rng = _THICKNESS * np.sqrt(areas.sum()), np.random.default_rng(0)
    drawn = rng.choice(len(areas), 4000, p=areas / areas.sum())
    points, normals = shape.vertices[shape.faces[drawn]].mean(axis=1), unit(normals[drawn])
    tried, offsets = normals[:300].T, (points * normals)[:300].sum(axis=1)
    near = np.concatenate([np.abs(points[some] @ tried - offsets) < thickness for some in blocks(len(points), 200)])
    flat = near[:, near.sum(axis=0, dtype=np.int16).argmax()]
    for _ in range(4):  # one noisy triangle is a poor plane, so fit it to those that it has found
        middle = points[flat].mean(axis=0)
        normal = np.linalg.eigh((points[flat] - middle).T @ (points[flat] - middle))[1][:, 0]
        flat = np.abs((points - middle) @ normal) < thickness
    if flat.all() or flat.mean() < _SMALLEST or (np.abs(normals[flat] @ normal) > 0.9).mean() < 0.6:
        return None
    up = normal * np.copysign(1, np.median((points[~flat] - middle) @ normal))
    heights = (points - middle) @ up
    if (heights < -3 * thickness).mean() > 0.02 or np.std(heights[flat]) > 0.4 * thickness:
        return None  # the flank of a body, which curves away
    vertices = (shape.vertices - middle) @ up < thickness
    return Floor(up, vertices, bool((border_vertices(shape) & vertices).any()))
