"""Partial shapes from complete ones. Each cut gives the faces that it keeps."""

import numpy as np

from echomatch_core.arrays import Floats, Indices, Mask
from echomatch_core.geometry.geodesics import distances_from
from echomatch_core.geometry.mesh import area_vectors, groups, half_edges, unit, vertex_areas
from echomatch_core.shapes.shape import Shape, submesh

_DEPTH_PIXELS = 160


def largest_piece(shape: Shape, keep: Mask) -> tuple[Shape, Indices] | None:
    """The largest connected piece of the (f,) kept faces, and its vertices' indices in `shape`."""
    faces = shape.faces[keep]
    if not len(faces):
        return None
    piece = groups(len(shape), half_edges(faces))[faces[:, 0]]
    return submesh(shape, faces[piece == np.bincount(piece).argmax()])


def _faces_within(shape: Shape, vertices: Mask) -> Mask:
    return np.asarray(vertices[shape.faces].all(axis=1))


def beyond_plane(shape: Shape, normal: Floats, offset: float) -> Mask:
    return _faces_within(shape, shape.vertices @ normal > offset)


def plane_cut(shape: Shape, normal: Floats, offset: float) -> tuple[Shape, Indices] | None:
    """The largest piece where `vertex . normal > offset`; None if no whole face lies on that side."""
    return largest_piece(shape, beyond_plane(shape, normal, offset))


def geodesic_patch(shape: Shape, centre: int, share: float) -> Mask:
    """That share of the area which is nearest to a vertex, along the surface."""
    order = np.argsort(distances_from(shape, np.array([centre]))[0])
    areas = vertex_areas(shape)[order].cumsum()
    return _faces_within(shape, np.isin(np.arange(len(shape)), order[areas <= share * areas[-1]]))


def seen_from(shape: Shape, camera: Floats, grazing: float) -> Mask:
    """What a camera that looks at the origin sees: faces that nothing hides, at a cosine above `grazing`."""
    forward = -unit(camera)
    right = unit(np.cross(forward, np.eye(3)[np.abs(forward).argmin()]))
    local = (shape.vertices - camera) @ np.stack([right, np.cross(forward, right), forward], axis=1)
    rays = local[:, :2] / local[:, 2:]
    pixel = np.ptp(rays, axis=0).max() / (_DEPTH_PIXELS - 1)
    corners = np.column_stack([(rays - rays.min(axis=0)) / pixel, local[:, 2]])[shape.faces]

    def cells(points: Floats) -> Indices:
        return points[..., 0].astype(int) * _DEPTH_PIXELS + points[..., 1].astype(int)

    cosines = (unit(area_vectors(shape)) * unit(camera - shape.vertices[shape.faces].mean(axis=1))).sum(axis=1)
    steps = max(4, int(1.5 * np.quantile(np.ptp(corners[..., :2], axis=1).max(axis=1), 0.9)) + 1)  # skips no pixel
    weights = np.array([(i, j, steps - i - j) for i in range(steps + 1) for j in range(steps + 1 - i)]) / steps
    samples, centres = weights @ corners[cosines > 0], corners.mean(axis=1)
    nearest = np.full(_DEPTH_PIXELS**2, np.inf)
    np.minimum.at(nearest, cells(samples).ravel(), samples[..., 2].ravel())
    slack = pixel * centres[:, 2] * (1.5 + 1 / cosines.clip(min=0.15))  # a slanted face spans depths in a pixel
    seen = (cosines > grazing) & (centres[:, 2] <= nearest[cells(centres)] + slack)
    return _faces_within(shape, np.isin(np.arange(len(shape)), shape.faces[seen]))  # which closes the pinholes


def frayed(shape: Shape, keep: Mask, share: float, rng: np.random.Generator) -> Mask:
    """`keep` without a random share of the faces along its border."""
    outside = np.zeros(len(shape), dtype=bool)
    outside[shape.faces[~keep]] = True
    return keep & ~(outside[shape.faces].any(axis=1) & (rng.random(len(keep)) < share))
