"""All that the extractor is fed: coordinates, which turn with the shape, and features, which do not."""

import numpy as np
import torch

from echomatch_core.arrays import Floats
from echomatch_core.model.config import ModelConfig
from echomatch_core.model.features.cameras import SETTINGS
from echomatch_core.model.features.dino import cached_dino
from echomatch_core.model.features.own import own_inputs, supplied_features
from echomatch_core.progress import Progress, silent
from echomatch_core.shapes.shape import Shape
from echomatch_core.shapes.working import WorkingCopy


def input_width(config: ModelConfig) -> int:
    if isinstance(config.inputs, int):
        return config.inputs
    return {"xyz": 3, "xyz_normals": 6}[config.inputs] + (SETTINGS[config.dino.setting].channels if config.dino else 0)


def users_features(config: ModelConfig, shape: Shape) -> Floats | None:
    """(m, c) the features that the user supplies, if the model takes them. They replace DINOv2's where it has both."""
    if not isinstance(config.inputs, int) or (config.dino and supplied_features(shape) is None):
        return None
    return own_inputs(shape, config.inputs)


def feature_inputs(
    config: ModelConfig, shape: Shape, working: WorkingCopy, device: torch.device, progress: Progress = silent
) -> Floats:
    """(w, c) the user's features, or DINOv2's, or none."""
    if (own := users_features(config, shape)) is not None:
        return own[working.to_file]
    if config.dino:
        return cached_dino(working.shape, config.dino, device, progress)
    return np.empty((len(working.shape), 0), dtype=np.float32)


def joined_inputs(config: ModelConfig, points: Floats, normals: Floats, features: Floats) -> Floats:
    """(m, input_width) float32. Beside unit normals, coordinates are scaled to a like spread."""
    coordinates = {"xyz": [points], "xyz_normals": [4 * points, normals]}.get(str(config.inputs), [])
    return np.concatenate([*coordinates, features], axis=1, dtype=np.float32)
