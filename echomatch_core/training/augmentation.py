"""Random changes to the extractor's input."""

import numpy as np
from scipy.spatial.transform import Rotation

from echomatch_core.arrays import Floats
from echomatch_core.geometry.mesh import unit
from echomatch_core.training.preset import Augmentation

_REACH = {
    "none": (0, 0, 0),
    "small": (30, 30, 30),
    "about_x": (180, 0, 0),
    "about_y": (0, 180, 0),
    "about_z": (0, 0, 180),
}


def augmented(points: Floats, normals: Floats, how: Augmentation, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """Turned, made noisy, stretched and shifted, in that order and about the origin."""
    if how.rotation == "free" or rng.random() < how.free_share:
        turn = Rotation.from_quat(rng.normal(size=4))
    else:
        reach = _REACH[how.rotation]
        turn = Rotation.from_euler("xyz", rng.uniform(-1, 1, 3) * reach, degrees=True)
    matrix = (Rotation.from_rotvec(rng.normal(0, how.tilt, 3)) * turn).as_matrix()
    noise = how.noise * rng.normal(size=points.shape).clip(-5, 5)
    scales = 1 + rng.uniform(-how.stretch, how.stretch, 3)
    return (points @ matrix.T + noise) * scales + rng.normal(0, how.shift, 3), unit(normals @ matrix.T / scales)


def dropped(features: Floats, how: Augmentation, rng: np.random.Generator) -> Floats:
    """(m, c) without some channels, or else a piece's fixed DINOv2 features would be learnt by heart."""
    if not how.dropped_channels or not features.size:
        return features
    kept = rng.random(features.shape[1]) >= how.dropped_channels
    return features * np.where(kept, 1 / (1 - how.dropped_channels), 0).astype(np.float32)
