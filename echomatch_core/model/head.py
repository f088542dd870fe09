"""The overlap head, which turns noisy echoes into a probability of overlap."""

import math

import torch
from torch import Tensor, nn

from echomatch_core.model.basis import Basis
from echomatch_core.model.config import MAX_NEIGHBOURS, ModelConfig, NetConfig
from echomatch_core.model.cues import cue_width
from echomatch_core.model.diffusion_net import DiffusionNet

_COUNTS = tuple(2**power for power in range(MAX_NEIGHBOURS.bit_length()))


def summed_counts(neighbours: int) -> list[int]:
    """The neighbourhood sizes whose sums a head of any l is shown: none is beyond l."""
    return [min(count, neighbours) for count in _COUNTS]


def sum_inputs(sums: Tensor, neighbours: int, temperature: Tensor) -> Tensor:
    """(m, 24) from the (m, 11) echo sums over `summed_counts(neighbours)`."""
    size = torch.full_like(sums[:, :1], math.log2(neighbours) / 5 - 1)
    warmth = torch.log(temperature.detach().abs() / 0.03).to(sums.dtype).expand_as(size)
    return torch.cat([2 * sums, torch.log(sums + 1e-5) / 4 + 1, size, warmth], dim=1)


class OverlapHead(DiffusionNet):
    def __init__(self, config: ModelConfig, net: NetConfig) -> None:
        any_size = config.head_input == "sums"
        echo_width = 2 * len(_COUNTS) + 2 if any_size else config.neighbours
        super().__init__(echo_width + cue_width(config.cues), 1, net)
        self.any_size = any_size
        if any_size:
            nn.init.zeros_(self.last.weight)
            nn.init.zeros_(self.last.bias)

    def echo_inputs(self, echo: Tensor, temperature: Tensor) -> Tensor:
        """What the head is shown of an (m, l) echo."""
        if not self.any_size:
            return relative(echo)
        sums = echo.cumsum(dim=1)
        picked = torch.stack([sums[:, count - 1] for count in summed_counts(echo.shape[1])], dim=1)
        return sum_inputs(picked, echo.shape[1], temperature)

    def forward(self, x: Tensor, basis: Basis) -> Tensor:
        """(m,) logits. A head of any l corrects a threshold on the echo, so it is of use untrained."""
        logits = super().forward(x, basis)[..., 0]
        return logits + 3 * (x[..., len(_COUNTS) - 1] - 0.5) if self.any_size else logits


class NoHead(nn.Module):
    """The paper's way for complete shapes: the echo itself is the probability, and takes the loss."""

    any_size = True

    def echo_inputs(self, echo: Tensor, temperature: Tensor) -> Tensor:
        return echo.sum(dim=1, keepdim=True)

    def forward(self, x: Tensor, basis: Basis) -> Tensor:
        return torch.logit(x[..., 0] * (1 - 2e-6) + 1e-6, eps=1e-7)


def relative(echo: Tensor) -> Tensor:
    """The paper's normalisation: over the largest entry, through which the gradient flows too."""
    return echo / echo.max().clamp(min=1e-30)
