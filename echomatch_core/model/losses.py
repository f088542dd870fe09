"""The overlap loss and the contrastive loss. That of the functional map is a plain sum of squares."""

import math

import torch
from torch import Tensor
from torch.nn import functional

from echomatch_core.model.products import product
from echomatch_core.model.soft_maps import SoftMap

CONTRAST_TEMPERATURE = 0.07
_SPREAD = 0.025  # of soft labels


def overlap_loss(logits: Tensor, overlap: Tensor) -> Tensor:
    """Cross-entropy on one shape, with the inside and the outside of the true overlap weighing the same."""
    share = overlap.float().mean()
    weights = torch.where((share > 0) & (share < 1), torch.where(overlap, 1 - share, share), 1)
    return functional.binary_cross_entropy_with_logits(logits, overlap.float(), weights)


def contrastive_loss(
    queries: Tensor, keys: Tensor, answers: Tensor, temperature: float, weights: Tensor | None = None
) -> Tensor:
    """The mean cross-entropy of (q, c) unit features finding their answers among (k, c) others.

    Args:
        answers: (q,) indices, and then no (q, k) array is ever whole; or (q, k) soft labels, with any leading axes.
        weights: (q,) of each query.
    """
    if answers.is_floating_point():
        each = -(answers * product(queries, keys / temperature).log_softmax(dim=-1)).sum(dim=-1)
    else:
        found = SoftMap.of(queries, keys, temperature)
        each = (found.log_sum - (found.scaled * keys[answers]).sum(dim=1)) * math.log(2)
    return each.mean() if weights is None else (each * weights).sum() / weights.sum().clamp(min=1)


def soft_labels(squared_distances: Tensor) -> Tensor:
    """(..., k) that fall off with the distance from the true match, on a body of about unit area."""
    return torch.softmax((squared_distances / (-2 * _SPREAD**2)).clamp(min=-60), dim=-1)


def pair_contrast(x: Tensor, y: Tensor, on_y: Tensor, on_x: Tensor) -> Tensor:
    """The paper's, of unit features: each true pair (on_y[i], on_x[i]) finds each other, and each vertex itself."""
    asked = [(own, own, torch.arange(len(own), device=own.device)) for own in (x, y)]
    asked += [(y[on_y], x, on_x), (x[on_x], y, on_y)] if len(on_y) else []
    return 0.1 * torch.stack([contrastive_loss(*each, CONTRAST_TEMPERATURE) for each in asked]).sum()
