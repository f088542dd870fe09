"""The overlap loss and the contrastive loss. That of the functional map is a plain sum of squares."""

import math
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from echomatch_core.model.products import inner, product
from echomatch_core.model.slabs import slabs
from echomatch_core.model.soft_maps import chances, in_bits

CONTRAST_TEMPERATURE = 0.07
_SPREAD = 0.025  # of soft labels
_SMALLER = 4  # times, than other slabs, since each is read five times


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
    if not answers.is_floating_point():
        shares = torch.ones_like(queries[:, 0]) if weights is None else weights
        shares, scaled = shares / shares.sum().clamp(min=1), in_bits(queries, temperature)
        return (_LogSums.apply(scaled, keys, shares) - (scaled * keys[answers] * shares[:, None]).sum()) * math.log(2)
    each = -(answers * product(queries, keys / temperature).log_softmax(dim=-1)).sum(dim=-1)
    return each.mean() if weights is None else (each * weights).sum() / weights.sum().clamp(min=1)


class _LogSums(torch.autograd.Function):
    """The weighted sum of the rows' log-sums. It is one number, so its gradient is taken while each slab is there."""

    @staticmethod
    def forward(ctx: Any, scaled: Tensor, keys: Tensor, shares: Tensor) -> Tensor:
        d_scaled, d_keys, totals = torch.empty_like(scaled), torch.zeros_like(keys), torch.empty_like(shares)
        if torch.is_autocast_enabled("cpu"):  # once, and not for each slab
            keys = keys.to(torch.get_autocast_dtype("cpu"))
        for rows in slabs(len(scaled), _SMALLER * len(keys), keys.device):
            logits = product(keys, scaled[rows])
            weights = chances(logits, peak := logits.amax(dim=0))
            sums = weights.sum(dim=0).to(shares.dtype)
            totals[rows], factors = peak + sums.log2(), (shares[rows] / sums)[:, None]
            d_scaled[rows] = inner(weights, keys) * factors
            d_keys += product(weights, (scaled[rows] * factors).T)
        ctx.save_for_backward(d_scaled, d_keys)
        return (totals * shares).sum()

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor, Tensor, None]:
        d_scaled, d_keys = ctx.saved_tensors
        return upstream * d_scaled, upstream * d_keys, None


def soft_labels(squared_distances: Tensor) -> Tensor:
    """(..., k) that fall off with the distance from the true match, on a body of about unit area."""
    return torch.softmax((squared_distances / (-2 * _SPREAD**2)).clamp(min=-60), dim=-1)


def pair_contrast(x: Tensor, y: Tensor, on_y: Tensor, on_x: Tensor) -> Tensor:
    """The paper's, of unit features: each true pair (on_y[i], on_x[i]) finds each other, and each vertex itself."""
    asked = [(own, own, torch.arange(len(own), device=own.device)) for own in (x, y)]
    asked += [(y[on_y], x, on_x), (x[on_x], y, on_y)] if len(on_y) else []
    return 0.1 * torch.stack([contrastive_loss(*each, CONTRAST_TEMPERATURE) for each in asked]).sum()
