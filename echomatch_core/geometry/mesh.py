"""Plain measurements of a triangle mesh."""

from collections.abc import Callable
from typing import Protocol

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from echomatch_core.arrays import Floats, Indices, Mask, blocks
from echomatch_core.geometry.sorting import equal_neighbours


class Mesh(Protocol):
    """The arrays of a triangle mesh or a point cloud."""

    @property
    def vertices(self) -> Floats: ...

    @property
    def rows(self) -> Floats: ...

    @property
    def faces(self) -> Indices: ...

    @property
    def used(self) -> Mask: ...

    @property
    def is_cloud(self) -> bool: ...

    @property
    def name(self) -> str: ...

    def __len__(self) -> int: ...


def lengths(vectors: Floats) -> Floats:
    """Of the rows; several times as fast as `np.linalg.norm`."""
    return np.sqrt(np.einsum("...i,...i->...", vectors, vectors))


def unit(vectors: Floats) -> Floats:
    """Rows scaled to length 1; a zero row stays zero."""
    sizes = lengths(vectors)[..., None]
    return vectors / np.where(sizes > 0, sizes, 1)


def of_corners(measure: Callable[[Floats, Floats, Floats], Floats], points: Floats, faces: Indices) -> Floats:
    """(f, ...) what is measured of the (k, 3) first, second and third corners, which are its own to change."""
    parts = blocks(len(faces))
    found = (measure(*points.take(faces[some].T, axis=0)) for some in parts)
    result = np.empty((len(faces), *(first := next(found)).shape[1:]), first.dtype)
    result[parts[0]] = first
    for some, part in zip(parts[1:], found, strict=True):
        result[some] = part
    return result


def area_vector(a: Floats, b: Floats, c: Floats) -> Floats:
    (ux, uy, uz), (vx, vy, vz) = (b - a).T, (c - a).T
    return np.stack([uy * vz - uz * vy, uz * vx - ux * vz, ux * vy - uy * vx], axis=1) / 2


def area_vectors(shape: Mesh) -> Floats:
    """(f, 3) face normals, each as long as its face's area."""
    return of_corners(area_vector, shape.vertices, shape.faces)


def face_areas(shape: Mesh) -> Floats:
    return of_corners(lambda *corners: lengths(area_vector(*corners)), shape.vertices, shape.faces)


def side_lengths(points: Floats, faces: Indices) -> Floats:
    """(f, 3) from each corner to the next."""
    return of_corners(lambda a, b, c: np.stack([lengths(b - a), lengths(c - b), lengths(a - c)], axis=1), points, faces)


def spans(points: Floats, pairs: Indices) -> Floats:
    """(e,) the lengths of the (e, 2) edges."""
    return np.concatenate([lengths(np.subtract(*points.take(pairs[some].T, axis=0))) for some in blocks(len(pairs))])


def touching(faces: Indices, marked: Mask) -> Mask:
    """(f,) the faces that have one of the (m,) marked vertices."""
    first, second, third = marked[faces].T
    return first | second | third


def marks(count: int, chosen: Indices) -> Mask:
    """(count,) true for the items that are named in an array of any shape."""
    marked = np.zeros(count, dtype=bool)
    marked[chosen] = True
    return marked


def surface_area(shape: Mesh) -> float:
    return float(face_areas(shape).sum())


def sum_at_vertices(shape: Mesh, on_faces: Floats) -> Floats:
    """Add each face's value, (f,) or (f, c), to its three corners."""
    corners, size = shape.faces.ravel(), (len(shape), len(shape.faces))
    return sparse.csc_matrix((np.ones(len(corners)), corners, np.arange(0, len(corners) + 1, 3)), size) @ on_faces


def vertex_areas(shape: Mesh) -> Floats:
    return sum_at_vertices(shape, face_areas(shape)) / 3


def centroid(shape: Mesh) -> Floats:
    """The centre of the surface, by area."""
    return np.average(shape.vertices, axis=0, weights=vertex_areas(shape))


def vertex_normals(shape: Mesh) -> Floats:
    """(m, 3) the normalised sum of the adjoining faces' unit normals, not weighted by area."""
    return unit(sum_at_vertices(shape, unit(area_vectors(shape))))


def half_edges(faces: Indices) -> Indices:
    """(3f, 2) the directed edges; rows 3i to 3i + 2 are those of face i."""
    return faces[:, [0, 1, 1, 2, 2, 0]].reshape(-1, 2)


