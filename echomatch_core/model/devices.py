"""Where the model runs."""

import os
import sys
import warnings
from functools import cache

import torch

from echomatch_core.errors import InputError


def choose_device(name: str | torch.device | None = None) -> torch.device:
    """The named device, or ECHOVIEWER_DEVICE's, or else CUDA if it works, else MPS, else the CPU."""
    if name := name or os.environ.get("ECHOVIEWER_DEVICE"):
        if cause := _fault(name):
            raise InputError(f"The device '{name}' cannot be used: {cause}. Try cpu, cuda or mps.")
        return torch.device(name)
    name = "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "cpu"
    if cause := _fault(name):
        _warn_once(f"the GPU cannot be used ({cause}), so this runs on the CPU.")
        return torch.device("cpu")
    return torch.device(name)


def _fault(name: str | torch.device) -> str:
    """Blank if it computes. It takes a sum to tell: a GPU for which torch has no kernels can still be zeroed."""
    try:
        with warnings.catch_warnings(action="ignore"):  # torch's own account of such a GPU runs to many lines
            torch.zeros(1, device=torch.device(name)).add(1).item()
    except Exception as error:  # torch has several classes for it, some of them under no common one
        return (str(error).strip() or type(error).__name__).splitlines()[0].split(". ")[0].rstrip(".")
    return ""


@cache
def _warn_once(line: str) -> None:
    print(f"warning: {line}", file=sys.stderr)


def quick_precision(device: torch.device, on_gpu: bool = False, wanted: bool = True) -> torch.autocast:
    """Matrix products in bfloat16 on a CPU that has it; on one that lacks it they would be slower.

    Args:
        on_gpu: on CUDA too, where only a large network gains by it.
    """
    if device.type == "cuda":
        return torch.autocast("cuda", torch.bfloat16, enabled=wanted and on_gpu and torch.cuda.is_bf16_supported(False))
    capabilities = torch.cpu.get_capabilities()
    native = bool(capabilities.get("avx512_bf16") or capabilities.get("amx_bf16"))
    return torch.autocast("cpu", torch.bfloat16, enabled=wanted and native and device.type == "cpu")
