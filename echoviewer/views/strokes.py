"""The vertices that a brush touches on its way from one pixel to another."""

import numpy as np

from echomatch_core.arrays import Floats, Mask
from echomatch_core.geometry.mesh import lengths
from echoviewer.views.placement import Placement

_MOST_DABS = 24


def _near_the_path(pixels: Floats, start: Floats, end: Floats, radius: float) -> Mask:
    offsets, path = pixels - start, end - start
    along = (offsets @ path / max(float(path @ path), 1e-9)).clip(0, 1)
    return lengths(offsets - along[:, None] * path) < radius


def swept(placement: Placement, start: Floats, end: Floats, radius: float) -> Mask:
    """(m,) right through the shape."""
    return _near_the_path(placement.project()[:, :2], start, end, radius) & placement.shape.used


def rolled_over(placement: Placement, start: Floats, end: Floats, radius: float) -> Mask:
    """(m,) by a ball on the foremost surface. It reaches round a thin limb, and not to the one behind."""
    points, touched = placement.project(), np.zeros(len(placement.shape), dtype=bool)
    rows = np.flatnonzero(_near_the_path(points[:, :2], start, end, radius) & placement.shape.used)
    for x, y in np.linspace(end, start, min(_MOST_DABS, int(2 * lengths(end - start) / radius) + 1)).tolist():
        gaps = lengths(points[rows, :2] - (x, y))
        if (under := placement.vertex_at(x, y)) is None and (gaps < radius).any():
            under = rows[gaps.argmin()]  # its rim is on the shape
        if under is not None:
            touched[rows[lengths(points[rows] - (x, y, points[under, 2])) < radius]] = True
    return touched
