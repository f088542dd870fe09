"""Checkpoint files: ours, which carry their configuration and provenance, and the authors'."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load, save
from torch import Tensor

from echomatch_core.errors import InputError
from echomatch_core.model.authors import read_authors_checkpoint
from echomatch_core.model.config import ModelConfig
from echomatch_core.model.echomatch import EchoMatch
from echomatch_core.model.scan_model import ScanModel
from echomatch_core.nesting import parse_json
from echomatch_core.schema import check_version, validated
from echomatch_core.storage import read_bytes, write_bytes

FORMAT = 1
Model = EchoMatch | ScanModel


@dataclass(frozen=True, eq=False)
class Checkpoint:
    model: Model  # on the CPU, ready to match
    provenance: dict[str, Any]
    sha256: str  # of the file


def new_model(config: ModelConfig) -> Model:
    return ScanModel(config) if config.scans else EchoMatch(config)


def save_checkpoint(path: Path, model: Model, provenance: dict[str, Any]) -> None:
    weights = {name: tensor.detach().cpu().contiguous() for name, tensor in model.state_dict().items()}
    record = {
        "format": FORMAT,
        "config": model.config.model_dump(mode="json"),
        "provenance": provenance,
        "weights_sha256": _digest(weights),
    }
    write_bytes(path, save(weights, {"echomatch": json.dumps(record)}))


def load_checkpoint(path: Path) -> Checkpoint:
    content = read_bytes(path)  # once, since a trainer may replace the file at any time
    if path.suffix.lower() in (".pth", ".pt"):
        config, weights = read_authors_checkpoint(content, path)
        provenance: dict[str, Any] = {"origin": "a checkpoint in the format of the authors' code"}
    else:
        config, weights, provenance = _read_ours(content, path)
    with torch.random.fork_rng(devices=[]):  # loading must not disturb the caller's random numbers
        model = new_model(config)
    set_weights(model, weights, path)
    model.keep_times_positive()
    return Checkpoint(model.eval(), provenance, hashlib.sha256(content).hexdigest())


def set_weights(module: torch.nn.Module, weights: dict[str, Tensor], source: Path) -> None:
    """Replace every weight, or name the first that does not fit."""
    needed = module.state_dict()
    for name in sorted(needed.keys() | weights.keys()):
        if name not in weights:
            fault = "is missing"
        elif name not in needed:
            fault = "is not part of the model"
        elif weights[name].shape != needed[name].shape:
            fault = f"has shape {tuple(weights[name].shape)}, not {tuple(needed[name].shape)}"
        elif not weights[name].isfinite().all():
            fault = "holds NaN or infinite values"
        else:
            continue
        raise InputError(f"{source}: its weights do not fit the model: '{name}' {fault}.")
    module.load_state_dict(weights)


def _read_ours(content: bytes, path: Path) -> tuple[ModelConfig, dict[str, Tensor], dict[str, Any]]:
    try:
        weights = load(content)
        header = json.loads(content[8 : 8 + int.from_bytes(content[:8], "little")])
        record = parse_json(header.get("__metadata__", {}).get("echomatch", "{}"), path)
    except (SafetensorError, ValueError) as error:
        raise InputError(
            f"{path}: is damaged, or not a checkpoint ({error}). Give a .safetensors file that "
            "'echoviewer train' wrote, or a .pth file of the authors' code."
        ) from error
    check_version(record.get("format"), FORMAT, path, "an echoviewer checkpoint")
    if record.get("weights_sha256") != _digest(weights):
        raise InputError(f"{path}: is damaged: its weights do not match their checksum. Copy it again.")
    return validated(ModelConfig, record.get("config"), path), weights, record.get("provenance", {})


def model_digest(model: Model) -> str:
    """Of one in memory: its configuration and its weights."""
    weights = _digest({name: tensor.detach().cpu() for name, tensor in model.state_dict().items()})
    return hashlib.sha256(f"{model.config.model_dump_json()} {weights}".encode()).hexdigest()


def _digest(weights: dict[str, Tensor]) -> str:
    return hashlib.sha256(b"".join(weights[name].float().numpy().tobytes() for name in sorted(weights))).hexdigest()
