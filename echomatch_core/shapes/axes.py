"""The six directions that a file may call up."""

from typing import Literal, get_args

import numpy as np

from echomatch_core.arrays import Floats

Axis = Literal["+x", "-x", "+y", "-y", "+z", "-z"]
AXES: tuple[Axis, ...] = get_args(Axis)


def axis_vector(axis: Axis) -> Floats:
    return np.eye(3)["xyz".index(axis[1])] * (1 if axis[0] == "+" else -1)


def upright(up: Floats) -> Floats:
    """(3, 3) a rotation that takes the unit vector `up` to +y."""
    right = np.cross(up, (0, 0, 1) if abs(up[2]) < 0.9 else (0, -1, 0))
    right /= np.linalg.norm(right)
    return np.stack([right, up, np.cross(right, up)])


def best_rotation(source: Floats, target: Floats) -> Floats:
    """(3, 3) the rotation R for which R @ source[i] best fits target[i], once both sets are centred."""
    left, _, right = np.linalg.svd((target - target.mean(axis=0)).T @ (source - source.mean(axis=0)))
    return left * (1, 1, np.sign(np.linalg.det(left @ right))) @ right
