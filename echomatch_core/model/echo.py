"""The echo: the chance that a vertex, sent to the other shape and back, lands near home."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from echomatch_core.arrays import Floats, Indices
from echomatch_core.geometry.neighbourhoods import compact_tiles
from echomatch_core.model.products import inner, product
from echomatch_core.model.soft_maps import SoftMap, chances, slabs

Watcher = Callable[[slice, Tensor, Tensor], None]  # the slab's vertices of the other shape, `there` and `arrivals`


@dataclass(frozen=True, eq=False)
class Tiles:
    """One tile, or with a leading axis, several that are padded to one size and multiplied at once."""

    rows: Tensor  # (t,) close together, so their neighbourhoods mostly coincide
    columns: Tensor  # (u,) every vertex that is in one of them
    places: Tensor  # (t, l) each row's neighbours, as positions in `columns`


@dataclass(frozen=True, eq=False)
class Tiling:
    """Neighbourhoods, arranged so that the echo multiplies only what it keeps."""

    groups: tuple[Tiles, ...]
    order: Tensor  # (r,) each row's position among the rows of all tiles
    present: Tensor  # (r, l) false where a neighbourhood has run out of vertices

    @classmethod
    def of(cls, points: Floats, neighbours: Indices, device: torch.device, rows: Indices | None = None) -> "Tiling":
        """From the (m, 3) vertices and the (r, l) neighbours, padded with -1, of all of them or of some `rows`.

        A CPU takes one tile at a time, which stays in its cache; any other device takes all at once.
        """
        return cls.grouped(points, neighbours, device, rows, at_once=device.type != "cpu")

    @classmethod
    def grouped(
        cls, points: Floats, neighbours: Indices, device: torch.device, rows: Indices | None, at_once: bool
    ) -> "Tiling":
        rows = np.arange(len(points)) if rows is None else rows
        filled, members = np.where(neighbours >= 0, neighbours, neighbours[:, :1]), compact_tiles(points[rows])
        height, tiles, order = max(map(len, members)), [], np.empty(len(rows), dtype=np.int64)
        for number, own in enumerate(members):
            order[own] = number * height + np.arange(len(own))
            own = np.resize(own, height)
            used = np.bincount(filled[own].ravel()) > 0
            tiles.append((rows[own], np.flatnonzero(used), (np.cumsum(used) - 1)[filled[own]]))
        least = max(len(columns) for _, columns, _ in tiles) if at_once else 0
        # Few different widths need few different kernels.
        padded = [(r, np.resize(c, -(-max(len(c), least) // 32) * 32), p) for r, c, p in tiles]
        parts = [[np.stack(arrays) for arrays in zip(*padded, strict=True)]] if at_once else padded
        groups = tuple(Tiles(*(torch.from_numpy(array).to(device) for array in part)) for part in parts)
        return cls(groups, torch.from_numpy(order).to(device), torch.from_numpy(neighbours >= 0).to(device))


def echo(there: SoftMap, back: SoftMap, other: Tensor, tiling: Tiling, watcher: Watcher | None = None) -> Tensor:
    """(r, l) the entries of the two soft maps' product at each row's neighbours, without forming it or them.

    Args:
        there: from this shape's m vertices to the other's n.
        other: (n, c) the other shape's unit features.
        watcher: is shown each slab of the two maps, as (m, k) arrays.
    """
    total = there.scaled.new_zeros(())
    for some in slabs(len(other), there.scaled):
        logits = product(there.scaled, other[some])
        going, arriving = chances(logits, there.log_sum[:, None]), chances(logits, back.log_sum[None, some])
        total = total + _TiledProduct.apply(going, arriving, tiling)
        if watcher:
            watcher(some, going.detach(), arriving.detach())
    return total[tiling.order] * tiling.present


def _taken(slab: Tensor, rows: Tensor) -> Tensor:
    return slab.index_select(0, rows) if rows.ndim == 1 else slab[rows]


class _TiledProduct(torch.autograd.Function):
    """Autograd would allocate a slab's gradient for each tile; this adds them all into one."""

    @staticmethod
    def forward(ctx: Any, going: Tensor, arriving: Tensor, tiling: Tiling) -> Tensor:
        ctx.save_for_backward(going, arriving)
        ctx.tiling = tiling
        parts = [
            product(_taken(arriving, g.columns), _taken(going, g.rows)).mT.gather(-1, g.places) for g in tiling.groups
        ]
        return torch.cat(parts).flatten(0, -2)

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor, Tensor, None]:
        going, arriving = ctx.saved_tensors
        d_going, d_arriving = torch.zeros_like(going), torch.zeros_like(arriving)
        for group, part in zip(ctx.tiling.groups, upstream.chunk(len(ctx.tiling.groups)), strict=True):
            d_product = upstream.new_zeros(*group.rows.shape, group.columns.shape[-1])
            d_product.scatter_add_(-1, group.places, part.reshape(group.places.shape))
            to_rows = product(d_product, _taken(arriving, group.columns).mT)
            d_going.index_add_(0, group.rows.flatten(), to_rows.flatten(0, -2))
            d_arriving.index_add_(
                0, group.columns.flatten(), inner(d_product, _taken(going, group.rows)).flatten(0, -2)
            )
        return d_going, d_arriving, None
