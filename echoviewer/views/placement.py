"""Where a shape lies on a screen or a page: an orthographic camera for each cell, in pixels with y down."""

from dataclasses import dataclass

import numpy as np

from echomatch_core.arrays import Floats, Indices, Mask
from echomatch_core.shapes.floor import find_floor
from echomatch_core.shapes.shape import Shape, per_shape
from echoviewer.views.coarse import stand_in
from echoviewer.views.surfaces import form

_NEAR_MISS = 4  # pixels
_FLOOR_MARGIN = 1.15
_SAME_UNITS = 2.2  # shapes whose sizes differ by less are drawn at one scale


@dataclass(frozen=True)
class Rect:
    x: float
    y: float
    width: float
    height: float

    @property
    def right(self) -> float:
        return self.x + self.width

    @property
    def bottom(self) -> float:
        return self.y + self.height

    @property
    def centre(self) -> tuple[float, float]:
        return self.x + self.width / 2, self.y + self.height / 2

    def contains(self, x: float, y: float) -> bool:
        return self.x <= x < self.right and self.y <= y < self.bottom

    def inset(self, left: float = 0, top: float = 0, right: float = 0, bottom: float = 0) -> "Rect":
        return Rect(self.x + left, self.y + top, max(1, self.width - left - right), max(1, self.height - top - bottom))


@dataclass(frozen=True, eq=False)
class Placement:
    shape: Shape
    rect: Rect  # nothing is drawn beyond it
    rotation: Floats  # (3, 3) to x right, y up and z toward the viewer
    scale: float  # pixels for the shape's radius
    origin: tuple[float, float]  # the pixel of its middle

    def project(self, points: Floats | None = None) -> Floats:
        """(p, 3) pixel x, pixel y and nearness, of points of the shape's form; by default its vertices."""
        turned = (form(self.shape).points if points is None else points) @ self.rotation.T
        return turned * (self.scale, -self.scale, self.scale) + (*self.origin, 0)

    def vertex_at(self, x: float, y: float) -> int | None:
        """The nearest corner of the foremost triangle under a pixel; or a vertex that it only just misses."""
        base, (points, triangles) = form(self.shape), _drawn(self.shape)
        projected, used = self.project(points), base.used
        faces, weights, depths = _under(projected, triangles, x, y)
        if len(faces) and not base.dot:
            return int(used[faces[depths.argmax(), weights[depths.argmax()].argmax()]])
        gaps = np.linalg.norm(projected[:, :2] - (x, y), axis=1)
        if len(dots := np.flatnonzero(gaps < 1.5 * base.dot * self.scale)):
            return int(used[dots[projected[dots, 2].argmax()]])
        return int(used[gaps.argmin()]) if gaps.min() <= _NEAR_MISS else None

    def pixels(self, vertices: Indices) -> Floats:
        """(p, 2)"""
        return self.project(form(self.shape).points[vertices])[:, :2]

    def visible(self, vertices: Indices) -> Mask:
        points, faces = _drawn(small.shape if (small := stand_in(self.shape)) else self.shape)
        projected = self.project(points)

        def in_sight(x: float, y: float, nearness: float) -> bool:
            others = _under(projected, faces, x, y)[2]
            return self.rect.contains(x, y) and not (others > nearness + 0.015 * self.scale).any()

        return np.array([in_sight(*point) for point in self.project(form(self.shape).points[vertices])])


@per_shape
def _drawn(shape: Shape) -> tuple[Floats, Indices]:
    """The used points of its form, and the faces among those: a very large mesh is drawn with few of its vertices."""
    base = form(shape)
    return base.points[base.used], np.searchsorted(base.used, base.faces)


def _under(projected: Floats, faces: Indices, x: float, y: float) -> tuple[Indices, Floats, Floats]:
    """The triangles that cover a pixel, its barycentric weights in each, and their nearness there."""
    first, second, third = (projected[:, 0] > x).take(faces).T
    faces = faces[(first != second) | (first != third)]
    corners = projected[faces, :2] - (x, y)
    after, before = np.roll(corners, -1, axis=1), np.roll(corners, 1, axis=1)
    areas = after[..., 0] * before[..., 1] - after[..., 1] * before[..., 0]
    covering = ((areas >= 0).all(axis=1) | (areas <= 0).all(axis=1)) & (areas.sum(axis=1) != 0)
    weights = areas[covering] / areas[covering].sum(axis=1, keepdims=True)
    return faces[covering], weights, (weights * projected[faces[covering], 2]).sum(axis=1)


def extent(points: Floats, rotation: Floats) -> tuple[Floats, Floats]:
    """(2,) the middle and (2,) the size of a form's turned points, across and up."""
    turned = points @ rotation[:2].T
    return (turned.min(axis=0) + turned.max(axis=0)) / 2, np.ptp(turned, axis=0).clip(min=0.05)


def framed_extent(points: Floats, shape: Shape, rotation: Floats) -> tuple[Floats, Floats]:
    """As `extent`, of points that start with the shape's form; but of its floor only what is near the rest."""
    if (floor := find_floor(shape)) is None or not floor.is_open:
        return extent(points, rotation)
    standing = np.ones(len(points), dtype=bool)
    standing[: len(form(shape).used)] = ~floor.vertices[form(shape).used]
    (middle, size), whole = extent(points[standing], rotation), extent(points, rotation)
    return (middle, _FLOOR_MARGIN * size) if (_FLOOR_MARGIN * size < whole[1]).any() else whole


def shared_scales(largest: Floats, sizes: Floats) -> Floats:
    """The largest scales that are within these, and show forms of those radii at their true sizes."""
    return (largest / sizes).min() * sizes


def fitting_scales(shapes: tuple[Shape, Shape], sizes: tuple[Floats, Floats], width: float, height: float) -> Floats:
    """(2,) the largest scales at which both forms, of these sizes, fit a cell."""
    scales = np.array([min(width / across, height / up) for across, up in sizes])
    radii = np.array([form(shape).radius for shape in shapes])
    return shared_scales(scales, radii) if radii.max() < _SAME_UNITS * radii.min() else scales
