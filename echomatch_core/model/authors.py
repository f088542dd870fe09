"""The checkpoints that the EchoMatch authors' code writes."""

import io
import re
import warnings
from pathlib import Path

import torch
from torch import Tensor

from echomatch_core.errors import InputError
from echomatch_core.model.config import ModelConfig
from echomatch_core.model.features.cameras import SETTINGS
from echomatch_core.schema import validated

_RENAMES = (
    (r"\bmodule\.", ""),
    (r"^feature_extractor\.", "extractor."),
    (r"^overlap_diffusion_net\.", "head."),
    (r"^permutation_network\.tau$", "temperature"),
    (r"\.(first|last)_lin\.", r".\1."),
    (r"\.block_(\d+)\.", r".blocks.\1."),
    (r"\.diffusion\.diffusion_time$", ".time"),
    (r"\.gradient_features\.A_re\.", ".real."),
    (r"\.gradient_features\.A_im\.", ".imaginary."),
    (r"\.miniMLP_mlp_layer_000\.", ".0."),
    (r"\.miniMLP_mlp_layer_001\.", ".3."),
    (r"\.miniMLP_mlp_layer_002\.", ".6."),
)


def our_name(key: str) -> str:
    for pattern, replacement in _RENAMES:
        key = re.sub(pattern, replacement, key)
    return key


def read_authors_checkpoint(content: bytes, path: Path) -> tuple[ModelConfig, dict[str, Tensor]]:
    """The file has no configuration: the input width and l are read from its first layers."""
    try:
        with warnings.catch_warnings(action="ignore"):
            stored = torch.load(io.BytesIO(content), map_location="cpu", weights_only=True)
    except Exception as error:  # the unpickler raises whatever the damage leads it to
        raise InputError(
            f"{path}: is damaged, or holds more than tensors, which is not safe to load. Download it again."
        ) from error
    try:
        weights = {our_name(key): value.float() for key, value in stored["networks"]["echo_match_net"].items()}
        inputs, neighbours = (weights[f"{net}.first.weight"].shape[1] for net in ("extractor", "head"))
    except (KeyError, TypeError, IndexError, AttributeError) as error:
        raise InputError(
            f"{path}: is not a checkpoint of the authors' code: it has no extractor and overlap head "
            "at ['networks']['echo_match_net']."
        ) from error
    dino = {"setting": "authors"} if inputs == SETTINGS["authors"].channels else None
    config = {"inputs": "xyz" if inputs == 3 else inputs, "dino": dino, "neighbours": neighbours}
    return validated(ModelConfig, config, path), weights
