"""Each vertex's nearest vertices: where its echo counts as having come home."""

import numpy as np
from scipy.sparse.csgraph import dijkstra
from scipy.spatial import KDTree

from echomatch_core.arrays import Floats, Indices
from echomatch_core.geometry.geodesics import edge_graph
from echomatch_core.geometry.mesh import Mesh, surface_area


def euclidean_neighbours(points: Floats, count: int, rows: Indices | None = None) -> Indices:
    """(rows, count) nearest first, the vertex itself included; -1 where there are too few."""
    _, found = KDTree(points).query(points if rows is None else points[rows], count)
    found = found.reshape(-1, count)
    return np.where(found < len(points), found, -1)


def geodesic_neighbours(shape: Mesh, count: int, rows: Indices | None = None) -> Indices:
    """As `euclidean_neighbours`, along the edges, so that nothing leaks between parts that only touch."""
    graph = edge_graph(shape)
    rows = np.arange(len(shape)) if rows is None else rows
    kept = min(count, len(shape))
    result = np.full((len(rows), count), -1)
    usual_radius = np.sqrt(surface_area(shape) * kept / len(shape))
    for start in range(0, len(rows), 256):
        sources = rows[start : start + 256]
        distances = dijkstra(graph, indices=sources, limit=usual_radius)
        short = np.isfinite(distances).sum(axis=1) < kept
        distances[short] = dijkstra(graph, indices=sources[short])
        near = np.argpartition(distances, kept - 1, axis=1)[:, :kept]
        near = np.take_along_axis(near, np.take_along_axis(distances, near, 1).argsort(axis=1), 1)
        reached = np.isfinite(np.take_along_axis(distances, near, 1))
        result[start : start + 256, :kept] = np.where(reached, near, -1)
    return result


def compact_order(points: Floats, size: int) -> Indices:
    """The points' indices, so that each run of `size` is compact, as the leaves of a k-d tree are."""
    columns = np.ascontiguousarray(points.T)

    def ordered(group: Indices) -> Indices:
        if len(group) <= size:
            return group
        coordinates, cut = columns.take(group, axis=1), size * (-(-len(group) // size) // 2)
        group = group[np.argsort(coordinates[np.ptp(coordinates, axis=1).argmax()], kind="stable")]
        return np.concatenate([ordered(group[:cut]), ordered(group[cut:])])

    return ordered(np.arange(len(points)))
