"""Where the model runs."""

import os

import torch

from echomatch_core.errors import InputError


def choose_device(name: str | torch.device | None = None) -> torch.device:
    """The named device, or ECHOVIEWER_DEVICE's, or else CUDA if present, else MPS, else the CPU."""
    if not (name := name or os.environ.get("ECHOVIEWER_DEVICE")):
        name = "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "cpu"
    try:
        device = torch.device(name)
        torch.zeros(1, device=device).item()
    except (RuntimeError, AssertionError, ImportError) as error:
        cause = str(error).splitlines()[0].split(". ")[0]
        raise InputError(f"The device '{name}' cannot be used: {cause}. Try cpu, cuda or mps.") from error
    return device
