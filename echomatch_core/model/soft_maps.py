"""The two soft maps of a pair, as the little that is needed to compute any slab of them again."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from echomatch_core.model.products import product
from echomatch_core.model.sides import both_sides
from echomatch_core.model.slabs import slabs, tile_size

DROPPED = 1e-4  # of a row's mass, at most
_FLOOR = -40  # bits; products of smaller probabilities are denormal, which is very slow on a CPU
_MOST_BITS = 110  # the powers of logits within this, and their sums, fit a float32 as they are
_CACHED = 1 << 18  # entries of a slab that stay in a core's own cache


@dataclass(frozen=True, eq=False)
class SoftMap:
    """From m vertices to n. Logits are in bits, since `exp2` is several times as fast as `exp`."""

    scaled: Tensor  # (m, c) unit features over the temperature; their products with `other` are the logits
    other: Tensor  # (n, c)
    log_sum: Tensor  # (m,) what each row's logits exceed the logarithms of its probabilities by
    reaches: Tensor  # (tiles, m) false where a row has so little mass on a tile of the other that it can be dropped

    @classmethod
    def both(cls, a: Tensor, b: Tensor, temperature: Tensor | float) -> tuple["SoftMap", "SoftMap"]:
        """Of unit features. Only `scaled` and `other` pass gradients on: the echo allows for the sums by itself."""
        if _precedence(b) > _precedence(a):  # one product serves both, and must round alike in either order
            return cls.both(b, a, temperature)[::-1]
        scaled = in_bits(a, temperature), in_bits(b, temperature)
        maps = []
        for own, other, sums in zip(scaled, (b, a), _sums_by_tile(scaled[0], b), strict=True):
            log_sum = _log_sum(sums, 0)
            maps.append(cls(own, other, log_sum, ~(sums < log_sum + math.log2(DROPPED / len(sums)))))
        return maps[0], maps[1]


def _precedence(unit: Tensor) -> tuple[int, float]:
    return len(unit), unit.sum().item() if unit.is_cpu else 0


def in_bits(unit: Tensor, temperature: Tensor | float) -> Tensor:
    return unit / (temperature * math.log(2))


def chances(logits: Tensor, log_sum: Tensor) -> Tensor:
    """The probabilities of a slab; `log_sum` is a column or a row."""
    return (logits - log_sum).clamp_(min=_FLOOR).exp2_()


def _log_sum(logits: Tensor, axis: int) -> Tensor:
    peak = logits.amax(dim=axis, keepdim=True)
    return chances(logits, peak).sum(dim=axis).log2_().add_(peak.squeeze(axis))


@torch.no_grad()
def _sums_by_tile(scaled: Tensor, other: Tensor) -> tuple[Tensor, Tensor]:
    """(tiles, m) and (tiles, n): the logarithm of each vertex's sum over each tile of the other shape."""
    (m, n), device = (len(scaled), len(other)), scaled.device
    height, width = tile_size(m, device), tile_size(n, device)
    padded = functional.pad(scaled, (0, 0, 0, -m % height))
    of_rows, of_columns = scaled.new_full((-(-n // width), m), -math.inf), scaled.new_empty(n, len(padded) // height)
    is_in_range = scaled.is_cpu and bool(scaled.norm(dim=1).max() < _MOST_BITS)
    step = height * max(1, _CACHED // (height * width))

    def fill(parts: list[slice]) -> None:
        for some, start in ((some, start) for some in parts for start in range(0, m, step)):
            logits, tile = product(padded[start : start + step], other[some]), some.start // width
            logits[m - start :] = -1e9
            if is_in_range:
                by_row, by_tile = (
                    logits.exp2_().sum(dim=1).log2_(),
                    logits.unflatten(0, (-1, height)).sum(dim=1).log2_(),
                )
            else:
                by_row, by_tile = _log_sum(logits, 1), _log_sum(logits.unflatten(0, (-1, height)), 1)
            of_columns[some, start // height : (start + step) // height] = by_tile.T
            so_far = of_rows[tile, start : start + step]
            so_far[:] = torch.logaddexp2(so_far, by_row[: m - start]) if some.start % width else by_row[: m - start]

    parts = slabs(n, step, device, width)
    both_sides(fill, [[some for some in parts if some.start // width % 2 == side] for side in (0, 1)], device)
    return of_rows, of_columns.T.contiguous()
