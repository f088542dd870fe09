"""Millions of points, or the corners of triangle soup, in groups so small that one stands for the rest in a search."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from echomatch_core.arrays import Floats, Indices
from echomatch_core.geometry.seams import seam_partners
from echomatch_core.shapes.clouds import area_of
from echomatch_core.shapes.shape import Shape, per_shape

_MOST_SINGLE = 400_000  # vertices, up to which each is a grain of its own
_CELLS = 200_000  # on its surface


@dataclass(frozen=True, eq=False)
class Grains:
    firsts: Indices  # (g,) the vertex that stands for each grain
    of_vertex: Indices  # (m,) each vertex's grain
    side: float  # of a cloud's grain; 0 if each vertex is one, and for a mesh

    def each(self, search: Callable[[Floats], np.ndarray], points: Floats) -> np.ndarray:
        """(m, ...) what a search gives for the (m, 3) points, of which it is asked only for each grain's."""
        return self.spread(search(self.of(points)))

    def of(self, values: np.ndarray) -> np.ndarray:
        """From (m, ...) to (g, ...)."""
        return values if self._are_single else values.take(self.firsts, axis=0)

    def spread(self, values: np.ndarray) -> np.ndarray:
        """From (g, ...) to (m, ...)."""
        return values if self._are_single else values.take(self.of_vertex, axis=0)

    @property
    def _are_single(self) -> bool:
        return self.firsts is self.of_vertex


@per_shape
def welds(shape: Shape) -> Indices:
    """(m,) its `seam_partners`."""
    return seam_partners(shape).astype(np.int32)


@per_shape
def grains(shape: Shape) -> Grains:
    """A mesh's vertices that are welded into one. Or the cells of a grid, in its order, which a tree finds quicker."""
    every = np.arange(len(shape), dtype=np.int32)
    if len(shape) <= _MOST_SINGLE:
        return Grains(every, every, 0.0)
    if not shape.is_cloud:
        if (is_first := welds(shape) == every).mean() > 0.5:
            return Grains(every, every, 0.0)
        return Grains(every[is_first], (is_first.cumsum(dtype=np.int32) - 1)[welds(shape)], 0.0)
    side = float(np.sqrt(area_of(shape) / _CELLS))
    keys = (~shape.used).astype(np.int64)
    for along in shape.vertices.T:
        cells = np.floor((along - np.median(along[::997])) / side).clip(-(1 << 19), (1 << 19) - 1)
        keys = (keys << 20) + cells.astype(np.int64) + (1 << 19)
    _, firsts, of_vertex = np.unique(keys, return_index=True, return_inverse=True)
    return Grains(firsts, of_vertex, side)
