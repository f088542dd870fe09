"""Operators on disk, keyed by the geometry. The cache is only ever a shortcut: its faults are misses."""

import os
from contextlib import suppress
from pathlib import Path

from platformdirs import user_cache_path
from safetensors import SafetensorError
from safetensors.numpy import load_file, save

from echomatch_core.errors import InputError
from echomatch_core.shapes.operators import Operators, compute_operators
from echomatch_core.shapes.shape import Shape
from echomatch_core.storage import write_bytes


def cache_folder() -> Path:
    return Path(os.environ.get("ECHOVIEWER_CACHE") or user_cache_path("echoviewer"))


def cached_operators(shape: Shape, count: int, linked: bool = False) -> Operators:
    path = cache_folder() / "operators-1" / f"{shape.digest[:32]}-{count}{'-linked' * linked}.safetensors"
    with suppress(OSError, SafetensorError, TypeError):
        return Operators(**load_file(path))
    operators = compute_operators(shape, count, linked=linked)
    with suppress(InputError):
        write_bytes(path, save(vars(operators)))
    return operators
