"""Left and right on a template that is itself in any pose, from the bodies that are labelled on it."""

from collections.abc import Sequence

import numpy as np

from echomatch_core.arrays import Floats, Indices
from echomatch_core.datasets.bodies import Body, at_unit_area
from echomatch_core.datasets.labelling import registered, template_places
from echomatch_core.geometry.axes import best_similarity, principal_axes
from echomatch_core.geometry.mesh import edges, smoothed, vertex_areas
from echomatch_core.geometry.nearest import nearest_rows
from echomatch_core.progress import Progress, tracked
from echomatch_core.registration.fitting import with_normals
from echomatch_core.shapes.shape import Shape

_ROUNDS = 2
_MOST_BODIES = 30


def opposite_vertices(bodies: Sequence[Body], progress: Progress) -> Indices:
    """(t,) for each vertex of the first body, which is the template, that on its other side.

    The bodies' mean shape is about symmetric, and gives a guess. Each body's mirror image is then bent onto that
    body, and the results are averaged.
    """
    bodies = [bodies[i] for i in np.unique(np.linspace(0, len(bodies) - 1, _MOST_BODIES).astype(int))]
    shapes = [at_unit_area(body.shape) for body in bodies]
    places, poses = (
        template_places(shapes[0]),
        [s.vertices[b.from_template] for s, b in zip(shapes, bodies, strict=True)],
    )
    mean = np.mean([best_similarity(pose, poses[0])(pose) for pose in poses], axis=0)
    opposite = _reflected(Shape(mean, shapes[0].faces))

    def seen_on(body: Body, shape: Shape) -> Floats:
        across = registered(_mirrored(shape, np.eye(3)[0]), places[opposite[body.labels]], shape, places[body.labels])
        return places[body.labels[across[body.from_template]]]

    for _ in tracked(range(_ROUNDS), "Telling left from right", progress):
        found = np.median([seen_on(*own) for own in zip(bodies, shapes, strict=True)], axis=0)
        opposite = nearest_rows(smoothed(found, edges(shapes[0].faces), 1), places)
    return opposite


def _mirrored(shape: Shape, axis: Floats) -> Shape:
    offsets = (shape.vertices - shape.vertices.mean(axis=0)) @ axis
    return Shape(shape.vertices - 2 * np.outer(offsets, axis), shape.faces[:, ::-1])


def _reflected(shape: Shape) -> Indices:
    """(m,) across the principal plane that fits best."""
    own = with_normals(shape)
    images = [with_normals(_mirrored(shape, axis)) for axis in principal_axes(shape.vertices, vertex_areas(shape)).T]
    found = [(image, nearest_rows(image, own)) for image in images]
    return min(found, key=lambda each: np.linalg.norm(each[0] - own[each[1]], axis=1).mean())[1]
