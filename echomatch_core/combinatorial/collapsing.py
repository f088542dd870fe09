"""Ever coarser meshes of one topology. A quadric simplifier tears thin limbs, and no surface then matches them."""

import heapq
import math
from collections.abc import Iterator, Sequence

import numpy as np

from echomatch_core.arrays import Indices
from echomatch_core.geometry.mesh import border_vertices, edges, vertex_areas
from echomatch_core.shapes.shape import Shape


def collapsed(mesh: Shape, counts: Sequence[int]) -> Iterator[tuple[Shape, Indices]]:
    """For each descending count of faces, a mesh as near to it as the topology allows, and (w,) where vertices went.

    The shortest edge is collapsed first.
    """
    points, weights = [tuple(point) for point in mesh.vertices.tolist()], (vertex_areas(mesh) + 1e-30).tolist()
    faces, on_border = dict(enumerate(mesh.faces.tolist())), border_vertices(mesh).tolist()
    around: list[set[int]] = [set() for _ in points]
    for face, corners in faces.items():
        for corner in corners:
            around[corner].add(face)
    parent = np.arange(len(mesh))

    def ring(vertex: int) -> set[int]:
        return {corner for face in around[vertex] for corner in faces[face]} - {vertex}

    def keeps_topology(a: int, b: int, shared: set[int]) -> bool:
        """The link condition, with all borders joined to one vertex beyond."""
        opposite = {corner for face in shared for corner in faces[face]} - {a, b}
        is_last = len(ring(a) | ring(b)) <= 2 + len(shared)  # of a tetrahedron, or of a triangle
        pinches = on_border[a] and on_border[b] and len(shared) != 1
        return ring(a) & ring(b) == opposite and not (is_last or pinches)

    heap = [(math.dist(points[a], points[b]), a, b) for a, b in edges(mesh.faces).tolist()]
    heapq.heapify(heap)
    for count in counts:
        while heap and len(faces) > count:
            length, a, b = heapq.heappop(heap)
            shared = around[a] & around[b]
            if not shared or length != math.dist(points[a], points[b]) or not keeps_topology(a, b, shared):
                continue
            share = weights[b] / (weights[a] + weights[b]) if on_border[a] == on_border[b] else float(on_border[b])
            points[a] = tuple(x + share * (y - x) for x, y in zip(points[a], points[b], strict=True))
            weights[a], on_border[a], parent[b] = weights[a] + weights[b], on_border[a] or on_border[b], a
            for face in shared:
                for corner in faces.pop(face):
                    around[corner].discard(face)
            for face in around[b]:
                faces[face][faces[face].index(b)] = a
            around[a], around[b] = around[a] | around[b], set()
            for other in ring(a):
                heapq.heappush(heap, (math.dist(points[a], points[other]), a, other))
        while (parent != parent[parent]).any():
            parent = parent[parent]
        kept, cells = np.unique(parent, return_inverse=True)
        yield Shape(np.array(points)[kept], cells[np.array(list(faces.values()))], name=mesh.name), cells
