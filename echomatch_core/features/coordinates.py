"""Coordinates, and optionally normals, as the extractor's input."""

import numpy as np

from echomatch_core.arrays import Floats

INPUT_WIDTHS = {"xyz": 3, "xyz_normals": 6}


def coordinate_inputs(kind: str, points: Floats, normals: Floats) -> Floats:
    """(m, INPUT_WIDTHS[kind]) float32. Beside unit normals, coordinates are scaled to a like spread."""
    return (points if kind == "xyz" else np.hstack([4 * points, normals])).astype(np.float32)


def turn_about_y(angle: float) -> Floats:
    cos, sin = np.cos(angle), np.sin(angle)
    return np.array([[cos, 0, sin], [0, 1, 0], [-sin, 0, cos]])
