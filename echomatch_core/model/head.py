"""The overlap head, which turns noisy echoes into a probability of overlap, and what it is shown."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from echomatch_core.model.basis import Basis
from echomatch_core.model.config import MAX_NEIGHBOURS, Cue, ModelConfig
from echomatch_core.model.diffusion_net import DiffusionNet

_COUNTS = tuple(2**power for power in range(MAX_NEIGHBOURS.bit_length()))
_BORDER_REACH = (0.02, 0.08)  # in the centred frame: about one edge, and about six
_CUE_WIDTHS: dict[Cue, int] = {
    "similarity": 1,
    "arrival": 1,
    "partner_arrival": 1,
    "border": len(_BORDER_REACH),
    "partner_border": len(_BORDER_REACH),
    "spread": 1,
    "landing": 1,
}


@dataclass(frozen=True, eq=False)
class Outlook:
    """A pair as seen from one of its shapes, which has m vertices; the other has n."""

    features: Tensor  # (m, c) of unit length
    best_similarity: Tensor  # (m,)
    there: Tensor  # (m, n)
    back: Tensor  # (n, m)
    border: Tensor  # (m,) distance to this shape's border
    other_border: Tensor  # (n,)


def cue_values(cues: tuple[Cue, ...], outlook: Outlook) -> Tensor:
    """(m, c) the named cues side by side. None of them depends on the neighbourhood."""

    def nearness(distance: Tensor) -> Tensor:
        return torch.exp(-(distance[:, None] / distance.new_tensor(_BORDER_REACH)).clamp(max=20))

    def arrival(soft_map: Tensor) -> Tensor:
        return torch.log((soft_map.new_ones(len(soft_map)) @ soft_map)[:, None] + 1e-3) / 2

    def spread() -> Tensor:
        """How many of the shape's own vertices look like each one: it tells the mesh's density."""
        own = outlook.features.detach()
        alike = torch.cat([(rows @ own.T).sub_(0.9).relu_().sum(dim=1) for rows in own.split(128)])
        return torch.log(10 * alike[:, None]) / 1.5 - 2

    recipes = {
        "similarity": lambda: torch.log(1.001 - outlook.best_similarity[:, None]) / 2 + 2,
        "arrival": lambda: arrival(outlook.back),
        "partner_arrival": lambda: outlook.there @ (2 * arrival(outlook.there)),
        "border": lambda: 2 * nearness(outlook.border),
        "partner_border": lambda: outlook.there @ (2 * nearness(outlook.other_border)),
        "spread": spread,
        "landing": lambda: -torch.log(outlook.there.amax(dim=1, keepdim=True)) / 1.5 - 2,
    }
    return torch.cat([outlook.there[:, :0], *(recipes[cue]() for cue in cues)], dim=1)


def summed_counts(neighbours: int) -> list[int]:
    """The neighbourhood sizes whose sums a head of any l is shown: none is beyond l."""
    return [min(count, neighbours) for count in _COUNTS]


def sum_inputs(sums: Tensor, neighbours: int, temperature: float) -> Tensor:
    """(m, 24) from the (m, 11) echo sums over `summed_counts(neighbours)`."""
    settings = sums.new_tensor([math.log2(neighbours) / 5 - 1, math.log(abs(temperature) / 0.03)])
    return torch.cat([2 * sums, torch.log(sums + 1e-5) / 4 + 1, settings.expand(len(sums), 2)], dim=1)


class OverlapHead(DiffusionNet):
    def __init__(self, config: ModelConfig) -> None:
        any_size = config.head_input == "sums"
        echo_width = 2 * len(_COUNTS) + 2 if any_size else config.neighbours
        super().__init__(echo_width + sum(_CUE_WIDTHS[cue] for cue in config.cues), 1, config.head)
        self.any_size = any_size
        if any_size:
            nn.init.zeros_(self.last.weight)
            nn.init.zeros_(self.last.bias)

    def echo_inputs(self, echo: Tensor, temperature: float) -> Tensor:
        """What the head is shown of an (m, l) echo."""
        if not self.any_size:
            return relative(echo)
        columns = [count - 1 for count in summed_counts(echo.shape[1])]
        return sum_inputs(echo.cumsum(dim=1)[:, columns], echo.shape[1], temperature)

    def forward(self, x: Tensor, basis: Basis) -> Tensor:
        """(m,) logits. A head of any l corrects a threshold on the echo, so it is of use untrained."""
        logits = super().forward(x, basis)[..., 0]
        return logits + 3 * (x[..., len(_COUNTS) - 1] - 0.5) if self.any_size else logits


def relative(echo: Tensor) -> Tensor:
    """The paper's normalisation: over the largest entry, through which the gradient flows too."""
    return echo / echo.max().clamp(min=1e-30)
