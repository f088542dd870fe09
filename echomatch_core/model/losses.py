"""The paper's overlap and contrastive losses. That of the functional map is a plain sum of squares."""

import torch
from torch import Tensor
from torch.nn import functional

_CONTRAST_TEMPERATURE = 0.07


def overlap_loss(logits: Tensor, overlap: Tensor) -> Tensor:
    """Cross-entropy on one shape, with the inside and the outside of the true overlap weighing the same."""
    share = overlap.float().mean()
    weights = torch.where(overlap, 1 - share, share) if 0 < share < 1 else None
    return functional.binary_cross_entropy_with_logits(logits, overlap.float(), weights)


def contrastive_loss(features_x: Tensor, features_y: Tensor, on_y: Tensor, on_x: Tensor) -> Tensor:
    """Each true pair (on_y[i], on_x[i]) should find each other, and each vertex itself."""
    x, y = functional.normalize(features_x, dim=1), functional.normalize(features_y, dim=1)

    def finding(queries: Tensor, among: Tensor, answers: Tensor) -> Tensor:
        return functional.cross_entropy((queries / _CONTRAST_TEMPERATURE) @ among.T, answers)

    loss = sum(finding(own, own, torch.arange(len(own), device=own.device)) for own in (x, y))
    if len(on_y):
        loss = loss + finding(y[on_y], x, on_x) + finding(x[on_x], y, on_y)
    return 0.1 * torch.as_tensor(loss)
