"""Shortest paths along a mesh's edges, or between a cloud's neighbours. Separate pieces are infinitely far apart."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import dijkstra

from echomatch_core.arrays import Floats, Indices, Mask
from echomatch_core.geometry.mesh import Mesh, edges, groups, lengths, links
from echomatch_core.geometry.seams import seam_partners

_ENTRIES_AT_ONCE = 1 << 23


def edge_graph(shape: Mesh) -> sparse.csr_matrix:
    """(m, m) symmetric. An edge between coincident vertices is a stored zero, which is still an edge."""
    pairs = links(shape)
    if not shape.is_cloud and np.ptp(groups(len(shape), pairs)[shape.used]):  # perhaps soup, or split at its seams
        welded = np.stack([np.arange(len(shape)), seam_partners(shape)], axis=1)
        pairs = np.concatenate([pairs, welded[welded[:, 0] != welded[:, 1]]])
    tail, head = np.concatenate([pairs, pairs[:, ::-1]]).T
    spans = lengths(shape.vertices[head] - shape.vertices[tail])
    return sparse.csr_matrix((spans, (tail, head)), shape=(len(shape), len(shape)))


def distances_from(shape: Mesh, sources: Indices) -> Floats:
    """(s, m) from each source to every vertex."""
    return dijkstra(edge_graph(shape), indices=sources)


def distances_between(shape: Mesh, first: Indices, second: Indices) -> Floats:
    """(p,) from first[i] to second[i]. Each search is widened only until it has found its targets."""
    graph = edge_graph(shape)
    if len(np.unique(second)) < len(np.unique(first)):
        first, second = second, first
    result = np.where(first == second, 0.0, np.inf)
    straight = np.linalg.norm(shape.vertices[first] - shape.vertices[second], axis=1)
    extent = float(np.linalg.norm(np.ptp(shape.vertices, axis=0)))
    rows = max(1, _ENTRIES_AT_ONCE // len(shape))
    for limit in (extent / 16, extent / 4, np.inf):
        waiting = np.flatnonzero(np.isinf(result) & (straight <= limit))
        sources, row = np.unique(first[waiting], return_inverse=True)
        for start in range(0, len(sources), rows):
            found = dijkstra(graph, indices=sources[start : start + rows], limit=limit)
            here = (row >= start) & (row < start + rows)
            result[waiting[here]] = found[row[here] - start, second[waiting[here]]]
    return result


def distance_to(shape: Mesh, marked: Mask) -> Floats:
    """(m,) to the nearest of the marked vertices; infinite on a piece that has none."""
    if not marked.any():
        return np.full(len(shape), np.inf)
    return dijkstra(edge_graph(shape), indices=np.flatnonzero(marked), min_only=True)


def farthest_points(shape: Mesh, count: int) -> tuple[Indices, Floats]:
    """(count,) evenly spread vertices of a connected mesh, and (count, m) their distances to all."""
    graph = edge_graph(shape)
    nearest = dijkstra(graph, indices=0)
    chosen: list[int] = []
    rows = []
    for _ in range(count):
        chosen.append(int(nearest.argmax()))
        rows.append(dijkstra(graph, indices=chosen[-1]))
        nearest = rows[0] if len(rows) == 1 else np.minimum(nearest, rows[-1])
    return np.array(chosen), np.array(rows)


def geodesic_embedding(shape: Mesh, landmarks: int) -> Floats:
    """(m, 12) points that are near where the vertices are near along the surface, and in its units."""
    distances = farthest_points(shape, landmarks)[1].T
    distances = np.minimum(distances, 2 * distances[np.isfinite(distances)].max())
    left, strengths, _ = np.linalg.svd(distances - distances.mean(axis=0), full_matrices=False)
    points, (tail, head) = left[:, :12] * strengths[:12], edges(shape.faces).T
    true, embedded = (np.linalg.norm(x[tail] - x[head], axis=1).mean() for x in (shape.vertices, points))
    return points * (true / embedded)
