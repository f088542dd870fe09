"""Slabs: no array of all pairs of vertices is ever whole, so memory grows with m + n."""

from collections.abc import Callable
from typing import TypeVar

import torch
from torch import Tensor

from echomatch_core.errors import is_out_of_memory

T = TypeVar("T")
_SMALLEST_SLAB = 1 << 16
_TILE, _MOST_TILES = 128, 256
slab_entries = {"cpu": 1 << 22, "gpu": 1 << 27}  # a CPU's slab stays in its cache


def tile_size(count: int, device: torch.device) -> int:
    """How many of so many vertices are skipped or kept together. A GPU does not wait to learn what it may skip."""
    return _TILE * -(-count // (_TILE * _MOST_TILES)) if device.type == "cpu" else count


def slabs(count: int, across: int, device: torch.device, tile: int | None = None) -> list[slice]:
    """Parts of so many vertices, each of which makes a slab with `across` others, and lies within one tile."""
    tile = tile or max(1, count)
    parts = max(1, -(-tile * across // slab_entries["cpu" if device.type == "cpu" else "gpu"]))
    size = 16 * -(-tile // (16 * parts))
    ends = [(start, min(start + tile, count)) for start in range(0, count, tile)]
    return [slice(at, min(at + size, end)) for start, end in ends for at in range(start, end, size)]


def marked(mask: Tensor) -> Tensor | slice:
    """The rows to work on: those of the mask, or on a GPU all."""
    return mask.nonzero()[:, 0] if mask.is_cpu else slice(None)


def within_memory(work: Callable[[], T], device: torch.device) -> T:
    """What `work` gives; if the device runs out of memory, with smaller slabs from then on."""
    kind = "cpu" if device.type == "cpu" else "gpu"
    while True:
        try:
            return work()
        except (RuntimeError, MemoryError) as error:
            if not is_out_of_memory(error) or slab_entries[kind] <= _SMALLEST_SLAB:
                raise
            slab_entries[kind] //= 4
