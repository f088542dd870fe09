"""The weights that a run starts from."""

import torch

from echomatch_core.errors import InputError
from echomatch_core.matching.checkpoints import checkpoint_file
from echomatch_core.model.checkpoint import Model, load_checkpoint, new_model, set_weights
from echomatch_core.model.echomatch import EchoMatch
from echomatch_core.model.scan_model import ScanModel
from echomatch_core.training.preset import Preset


def body_model(name: str) -> EchoMatch:
    """A checkpoint's model; of a model of scans, the one that it has for people and animals."""
    model = load_checkpoint(checkpoint_file(name)).model
    if isinstance(model, EchoMatch):
        return model
    if not model.config.body_plan:
        raise InputError(f"{name}: is a model of scans. Give the preset 'model.scans' too, or start from 'bodies'.")
    return body_model(model.config.body_plan)


def starting_model(preset: Preset, resuming: bool) -> Model:
    torch.manual_seed(preset.seed)
    model = new_model(preset.model)
    if not preset.start_from or resuming:
        return model
    if isinstance(model, EchoMatch):
        _take_over(model, body_model(preset.start_from), preset.start_from)
        if model.mirror is not None and not (preset.anchors or model.mirror.any()):
            raise InputError(
                f"{preset.start_from}: was trained without 'model.mirror', which the stage 'anchors' sets up."
            )
    elif isinstance(earlier := load_checkpoint(checkpoint_file(preset.start_from)).model, ScanModel):
        model.load_state_dict(earlier.state_dict())
    else:
        raise InputError(f"{preset.start_from}: is not a model of scans. Take 'model.scans' out of the preset.")
    return model


def _take_over(model: EchoMatch, earlier: EchoMatch, name: str) -> None:
    """The extractor, and whatever else fits."""
    for key in ("frame", "inputs", "pose"):
        if (theirs := getattr(earlier.config, key)) != getattr(model.config, key):
            raise InputError(f"{name}: was trained with 'model.{key}: {theirs}'. Set that too.")
    weights = earlier.extractor.state_dict()
    if model.config.dino and not earlier.config.dino:  # its channels start with no say
        added = model.extractor.first.in_features - earlier.extractor.first.in_features
        weights["first.weight"] = torch.nn.functional.pad(weights["first.weight"], (0, added))
    set_weights(model.extractor, weights, checkpoint_file(name))
    head_keys = {"head", "head_input", "cues"} | (set() if model.head.any_size else {"neighbours"})
    if earlier.config.model_dump(include=head_keys) == model.config.model_dump(include=head_keys):
        model.head.load_state_dict(earlier.head.state_dict())
        model.temperature.data.copy_(earlier.temperature)
    if model.attention and earlier.attention:
        set_weights(model.attention, earlier.attention.state_dict(), checkpoint_file(name))
    if model.compass is not None and earlier.compass is not None:
        model.compass.copy_(earlier.compass)
    if model.mirror is not None and earlier.mirror is not None:
        model.mirror.copy_(earlier.mirror)
