"""The spectral operators that DiffusionNet runs on, and gradients in each vertex's tangent plane."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from echomatch_core.arrays import Floats
from echomatch_core.geometry.mesh import Mesh, edges, unit, vertex_normals


@dataclass(frozen=True, eq=False)
class Operators:
    """Diffused values lie in the span of the basis, so the basis's gradients stand in for Gx and Gy."""

    mass: Floats  # (m,)
    eigenvalues: Floats  # (k,) ascending
    basis: Floats  # (m, k) orthonormal under the mass
    basis_dx: Floats  # (m, k) its gradient along each vertex's first tangent
    basis_dy: Floats  # (m, k) and along the second


def tangent_frames(shape: Mesh) -> Floats:
    """(m, 2, 3) two tangents a vertex. The second follows the winding, which tells left from right."""
    normals = vertex_normals(shape)
    normals[~normals.any(axis=1)] = (0, 0, 1)
    axis = np.where(np.abs(normals[:, :1]) < 0.9, (1.0, 0, 0), (0, 1.0, 0))
    first = unit(axis - normals * (axis * normals).sum(axis=1, keepdims=True))
    return np.stack([first, np.cross(normals, first)], axis=1)


def gradient_matrices(shape: Mesh) -> tuple[sparse.csr_matrix, sparse.csr_matrix]:
    """Two (m, m) matrices: the least-squares gradient over each vertex's edges, in its tangent frame."""
    size, pairs = len(shape), edges(shape.faces)
    tail, head = np.concatenate([pairs, pairs[:, ::-1]]).T
    x, y = np.einsum("eij,ej->ie", tangent_frames(shape)[tail], shape.vertices[head] - shape.vertices[tail])
    xx, xy, yy = (np.bincount(tail, product, size)[tail] for product in (x * x, x * y, y * y))
    xx, yy = xx + 1e-5, yy + 1e-5
    determinant = xx * yy - xy * xy

    def differences(weights: Floats) -> sparse.csr_matrix:
        matrix = sparse.csr_matrix((weights, (tail, head)), shape=(size, size))
        return matrix - sparse.diags(np.bincount(tail, weights, size))

    return differences((yy * x - xy * y) / determinant), differences((xx * y - xy * x) / determinant)
