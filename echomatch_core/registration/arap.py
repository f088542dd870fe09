"""As-rigid-as-possible deformation (Sorkine and Alexa, 2007), pulled toward goals."""

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import SuperLU, splu

from echomatch_core.arrays import Floats, Indices
from echomatch_core.geometry.axes import nearest_rotations


def factorised(matrix: sparse.sparray) -> SuperLU:
    """Of a symmetric, positive definite matrix."""
    return splu(matrix.tocsc(), permc_spec="MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True})


def differences(pairs: Indices, count: int) -> sparse.csr_array:
    """(e, count) from values at the vertices to their differences along the (e, 2) edges."""
    rows, signs = np.repeat(np.arange(len(pairs)), 2), np.tile([-1.0, 1.0], len(pairs))
    return sparse.csr_array((signs, (rows, pairs.ravel())), shape=(len(pairs), count))


class Arap:
    def __init__(self, rest: Floats, pairs: Indices) -> None:
        self._along = differences(pairs, len(rest))
        self._ends, self._rest = abs(self._along), self._along @ rest
        self._stiffness = self._along.T @ self._along

    def fitted(self, points: Floats, goals: Floats, weights: Floats, rounds: int) -> Floats:
        """(m, 3) from `points` on: the edges keep their shapes, and each vertex nears its goal as its weight says."""
        factor = factorised(self._stiffness + sparse.diags_array(weights + 1e-7))
        for _ in range(rounds):
            turns = (self._ends @ self._rotations(points).reshape(-1, 9)).reshape(-1, 3, 3) / 2
            wanted = np.einsum("eij,ej->ei", turns, self._rest)
            points = factor.solve(self._along.T @ wanted + weights[:, None] * goals + 1e-7 * points)
        return points

    def _rotations(self, points: Floats) -> Floats:
        """(m, 3, 3) that best carry each vertex's edges, and its neighbours', from rest to where they are."""
        products = np.einsum("ei,ej->eij", self._along @ points, self._rest).reshape(-1, 9)
        around = self._ends.T @ (self._ends @ (self._ends.T @ products))
        return nearest_rotations(around.reshape(-1, 3, 3))
