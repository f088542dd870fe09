"""The echo: the chance that a vertex, sent to the other shape and back, lands near home."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from echomatch_core.model.products import inner, product
from echomatch_core.model.slabs import slabs, tile_size
from echomatch_core.model.soft_maps import SoftMap, chances
from echomatch_core.model.tiling import Tiling


@dataclass(frozen=True, eq=False)
class Slab:
    """A soft map from those vertices that reach some vertices of the other shape."""

    rows: Tensor
    columns: slice
    logits: Tensor
    chances: Tensor


def echo(there: SoftMap, back: SoftMap, tiling: Tiling, watcher: Callable[[Slab], None] | None = None) -> Tensor:
    """(r, l) the entries of the two soft maps' product at each row's neighbours, without forming it or them.

    The maps are in the tiling's order. A row's echo lacks at most the mass that `there.reaches` drops of that row, so
    a flat row is exact. So are all, when gradients are wanted.
    """
    is_exact = torch.is_grad_enabled() and (there.scaled.requires_grad or there.other.requires_grad)
    reaches = torch.ones_like(there.reaches) if is_exact else there.reaches
    return _Echo.apply(there.scaled, there.other, there.log_sum, back.log_sum, reaches, tiling, watcher)[tiling.asked]


def _columns(scaled: Tensor, other: Tensor) -> Iterator[tuple[int, slice]]:
    """Slabs of the other shape's vertices, each with the number of its tile."""
    tile = tile_size(len(other), other.device)
    return ((some.start // tile, some) for some in slabs(len(other), len(scaled), other.device, tile))


class _Echo(torch.autograd.Function):
    """The backward pass computes each slab again, as fused attention does."""

    @staticmethod
    def forward(
        ctx: Any,
        scaled: Tensor,
        other: Tensor,
        log_sum: Tensor,
        back_log_sum: Tensor,
        reaches: Tensor,
        tiling: Tiling,
        watcher: Callable[[Slab], None] | None,
    ) -> Tensor:
        total = scaled.new_zeros(tiling.neighbours.shape)
        for tile, some in _columns(scaled, other):
            rows, count = tiling.around(reaches[tile])
            if not count:
                continue
            logits = product(scaled if count == len(scaled) else scaled.index_select(0, rows), other[some])
            going = chances(logits[:count], log_sum[rows[:count], None])
            tiling.add_products(total, going, chances(logits, back_log_sum[some]), rows)
            if watcher:
                watcher(Slab(rows[:count], some, logits[:count], going))
        ctx.save_for_backward(scaled, other, log_sum, back_log_sum, total)
        ctx.tiling = tiling
        return total

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor | None, ...]:
        scaled, other, log_sum, back_log_sum, total = ctx.saved_tensors
        upstream = upstream * math.log(2)
        blend, row_means = ctx.tiling.weighted(upstream), (upstream * total).sum(dim=1, keepdim=True)
        d_scaled, d_other = torch.zeros_like(scaled), torch.empty_like(other)
        for _, some in _columns(scaled, other):
            logits = product(scaled, other[some])
            going, arriving = chances(logits, log_sum[:, None]), chances(logits, back_log_sum[some])
            d_logits = blend.transposed_times(going).mul_(arriving)
            d_logits.addcmul_(arriving, d_logits.sum(dim=0), value=-1)
            d_logits.addcmul_(going, blend.times(arriving).sub_(row_means))
            d_scaled += product(d_logits, other[some].T)
            d_other[some] = inner(d_logits, scaled)
        return d_scaled, d_other, *[None] * 5
