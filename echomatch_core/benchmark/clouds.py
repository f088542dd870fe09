"""A very large scan, for timing."""

import numpy as np

from echomatch_core.geometry.mesh import face_areas, surface_area
from echomatch_core.shapes.shape import Shape

_STRAYS, _NOISE = 0.02, 5e-4  # of the points; and of the root of the area


def scanned_cloud(mesh: Shape, count: int) -> Shape:
    """So many noisy points of a mesh, with strays among them, in no order."""
    rng, areas = np.random.default_rng(0), face_areas(mesh)
    faces, weights = mesh.faces[rng.choice(len(areas), count, p=areas / areas.sum())], rng.dirichlet((1, 1, 1), count)
    points = rng.normal(0, _NOISE * np.sqrt(surface_area(mesh)), (count, 3))
    for corners, shares in zip(faces.T, weights.T, strict=True):
        points += shares[:, None] * mesh.vertices[corners]
    strays = rng.random(count) < _STRAYS
    points[strays] = rng.uniform(mesh.vertices.min(axis=0), mesh.vertices.max(axis=0), (strays.sum(), 3))
    return Shape(points, np.empty((0, 3), dtype=np.int64))
