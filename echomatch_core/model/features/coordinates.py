"""The poses in which the extractor sees a shape's coordinates."""

import numpy as np
from scipy.spatial.transform import Rotation

from echomatch_core.arrays import Floats
from echomatch_core.geometry.axes import principal_axes
from echomatch_core.model.config import ModelConfig

_HALF_TURNS = np.array([(1, 1, 1), (1, -1, -1), (-1, 1, -1), (-1, -1, 1)])


def poses(config: ModelConfig, points: Floats, mass: Floats) -> Floats:
    """(p, 3, 3) rotations to multiply the points by. Matching averages the features over them.

    The four principal poses are the same set however the shape was turned, and none is a mirror image.
    """
    if isinstance(config.inputs, int):
        return np.eye(3)[None]
    if config.pose == "principal":
        return principal_axes(points, mass) * _HALF_TURNS[:, None]
    angles = np.linspace(0, 2 * np.pi, config.turns, endpoint=False)
    if config.pose == "level":
        (xx, xz), (_, zz) = np.cov(points[:, ::2].T, aweights=mass, ddof=0)
        angles -= np.arctan2(2 * xz, xx - zz) / 2
    return Rotation.from_rotvec(angles[:, None] * (0, 1, 0)).as_matrix()
