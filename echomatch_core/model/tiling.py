"""A shape's vertices in an order that keeps neighbours together, and products of rows with their neighbours' rows."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from scipy import sparse
from torch import Tensor
from torch.nn import functional

from echomatch_core.arrays import Floats, Indices, Mask
from echomatch_core.geometry.compiled import compiled
from echomatch_core.geometry.neighbourhoods import compact_order
from echomatch_core.model.slabs import slabs, tile_size


@dataclass(frozen=True, eq=False)
class Tiling:
    """All but `order` and `rank` speak of the vertices in that order, in which each tile is a run."""

    order: Tensor  # (m,)
    rank: Tensor  # (m,) each vertex's place in it
    asked: Tensor  # (r,) the vertices whose echo is wanted
    neighbours: Indices  # (m, l) int32, padded with -1; all -1 for a vertex that is not asked

    @classmethod
    def of(cls, points: Floats, neighbours: Indices, device: torch.device, rows: Indices | None = None) -> "Tiling":
        """From the (m, 3) vertices and the (r, l) neighbours, padded with -1, of all of them or of some `rows`."""
        order = compact_order(points, tile_size(len(points), device))
        rank = np.append(np.argsort(order), -1)
        asked, near = rank[:-1] if rows is None else rank[rows], np.full((len(points), neighbours.shape[1]), -1, "i4")
        near[asked] = rank.astype(np.int32)[neighbours]
        first, second, third = (torch.from_numpy(own).to(device) for own in (order, rank[:-1], asked))
        return cls(first, second, third, near)

    def around(self, wanted: Tensor) -> tuple[Tensor, int]:
        """The rows of an (m,) mask and then their other neighbours, and how many the first are. On a GPU, all."""
        if not wanted.is_cpu:
            return torch.arange(len(wanted), device=wanted.device), len(wanted)
        rows, count = _around(wanted.numpy(), self.neighbours)
        return torch.from_numpy(rows), count

    def add_products(self, total: Tensor, own: Tensor, others: Tensor, rows: Tensor) -> None:
        """To the (m, l) total, each row of `own` times its neighbours' rows of `others`. Both are as `around` lists."""
        if total.is_cpu:
            _add_products(total.numpy(), own.numpy(), others.numpy(), rows.numpy(), self.neighbours)
        else:
            self.add_all_products(total, own, others)

    def add_all_products(self, total: Tensor, own: Tensor, others: Tensor) -> None:
        near, present = self._on_device
        for some in slabs(len(own), near.shape[1] * own.shape[1], own.device):
            total[some] += (others[near[some]] @ own[some, :, None])[..., 0] * present[some]

    def weighted(self, weights: Tensor) -> "Blend":
        """With (m, l) weights."""
        near, present = self._on_device
        entries, sources, starts = self._transposed
        return Blend(near, weights * present, sources, starts, weights.flatten()[entries])

    @cached_property
    def _on_device(self) -> tuple[Tensor, Tensor]:
        near = torch.from_numpy(self.neighbours).to(self.order.device)
        return near.clamp(min=0), near >= 0

    @cached_property
    def _transposed(self) -> tuple[Tensor, ...]:
        """For each vertex in turn: the entries of `neighbours` that name it, their rows, and where those start."""
        present = self.neighbours >= 0
        starts, entries = np.append(0, present.sum(axis=1).cumsum()), np.flatnonzero(present)
        matrix = sparse.csr_array((entries, self.neighbours[present], starts), (len(present), len(present))).tocsc()
        arrays = matrix.data, matrix.indices, matrix.indptr[:-1]
        return tuple(torch.from_numpy(own.astype(np.int32)).to(self.order.device) for own in arrays)


@dataclass(frozen=True, eq=False)
class Blend:
    """A sparse (m, m) matrix with an entry for each neighbour of each vertex."""

    neighbours: Tensor
    weights: Tensor
    sources: Tensor
    starts: Tensor
    transposed_weights: Tensor

    def times(self, slab: Tensor) -> Tensor:
        return functional.embedding_bag(self.neighbours, slab, mode="sum", per_sample_weights=self.weights)

    def transposed_times(self, slab: Tensor) -> Tensor:
        weights = self.transposed_weights
        return functional.embedding_bag(self.sources, slab, self.starts, mode="sum", per_sample_weights=weights)


@compiled
def _around(wanted: Mask, neighbours: Indices) -> tuple[Indices, int]:
    first = np.flatnonzero(wanted)
    if len(first) == len(wanted):
        return first, len(first)
    named = np.zeros(len(wanted) + 1, dtype=np.bool_)  # the last takes the padding
    for row in first:
        for neighbour in neighbours[row]:
            named[neighbour] = True
    return np.concatenate((first, np.flatnonzero(named[:-1] & ~wanted))), len(first)


@compiled
def _add_products(total: Floats, own: Floats, others: Floats, rows: Indices, neighbours: Indices) -> None:
    place, width = np.zeros(len(neighbours) + 1, dtype=np.uint32), neighbours.shape[1]
    for at in range(len(rows)):
        place[rows[at]] = at
    for at in range(len(own)):
        row, found = rows[at], np.count_nonzero(neighbours[rows[at]] >= 0) if neighbours[rows[at], -1] < 0 else width
        for start in range(0, found, 4):  # four at a time share the loads of this row
            k1, k2, k3 = min(start + 1, found - 1), min(start + 2, found - 1), min(start + 3, found - 1)
            p0, p1 = place[neighbours[row, start]], place[neighbours[row, k1]]
            p2, p3 = place[neighbours[row, k2]], place[neighbours[row, k3]]
            s0 = s1 = s2 = s3 = own.dtype.type(0)
            for column in range(own.shape[1]):
                value = own[at, column]
                s0 += value * others[p0, column]
                s1 += value * others[p1, column]
                s2 += value * others[p2, column]
                s3 += value * others[p3, column]
            sums = total[row, start] + s0, total[row, k1] + s1, total[row, k2] + s2, total[row, k3] + s3
            total[row, start], total[row, k1], total[row, k2], total[row, k3] = sums
