"""The two soft maps of a pair, as the little that is needed to compute any slab of them again."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from echomatch_core.model.products import product
from echomatch_core.model.slabs import slabs, tile_size

DROPPED = 1e-4  # of a row's mass, at most
_FLOOR = -40  # bits; products of smaller probabilities are denormal, which is very slow on a CPU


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
        scaled = in_bits(a, temperature), in_bits(b, temperature)
        maps = []
        for own, other, sums in zip(scaled, (b, a), _sums_by_tile(scaled[0], b), strict=True):
            log_sum = _log_sum(sums, 0)
            maps.append(cls(own, other, log_sum, ~(sums < log_sum + math.log2(DROPPED / len(sums)))))
        return maps[0], maps[1]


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
    padded = functional.pad(other, (0, 0, 0, -n % width))
    of_rows, of_columns = scaled.new_empty(m, len(padded) // width), scaled.new_full((-(-m // height), n), -math.inf)
    for rows in slabs(m, n, device, height):
        logits, tile = product(scaled[rows], padded), rows.start // height
        logits[:, n:] = -1e9
        of_rows[rows] = _log_sum(logits.unflatten(1, (-1, width)), 2)
        sums = _log_sum(logits, 0)[:n]
        of_columns[tile] = torch.logaddexp2(of_columns[tile], sums) if rows.start % height else sums
    return of_rows.T.contiguous(), of_columns
