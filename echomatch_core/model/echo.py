"""Soft maps, and the echo: the chance that a vertex, sent to the other shape and back, lands near home."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from echomatch_core.arrays import Floats, Indices
from echomatch_core.shapes.neighbourhoods import compact_tiles

_NEGLIGIBLE = 1e-15  # products of smaller probabilities are denormal, which is very slow on a CPU


def soft_map(similarity: Tensor, temperature: Tensor | float) -> Tensor:
    """(m, n) each row a distribution over the other shape."""
    weights = torch.softmax(similarity / temperature, dim=1)
    return functional.threshold(weights, _NEGLIGIBLE, 0.0, inplace=not weights.requires_grad)


@dataclass(frozen=True, eq=False)
class Tile:
    rows: Tensor  # (t,) close together, so their neighbourhoods mostly coincide
    columns: Tensor  # (u,) every vertex that is in one of them
    places: Tensor  # (t, l) each row's neighbours, as positions in `columns`


@dataclass(frozen=True, eq=False)
class Tiling:
    """Neighbourhoods, arranged so that the echo multiplies only what it keeps."""

    tiles: tuple[Tile, ...]
    present: Tensor  # (r, l) false where a neighbourhood has run out of vertices

    @classmethod
    def of(cls, points: Floats, neighbours: Indices, device: torch.device) -> "Tiling":
        """From the (r, 3) positions of the rows and their (r, l) neighbours, padded with -1."""
        filled = np.where(neighbours >= 0, neighbours, neighbours[:, :1])
        tiles = []
        for rows in compact_tiles(points):
            used = np.bincount(filled[rows].ravel()) > 0
            parts = (rows, np.flatnonzero(used), (np.cumsum(used) - 1)[filled[rows]])
            tiles.append(Tile(*(torch.from_numpy(part).to(device) for part in parts)))
        return cls(tuple(tiles), torch.from_numpy(neighbours >= 0).to(device))


def echo(there: Tensor, back: Tensor, tiling: Tiling) -> Tensor:
    """(r, l) the entries of `there @ back` at each row's neighbours, without forming that product.

    Args:
        there: (r, n) the soft map to the other shape, for all of this shape's vertices or some.
        back: (n, m) the soft map from the other shape to this one.
    """
    return _TiledProduct.apply(there, back, tiling) * tiling.present


class _TiledProduct(torch.autograd.Function):
    """Autograd would allocate a full (m, n) gradient for each tile; this adds them all into one."""

    @staticmethod
    def forward(ctx: Any, there: Tensor, back: Tensor, tiling: Tiling) -> Tensor:
        arrivals = back.T.contiguous()
        ctx.save_for_backward(there, arrivals)
        ctx.tiling = tiling
        result = there.new_empty(tiling.present.shape)
        for tile in tiling.tiles:
            product = there.index_select(0, tile.rows) @ arrivals.index_select(0, tile.columns).T
            result[tile.rows] = product.gather(1, tile.places)
        return result

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor, Tensor, None]:
        there, arrivals = ctx.saved_tensors
        d_there, d_arrivals = torch.empty_like(there), torch.zeros_like(arrivals)
        for tile in ctx.tiling.tiles:
            d_product = upstream.new_zeros(len(tile.rows), len(tile.columns))
            d_product.scatter_add_(1, tile.places, upstream[tile.rows])
            d_there[tile.rows] = d_product @ arrivals.index_select(0, tile.columns)
            d_arrivals.index_add_(0, tile.columns, d_product.T @ there.index_select(0, tile.rows))
        return d_there, d_arrivals.T, None
