"""The pretrained DINOv2 network: finding its weights, and running it on pictures."""

import os
from functools import lru_cache
from pathlib import Path

import torch
from torch import Tensor
from torch.nn import functional

from echomatch_core.errors import InputError
from echomatch_core.model.devices import quick_precision
from echomatch_core.model.features.cameras import ViewSetting
from echomatch_core.progress import Progress, silent

_FILES = ("config.json", "model.safetensors")
_MEAN, _DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)  # ImageNet's


def network_folder(name: str, progress: Progress = silent) -> Path:
    """Within ECHOVIEWER_DINO if that is set; else in the hub's cache, downloaded the first time."""
    short = name.rpartition("/")[2]
    if root := os.environ.get("ECHOVIEWER_DINO"):
        folder = Path(root).expanduser() / short
        if missing := [file for file in _FILES if not (folder / file).is_file()]:
            raise InputError(
                f"ECHOVIEWER_DINO: {folder} has no {' or '.join(missing)}. Fetch from https://huggingface.co/{name}."
            )
        return folder

    from huggingface_hub import hf_hub_download, try_to_load_from_cache
    from tqdm import tqdm

    found = [try_to_load_from_cache(name, file) for file in _FILES]
    if all(isinstance(path, str) for path in found):
        return Path(str(found[0])).parent

    class Reported(tqdm):
        def __init__(self, *args: object, total: int | None = None, initial: int = 0, **_: object) -> None:
            super().__init__(total=total, initial=initial, disable=True)

        def update(self, n: float | None = 1) -> None:
            self.n += n or 0
            progress(f"Downloading {name}, in MB", int(self.n) >> 20, max(1, int(self.total or 0) >> 20))

    try:
        return [Path(hf_hub_download(name, file, tqdm_class=Reported)) for file in _FILES][-1].parent
    except Exception as error:  # the hub's client has kinds of its own, and passes on its transport's
        raise InputError(
            f"{name}: is not on this machine, and cannot be downloaded ({type(error).__name__}). Fetch "
            f"{' and '.join(_FILES)} from https://huggingface.co/{name} into a folder named {short}, "
            "and set ECHOVIEWER_DINO to the folder that holds that one."
        ) from error


@lru_cache(maxsize=1)
def load_network(folder: Path, channels: int, device: torch.device) -> torch.nn.Module:
    from transformers import Dinov2Model
    from transformers.utils import logging

    logging.disable_progress_bar()
    try:
        with torch.random.fork_rng(devices=[]):
            network, report = Dinov2Model.from_pretrained(
                folder, attn_implementation="sdpa", use_safetensors=True, output_loading_info=True
            )
    except Exception as error:  # a damaged file fails in json, safetensors or transformers
        raise InputError(f"{folder}: cannot be loaded as DINOv2 ({error}). Delete it, and fetch it again.") from error
    if report["missing_keys"] or network.config.hidden_size != channels:
        raise InputError(f"{folder}: does not hold the DINOv2 of {channels} channels. Fetch it again.")
    return torch.nn.Module.to(network, device).eval()


@torch.no_grad()
def patch_tokens(network: torch.nn.Module, pictures: Tensor, setting: ViewSetting) -> Tensor:
    """From (v, p, p, 3) uint8 to (v, c, g, g): the last layer's patches, after the final norm."""
    x = functional.interpolate(pictures.permute(0, 3, 1, 2) / 255, setting.shown, mode="bilinear")
    x = (x - x.new_tensor(_MEAN)[:, None, None]) / x.new_tensor(_DEVIATION)[:, None, None]
    with quick_precision(x.device, on_gpu=True, wanted=not setting.exact):
        tokens = network(pixel_values=x).last_hidden_state[:, 1:].float()
    side = round(tokens.shape[1] ** 0.5)
    return tokens.unflatten(1, (side, side)).permute(0, 3, 1, 2)
