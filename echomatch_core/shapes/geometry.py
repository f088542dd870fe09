"""Plain measurements of a triangle mesh."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from echomatch_core.arrays import Floats, Indices, Mask
from echomatch_core.shapes.shape import Shape


def unit(vectors: Floats) -> Floats:
    """Rows scaled to length 1; a zero row stays zero."""
    lengths = np.linalg.norm(vectors, axis=-1, keepdims=True)
    return vectors / np.where(lengths > 0, lengths, 1)


def area_vectors(shape: Shape) -> Floats:
    """(f, 3) face normals, each as long as its face's area."""
    a, b, c = shape.vertices[shape.faces.T]
    return np.cross(b - a, c - a) / 2


def face_areas(shape: Shape) -> Floats:
    return np.linalg.norm(area_vectors(shape), axis=1)


def surface_area(shape: Shape) -> float:
    return float(face_areas(shape).sum())


def sum_at_vertices(shape: Shape, on_faces: Floats) -> Floats:
    """Add each face's value, (f,) or (f, c), to its three corners."""
    owners = np.repeat(np.arange(len(shape.faces)), 3)
    size = (len(shape), len(shape.faces))
    return sparse.coo_matrix((np.ones(owners.size), (shape.faces.ravel(), owners)), shape=size) @ on_faces


def vertex_areas(shape: Shape) -> Floats:
    return sum_at_vertices(shape, face_areas(shape)) / 3


def centroid(shape: Shape) -> Floats:
    """The centre of the surface, by area."""
    return np.average(shape.vertices, axis=0, weights=vertex_areas(shape))


def vertex_normals(shape: Shape) -> Floats:
    """(m, 3) the normalised sum of the adjoining faces' unit normals, not weighted by area."""
    return unit(sum_at_vertices(shape, unit(area_vectors(shape))))


def half_edges(faces: Indices) -> Indices:
    """(3f, 2) the directed edges; rows 3i to 3i + 2 are those of face i."""
    return faces[:, [0, 1, 1, 2, 2, 0]].reshape(-1, 2)


def edge_keys(pairs: Indices) -> Indices:
    """One integer for each pair of vertices, the same in both directions."""
    return (pairs.min(axis=1).astype(np.int64) << 32) | pairs.max(axis=1)


def edges_with_counts(faces: Indices) -> tuple[Indices, Indices]:
    """(e, 2) each edge once, and (e,) the number of faces that it has."""
    keys, counts = np.unique(edge_keys(half_edges(faces)), return_counts=True)
    pairs = np.stack([keys >> 32, keys & 0xFFFFFFFF], axis=1)
    proper = pairs[:, 0] != pairs[:, 1]
    return pairs[proper], counts[proper]


def edges(faces: Indices) -> Indices:
    return edges_with_counts(faces)[0]


def border_vertices(shape: Shape) -> Mask:
    pairs, counts = edges_with_counts(shape.faces)
    return np.isin(np.arange(len(shape)), pairs[counts == 1])


def groups(count: int, links: Indices) -> Indices:
    """(count,) a label for each item, equal where the (k, 2) links connect two items."""
    graph = sparse.coo_matrix((np.ones(len(links), dtype=bool), tuple(links.T)), shape=(count, count))
    return connected_components(graph, directed=False)[1]


def submesh(shape: Shape, faces: Indices) -> tuple[Shape, Indices]:
    """The mesh of these (k, 3) faces alone, and each of its vertices' index in `shape`."""
    used, renumbered = np.unique(faces, return_inverse=True)
    return Shape(shape.vertices[used], renumbered.reshape(-1, 3), name=shape.name), used


def neighbour_means(count: int, pairs: Indices) -> sparse.csr_array:
    """(count, count) averages each row with those that the (e, 2) pairs link it to."""
    links = sparse.csr_array((np.ones(len(pairs)), tuple(pairs.T)), shape=(count, count))
    links = links + links.T + sparse.eye_array(count)
    return (sparse.diags_array(1 / links.sum(axis=1)) @ links).tocsr()


def smoothed(values: Floats, pairs: Indices, rounds: int) -> Floats:
    means = neighbour_means(len(values), pairs)
    for _ in range(rounds):
        values = means @ values
    return values
