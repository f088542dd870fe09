"""Millions of points, in groups so small that one stands for the rest in a search."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from echomatch_core.arrays import Floats, Indices
from echomatch_core.shapes.clouds import area_of
from echomatch_core.shapes.shape import Shape, per_shape

_MOST_SINGLE = 400_000  # points of a cloud, up to which each is a grain of its own
_CELLS = 200_000  # on its surface


@dataclass(frozen=True, eq=False)
class Grains:
    firsts: Indices  # (g,) the vertex that stands for each grain
    of_vertex: Indices  # (m,) each vertex's grain
    side: float  # of a grain; 0 if each vertex is one

    def each(self, search: Callable[[Floats], np.ndarray], points: Floats) -> np.ndarray:
        """(m, ...) what a search gives for the (m, 3) points, of which it is asked only for each grain's."""
        return search(points[self.firsts])[self.of_vertex]


@per_shape
def grains(shape: Shape) -> Grains:
    """The cells of a grid, in its order: neighbours then follow one another, which makes a tree's search quicker."""
    if not shape.is_cloud or len(shape) <= _MOST_SINGLE:
        return Grains(np.arange(len(shape)), np.arange(len(shape)), 0.0)
    side = float(np.sqrt(area_of(shape) / _CELLS))
    keys = (~shape.used).astype(np.int64)
    for along in shape.vertices.T:
        cells = np.floor((along - np.median(along[::997])) / side).clip(-(1 << 19), (1 << 19) - 1)
        keys = (keys << 20) + cells.astype(np.int64) + (1 << 19)
    _, firsts, of_vertex = np.unique(keys, return_index=True, return_inverse=True)
    return Grains(firsts, of_vertex, side)
