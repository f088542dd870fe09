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


class Membrane:
    """Spreads values over a mesh: near those that are given, as their weights say, and otherwise smooth."""

    def __init__(self, pairs: Indices, weights: Floats) -> None:
        along = differences(pairs, len(weights))
        self._weights, self._factor = weights[:, None], factorised(along.T @ along + sparse.diags_array(weights))

    def through(self, values: Floats) -> Floats:
        """(m, c) from (m, c)."""
        return self._factor.solve(self._weights * values)


class Arap:
    def __init__(self, rest: Floats, pairs: Indices) -> None:
        self._along = differences(pairs, len(rest))
        self._ends, self._rest = abs(self._along), self._along @ rest
        self._stiffness = self._along.T @ self._along

    def fitted(
        self, points: Floats, goals: Floats, weights: Floats, rounds: int, guide: Membrane | None = None
    ) -> Floats:
        """(m, 3) from `points` on: the edges keep their shapes, and each vertex nears its goal as its weight says.

        Args:
            guide: spreads the first rotations, for `points` that mean nothing where it has no weight.
        """
        factor = factorised(self._stiffness + sparse.diags_array(weights + 1e-7))
        for done in range(rounds):
            products = self._ends.T @ np.einsum("ei,ej->eij", self._along @ points, self._rest).reshape(-1, 9)
            around = guide.through(products) if guide and not done else self._ends.T @ (self._ends @ products)
            turns = (self._ends @ nearest_rotations(around.reshape(-1, 3, 3)).reshape(-1, 9)).reshape(-1, 3, 3) / 2
            wanted = np.einsum("eij,ej->ei", turns, self._rest)
            points = factor.solve(self._along.T @ wanted + weights[:, None] * goals + 1e-7 * points)
        return points
