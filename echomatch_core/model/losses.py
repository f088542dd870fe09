"""The paper's overlap and contrastive losses. That of the functional map is a plain sum of squares."""

import math

import torch
from torch import Tensor
from torch.nn import functional

from echomatch_core.model.soft_maps import SoftMap

CONTRAST_TEMPERATURE = 0.07


def overlap_loss(logits: Tensor, overlap: Tensor) -> Tensor:
    """Cross-entropy on one shape, with the inside and the outside of the true overlap weighing the same."""
    share = overlap.float().mean()
    weights = torch.where((share > 0) & (share < 1), torch.where(overlap, 1 - share, share), 1)
    return functional.binary_cross_entropy_with_logits(logits, overlap.float(), weights)


def contrastive_loss(x: Tensor, y: Tensor, on_y: Tensor, on_x: Tensor) -> Tensor:
    """Of unit features: each true pair (on_y[i], on_x[i]) should find each other, and each vertex itself."""

    def finding(queries: Tensor, among: Tensor, answers: Tensor) -> Tensor:
        found = SoftMap.of(queries, among, CONTRAST_TEMPERATURE)
        return (found.log_sum - (found.scaled * answers).sum(dim=1)).mean() * math.log(2)

    loss = finding(x, x, x) + finding(y, y, y)
    if len(on_y):
        loss = loss + finding(y[on_y], x, x[on_x]) + finding(x[on_x], y, y[on_y])
    return 0.1 * loss
