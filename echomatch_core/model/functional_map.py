"""The regularised functional map from X to Y, which shapes the features in training. Leading axes are a batch."""

import torch
from torch import Tensor

from echomatch_core.model.basis import Basis

SIZE = 50


def resolvent_mask(x: Basis, y: Basis) -> Tensor:
    """(k, k), rows for Y: large where two eigenfunctions' frequencies differ."""
    of_x, of_y = x.eigenvalues[..., None, :SIZE], y.eigenvalues[..., :SIZE, None]
    largest = torch.maximum(of_x[..., -1:], of_y[..., -1:, :])
    u, v = (of_y / largest).sqrt(), (of_x / largest).sqrt()
    return (u / (u**2 + 1) - v / (v**2 + 1)) ** 2 + (1 / (u**2 + 1) - 1 / (v**2 + 1)) ** 2


def _solve(source: Tensor, target: Tensor, penalty: Tensor) -> Tensor:
    """The C that minimises |C source - target|^2 + sum(penalty * C^2), one system a row."""
    systems = (source @ source.mT)[..., None, :, :] + torch.diag_embed(penalty)
    return torch.linalg.solve_ex(systems, (target @ source.mT)[..., None]).result[..., 0]


def functional_map(features_x: Tensor, features_y: Tensor, x: Basis, y: Basis) -> Tensor:
    """(k, k), rows for Y, from features that are not normalised. To prune a shape, zero its rows."""
    on_x, on_y = x.project[..., :SIZE, :] @ features_x, y.project[..., :SIZE, :] @ features_y
    return _solve(on_x, on_y, 100 * resolvent_mask(x, y))


def true_functional_map(on_y: Tensor, on_x: Tensor, x: Basis, y: Basis) -> Tensor:
    """(k, k), rows for Y, from the true pairs (on_y[i], on_x[i])."""
    basis_y = y.values[:, :SIZE]
    pulled = torch.zeros_like(basis_y)
    pulled[on_y] = x.values[on_x, :SIZE]
    return _solve(basis_y.T, pulled.T, 1e6 * resolvent_mask(x, y).T).T
