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