def edge_keys(pairs: Indices) -> Indices:
    """One integer for each pair of vertices, the same in both directions."""
    return (np.minimum(*pairs.T).astype(np.int64) << 32) | np.maximum(*pairs.T)


def edge_twins(tails: Indices, heads: Indices) -> tuple[Indices, Indices]:
    """Pairs of positions that chain together the edges between the same two vertices, whichever way they run."""
    keys = np.minimum(tails, heads).astype(np.int64)
    keys *= int(max(tails.max(initial=0), heads.max(initial=0))) + 1
    keys += np.maximum(tails, heads)
    return equal_neighbours(keys)


def tails_and_heads(faces: Indices) -> tuple[Indices, Indices]:
    """(3f,) the two columns of `half_edges`, in half the memory."""
    small = faces.astype(np.int32)
    return small.ravel(), np.roll(small, -1, axis=1).ravel()


def edges_with_counts(faces: Indices) -> tuple[Indices, Indices]:
    """(e, 2) each edge once, and (e,) the number of faces that it has."""
    keys, counts = np.unique(edge_keys(half_edges(faces)), return_counts=True)
    pairs = np.stack([keys >> 32, keys & 0xFFFFFFFF], axis=1)
    proper = pairs[:, 0] != pairs[:, 1]
    return pairs[proper], counts[proper]


def edges(faces: Indices) -> Indices:
    return edges_with_counts(faces)[0]


def nearest_pairs(points: Floats, count: int) -> Indices:
    """(e, 2) each point with its so many nearest, each pair once."""
    near = KDTree(points).query(points, list(range(1, min(count + 1, len(points)) + 1)), workers=-1)[1]
    own = np.broadcast_to(np.arange(len(points))[:, None], near.shape)
    keys = np.unique(edge_keys(np.stack([own[own != near], near[own != near]], axis=1)))
    return np.stack([keys >> 32, keys & 0xFFFFFFFF], axis=1)


def even_sample(points: Floats, count: int) -> Indices:
    """(count,) ascending: each was the farthest from those before it, from the outermost point on."""
    tree, gaps = KDTree(points), np.full(len(points), np.inf)
    chosen = [int(lengths(points - points.mean(axis=0)).argmax())]
    while len(chosen) < min(count, len(points)):
        close = tree.query_ball_point(points[chosen[-1]], max(gaps[chosen[-1]], 0))
        gaps[close] = np.minimum(gaps[close], lengths(points[close] - points[chosen[-1]]))
        gaps[chosen[-1]] = -1
        chosen.append(int(gaps.argmax()))
    return np.sort(chosen)


def links(shape: Mesh) -> Indices:
    """(e, 2) a mesh's edges; in a cloud, from each point to the eight nearest places, and from a copy to the first."""
    if not shape.is_cloud:
        return edges(shape.faces)
    used = np.flatnonzero(shape.used)
    _, firsts, place = np.unique(shape.vertices[used], axis=0, return_index=True, return_inverse=True)
    copies = np.stack([used[firsts][place.ravel()], used], axis=1)
    near = used[firsts][nearest_pairs(shape.vertices[used[firsts]], 8)]
    return np.concatenate([near, copies[copies[:, 0] != copies[:, 1]]])


def border_vertices(shape: Mesh) -> Mask:
    pairs, counts = edges_with_counts(shape.faces)
    return marks(len(shape), pairs[counts == 1])


def groups(count: int, pairs: Indices) -> Indices:
    """(count,) a label for each item, equal where the (k, 2) pairs connect two items."""
    graph = sparse.coo_matrix((np.ones(len(pairs), dtype=bool), tuple(pairs.T)), shape=(count, count))
    return connected_components(graph, directed=False)[1]


def pieces(count: int, faces: Indices) -> Indices:
    """(count,) a label for each vertex, equal where the faces connect two."""
    return groups(count, faces.astype(np.int32)[:, [0, 1, 0, 2]].reshape(-1, 2))


def neighbour_means(count: int, pairs: Indices) -> sparse.csr_array:
    """(count, count) averages each row with those that the (e, 2) pairs link it to."""
    linked = sparse.csr_array((np.ones(len(pairs)), tuple(pairs.T)), shape=(count, count))
    linked = linked + linked.T + sparse.eye_array(count)
    return (sparse.diags_array(1 / linked.sum(axis=1)) @ linked).tocsr()


def smoothed(values: Floats, pairs: Indices, rounds: int) -> Floats:
    means = neighbour_means(len(values), pairs)
    for _ in range(rounds):
        values = means @ values
    return values
