"""The six directions that a file may call up."""

from collections.abc import Callable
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


def nearest_rotations(matrices: Floats) -> Floats:
    """(..., 3, 3) to those matrices; never a reflection."""
    left, _, right = np.linalg.svd(matrices)
    left[..., 2] *= np.sign(np.linalg.det(left @ right))[..., None]
    return left @ right


def best_rotation(source: Floats, target: Floats) -> Floats:
    """(3, 3) the rotation R for which R @ source[i] best fits target[i], once both sets are centred."""
    return nearest_rotations((target - target.mean(axis=0)).T @ (source - source.mean(axis=0)))


def best_similarity(source: Floats, target: Floats, mirrored: bool = False) -> Callable[[Floats], Floats]:
    """The turn, scaling and shift that best lay `source` on `target`; if `mirrored`, after a reflection."""
    flip, start, end = np.array([-1 if mirrored else 1, 1, 1]), source.mean(axis=0), target.mean(axis=0)
    scale = np.sqrt(target.var(axis=0).sum() / (source.var(axis=0).sum() + 1e-300))
    matrix = scale * best_rotation(source * flip, target) * flip
    return lambda points: (points - start) @ matrix.T + end


def principal_axes(points: Floats, mass: Floats) -> Floats:
    """(3, 3) a rotation whose columns are the surface's axes of spread, the longest first."""
    axes = np.linalg.eigh(np.cov(points.T, aweights=mass, ddof=0))[1][:, ::-1]
    return axes * np.sign(np.linalg.det(axes))


def planes(patches: Floats) -> tuple[Floats, Floats, Floats]:
    """Of (p, k, 3) points: each patch's (p, 3) middle, its (p, 3) variances from the least up, and its normal."""
    middles = patches.mean(axis=1)
    offsets = patches - middles[:, None]
    variances, axes = np.linalg.eigh(offsets.mT @ offsets / patches.shape[1])
    return middles, variances, axes[..., 0]
