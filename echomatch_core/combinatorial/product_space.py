"""The product space of two meshes' triangles (Windheuser, Schlickewei, Schmidt and Cremers, 2011)."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from echomatch_core.arrays import Floats, Indices, Mask
from echomatch_core.geometry.mesh import half_edges


@dataclass(frozen=True, eq=False)
class Complex:
    """Oriented triangles on so many vertices. They need not be a manifold."""

    faces: Indices  # (f, 3)
    count: int

    @cached_property
    def _edges(self) -> tuple[Indices, Indices]:
        """(e, 2) ascending, and how often more the faces run along each than against it."""
        directed = half_edges(self.faces)
        ends, edge = np.unique(np.sort(directed, axis=1), axis=0, return_inverse=True)
        return ends, np.bincount(edge.ravel(), np.sign(directed[:, 1] - directed[:, 0])).astype(np.int64)

    @cached_property
    def border(self) -> Indices:
        """(b, 2) directed as the faces run."""
        ends, excess = self._edges
        return np.repeat(np.where(excess[:, None] > 0, ends, ends[:, ::-1]), np.abs(excess), axis=0)

    def closed(self) -> "Complex":
        """With a fan on each hole. Their faces come last, and so does the middle that they share.

        That joins a shape's pieces. Apart, just one of them could cover any piece of the other shape.
        """
        fans = np.column_stack([self.border[:, ::-1], np.full(len(self.border), self.count)])
        return Complex(np.concatenate([self.faces, fans]), self.count + bool(len(fans)))

    def on_border(self, tails: Indices, heads: Indices) -> Mask:
        """Of edges, or where the two are one, of vertices."""
        table = np.zeros((self.count, self.count), dtype=bool)
        for first, second in ((0, 1), (1, 0), (0, 0), (1, 1)):
            table[self.border[:, first], self.border[:, second]] = True
        return table[tails, heads]

    @cached_property
    def images(self) -> tuple[Indices, Indices]:
        """(k, 3) all that a triangle's corners can go to, in each rotation; and each one's face, or -1."""
        ends, used = self._edges[0], np.unique(self.faces)
        flat = np.concatenate([ends[:, [0, 0, 1]], ends[:, [1, 1, 0]]])
        turned = [np.roll(own, by, axis=1) for own in (self.faces, flat) for by in range(3)]
        corners = np.concatenate([*turned, np.tile(used[:, None], 3)])
        return corners, np.concatenate([np.tile(np.arange(len(self.faces)), 3), np.full(3 * len(flat) + len(used), -1)])


@dataclass(frozen=True, eq=False)
class Product:
    """Each variable matches three corners of A with three of B. At least one of the two is a triangle."""

    meshes: tuple[Complex, Complex]
    corners: Indices  # (2, v, 3)
    faces: Indices  # (2, v) -1 where that side is an edge or a vertex

    @classmethod
    def of(cls, a: Complex, b: Complex, allowed: Mask) -> "Product":
        """Those all of whose pairs of corners are in the (m, n) mask."""

        def from_faces(own: Complex, other: Complex, table: Mask, skipped: int) -> tuple[Indices, Indices]:
            corners, faces = (array[skipped:] for array in other.images)
            fits = [table[:, corners[:, k]][own.faces[:, k]] for k in range(3)]
            face, image = np.nonzero(fits[0] & fits[1] & fits[2])
            return np.stack([own.faces[face], corners[image]]), np.stack([face, faces[image]])

        of_a, of_b = from_faces(a, b, allowed, 0), from_faces(b, a, allowed.T, 3 * len(a.faces))
        corners, faces = (np.concatenate([own, other[::-1]], axis=1) for own, other in zip(of_a, of_b, strict=True))
        return cls((a, b), corners, faces)

    def __len__(self) -> int:
        return self.faces.shape[1]

    def part(self, kept: Mask | Indices) -> "Product":
        return Product(self.meshes, self.corners[:, kept], self.faces[:, kept])

    def among(self, some: Mask) -> Mask:
        """(v,) those that use only the pairs of vertices that some do, or the last vertex of a mesh."""
        pairs = np.zeros([mesh.count for mesh in self.meshes], dtype=bool)
        pairs[tuple(self.corners[:, some])] = pairs[-1] = pairs[:, -1] = True
        return pairs[tuple(self.corners)].all(axis=1)

    def consistency(self) -> sparse.csr_array:
        """A row for each product edge that lies on neither border: the oriented sum of the variables at it."""
        tails, heads = self.corners, np.roll(self.corners, -1, axis=2)
        width = self.meshes[1].count
        start, end = (own[0] * width + own[1] for own in (tails, heads))
        inner = ~(self.meshes[0].on_border(tails[0], heads[0]) | self.meshes[1].on_border(tails[1], heads[1]))
        keys = np.minimum(start, end) * self.meshes[0].count * width + np.maximum(start, end)
        edges, edge = np.unique(keys[inner], return_inverse=True)
        signs = np.sign(end - start)[inner].astype(float)
        return sparse.csr_array((signs, (edge, np.nonzero(inner)[0])), (len(edges), len(self)))

    def coverage(self) -> sparse.csr_array:
        """A row for each face of A and then of B: the variables that match it."""
        side, variable = np.nonzero(self.faces >= 0)
        counts = [len(mesh.faces) for mesh in self.meshes]
        rows = self.faces[side, variable] + side * counts[0]
        return sparse.csr_array((np.ones(len(rows)), (rows, variable)), (sum(counts), len(self)))

    def per_face(self, values: tuple[Floats, Floats]) -> Floats:
        """(v,) the sum over each variable's faces."""
        return self.coverage().T @ np.concatenate(values)

    def pruned(self) -> "Product":
        """Without the variables that have an edge at which nothing could cancel them."""
        matrix, kept = self.consistency(), np.ones(len(self))
        along, against = matrix.maximum(0), (-matrix).maximum(0)
        while (lost := kept * (along.T @ (against @ kept == 0) + against.T @ (along @ kept == 0)) > 0).any():
            kept[lost] = 0
        return self.part(kept > 0)
