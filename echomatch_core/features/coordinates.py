"""Coordinates, and optionally normals, as the extractor's input; and the poses that it sees them in."""

import numpy as np
from scipy.spatial.transform import Rotation

from echomatch_core.arrays import Floats
from echomatch_core.model.config import ModelConfig

_HALF_TURNS = np.array([(1, 1, 1), (1, -1, -1), (-1, 1, -1), (-1, -1, 1)])


def input_width(config: ModelConfig) -> int:
    return config.inputs if isinstance(config.inputs, int) else {"xyz": 3, "xyz_normals": 6}[config.inputs]


def coordinate_inputs(kind: str | int, points: Floats, normals: Floats) -> Floats:
    """(m, 3) or (m, 6) float32. Beside unit normals, coordinates are scaled to a like spread."""
    return (points if kind == "xyz" else np.hstack([4 * points, normals])).astype(np.float32)


def principal_axes(points: Floats, mass: Floats) -> Floats:
    """(3, 3) a rotation whose columns are the surface's axes of spread, the longest first."""
    axes = np.linalg.eigh(np.cov(points.T, aweights=mass, ddof=0))[1][:, ::-1]
    return axes * np.sign(np.linalg.det(axes))


def poses(config: ModelConfig, points: Floats, mass: Floats) -> Floats:
    """(p, 3, 3) rotations to multiply the points by. Matching averages the features over them.

    The four principal poses are the same set however the shape was turned, and none is a mirror image.
    """
    if config.pose == "principal":
        return principal_axes(points, mass) * _HALF_TURNS[:, None]
    angles = np.linspace(0, 2 * np.pi, config.turns, endpoint=False)
    return Rotation.from_rotvec(angles[:, None] * (0, 1, 0)).as_matrix()
