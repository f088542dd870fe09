"""The echo: the chance that a vertex, sent to the other shape and back, lands near home."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from echomatch_core.model.products import inner, product
from echomatch_core.model.sides import both_sides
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


OnSlab = Callable[[Slab], None]


def echoes(
    maps: Sequence[SoftMap], tilings: Sequence[Tiling], watchers: Sequence[OnSlab | None] = (None, None)
) -> list[Tensor]:
    """For each shape, (r, l) the entries of the two soft maps' product at each row's neighbours, without forming any.

    The maps are in the tilings' order. A row's echo lacks at most the mass that `reaches` drops of that row, so a flat
    row is exact. So are all, when gradients are wanted.
    """
    is_exact = torch.is_grad_enabled() and any(own.scaled.requires_grad for own in maps)
    ways = [(maps[side], maps[1 - side].log_sum, tilings[side]) for side in (0, 1)]
    with torch.no_grad():
        totals = both_sides(lambda side: _returns(*ways[side], is_exact, watchers[side]), (0, 1), maps[0].other.device)
    return [
        _WithGradient.apply(there.scaled, there.other, there.log_sum, back_log_sum, total, tiling)[tiling.asked]
        for (there, back_log_sum, tiling), total in zip(ways, totals, strict=True)
    ]


def _columns(scaled: Tensor, other: Tensor) -> list[tuple[int, slice]]:
    """Slabs of the other shape's vertices, each with the number of its tile."""
    tile = tile_size(len(other), other.device)
    return [(some.start // tile, some) for some in slabs(len(other), len(scaled), other.device, tile)]


def _returns(there: SoftMap, back_log_sum: Tensor, tiling: Tiling, is_exact: bool, watcher: OnSlab | None) -> Tensor:
    scaled, total = there.scaled, there.scaled.new_zeros(tiling.neighbours.shape)
    for tile, some in _columns(scaled, there.other):
        rows, count = tiling.around(there.reaches[tile] | is_exact)
        if not count:
            continue
        logits = product(scaled if count == len(scaled) else scaled.index_select(0, rows), there.other[some])
        going = chances(logits[:count], there.log_sum[rows[:count], None])
        tiling.add_products(total, going, chances(logits, back_log_sum[some]), rows)
        if watcher:
            watcher(Slab(rows[:count], some, logits[:count], going))
    return total


class _WithGradient(torch.autograd.Function):
    """Passes an echo on. The backward pass computes each slab again, as fused attention does."""

    @staticmethod
    def forward(
        ctx: Any, scaled: Tensor, other: Tensor, log_sum: Tensor, back_log_sum: Tensor, total: Tensor, tiling: Tiling
    ) -> Tensor:
        ctx.save_for_backward(scaled, other, log_sum, back_log_sum, total)
        ctx.tiling = tiling
        return total.view_as(total)

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor | None, ...]:
        scaled, other, log_sum, back_log_sum, total = ctx.saved_tensors
        upstream = upstream * math.log(2)
        blend, row_means = ctx.tiling.weighted(upstream), (upstream * total).sum(dim=1, keepdim=True)
        d_other = torch.empty_like(other)

        def over(columns: Sequence[tuple[int, slice]]) -> Tensor:
            d_scaled = torch.zeros_like(scaled)
            for _, some in columns:
                logits = product(scaled, other[some])
                going, arriving = chances(logits, log_sum[:, None]), chances(logits, back_log_sum[some])
                d_logits = blend.transposed_times(going).mul_(arriving)
                d_logits.addcmul_(arriving, d_logits.sum(dim=0), value=-1)
                d_logits.addcmul_(going, blend.times(arriving).sub_(row_means))
                d_scaled += product(d_logits, other[some].T)
                d_other[some] = inner(d_logits, scaled)
            return d_scaled

        columns = _columns(scaled, other)
        return torch.add(*both_sides(over, (columns[::2], columns[1::2]), scaled.device)), d_other, *[None] * 4
