"""The optimisers of a stage."""

from collections import defaultdict
from typing import Any

import torch
from torch import Tensor, nn

from echomatch_core.model.devices import quick_precision
from echomatch_core.training.preset import Stage


def make_optimisers(module: nn.Module, stage: Stage) -> list[torch.optim.Optimizer]:
    """With "muon", the blocks' matrices go to Muon and all else to Adam."""
    named = dict(module.named_parameters())
    matrices = {
        name for name, weight in named.items() if stage.optimiser == "muon" and "blocks" in name and weight.ndim == 2
    }
    rest = [weight for name, weight in named.items() if name not in matrices]
    decay = 0 if matrices else stage.weight_decay
    optimisers: list[torch.optim.Optimizer] = [torch.optim.AdamW(rest, stage.rate, (0.9, 0.99), weight_decay=decay)]
    if matrices:
        optimisers.append(Muon([named[name] for name in sorted(matrices)], stage.rate, stage.weight_decay))
    return optimisers


class Muon(torch.optim.Optimizer):
    """Orthogonalised Nesterov momentum, scaled to suit Adam's rates.

    `torch.optim.Muon` always works in bfloat16, which is twenty times slower on a CPU that lacks it.
    """

    def __init__(self, matrices: list[nn.Parameter], rate: float, weight_decay: float) -> None:
        super().__init__(matrices, {"lr": rate, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        (group,) = self.param_groups
        alike = defaultdict(list)
        for weight in group["params"]:
            if weight.grad is not None:
                momentum = self.state[weight].setdefault("momentum", torch.zeros_like(weight))
                alike[weight.shape].append((weight, weight.grad.lerp(momentum.lerp_(weight.grad, 0.05), 0.95)))
        for shape, pairs in alike.items():
            weights, directions = zip(*pairs, strict=True)
            for weight, direction in zip(weights, orthogonalised(torch.stack(directions)), strict=True):
                weight.mul_(1 - group["lr"] * group["weight_decay"])
                weight.sub_(direction, alpha=group["lr"] * 0.2 * max(shape) ** 0.5)


def orthogonalised(matrices: Tensor) -> Tensor:
    """Of (b, r, c): five Newton-Schulz steps, which bring the singular values near 1."""
    if matrices.shape[1] > matrices.shape[2]:  # the same result, by smaller products
        return orthogonalised(matrices.mT).mT
    x = matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-12)
    with quick_precision(matrices.device):
        for _ in range(5):
            gram = x @ x.mT
            x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445)
    return x.to(matrices.dtype)
