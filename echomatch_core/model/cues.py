"""What the head may see beside the echo. None of it depends on the neighbourhood, and no gradient flows through it."""

import math

import torch
from torch import Tensor

from echomatch_core.model.config import Cue
from echomatch_core.model.products import product
from echomatch_core.model.soft_maps import SoftMap, slabs
from echomatch_core.model.surface import Surface

_BORDER_REACH = (0.02, 0.08)  # in the centred frame: about one edge, and about six


def cue_width(cues: tuple[Cue, ...]) -> int:
    return sum(len(_BORDER_REACH) if cue.endswith("border") else 1 for cue in cues)


class CueWatcher:
    """Follows one shape's echo, slab by slab, and keeps what the cues need of its soft maps."""

    def __init__(self, own: Surface, other: Surface) -> None:
        self._own, self._other = own, other
        self._arrived = own.border.new_zeros(len(own.border), 1)
        self._of_partner = own.border.new_zeros(len(own.border), 1 + len(_BORDER_REACH))

    def __call__(self, some: slice, going: Tensor, arriving: Tensor) -> None:
        self._arrived += arriving.sum(dim=1, keepdim=True)
        there = torch.cat([_logarithm(going.sum(dim=0)[:, None]), _nearness(self._other.border[some])], dim=1)
        self._of_partner += product(going, 2 * there.T)

    @torch.no_grad()
    def values(self, cues: tuple[Cue, ...], there: SoftMap, temperature: Tensor) -> Tensor:
        """(m, c) the named cues side by side."""
        peak = there.peak[:, None]
        recipes = {
            "similarity": lambda: torch.log(1.001 - peak * temperature * math.log(2)) / 2 + 2,
            "arrival": lambda: _logarithm(self._arrived),
            "partner_arrival": lambda: self._of_partner[:, :1],
            "border": lambda: 2 * _nearness(self._own.border),
            "partner_border": lambda: self._of_partner[:, 1:],
            "spread": lambda: _spread(self._own.unit),
            "landing": lambda: (there.log_sum[:, None] - peak) * math.log(2) / 1.5 - 2,
        }
        return torch.cat([peak[:, :0], *(recipes[cue]() for cue in cues)], dim=1)


def _nearness(distance: Tensor) -> Tensor:
    return torch.stack([torch.exp(-(distance / reach).clamp(max=20)) for reach in _BORDER_REACH], dim=1)


def _logarithm(arrived: Tensor) -> Tensor:
    return torch.log(arrived + 1e-3) / 2


def _spread(own: Tensor) -> Tensor:
    """How many of the shape's own vertices look like each one: it tells the mesh's density."""
    alike = torch.cat([product(own[rows], own).sub_(0.9).relu_().sum(dim=1) for rows in slabs(len(own), own)])
    return torch.log(10 * alike[:, None]) / 1.5 - 2
