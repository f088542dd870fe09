"""What the head may see beside the echo. None of it depends on the neighbourhood, and no gradient flows through it."""

import math

import torch
from torch import Tensor

from echomatch_core.model.config import Cue
from echomatch_core.model.echo import Slab
from echomatch_core.model.products import product
from echomatch_core.model.slabs import marked, slabs, tile_size
from echomatch_core.model.soft_maps import SoftMap

_BORDER_REACH = (0.02, 0.08)  # in the centred frame: about one edge, and about six
_ALIKE = 0.9  # the similarity from which two vertices of one shape look alike


def cue_width(cues: tuple[Cue, ...]) -> int:
    return sum(len(_BORDER_REACH) if cue.endswith("border") else 1 for cue in cues)


class Watcher:
    """Follows one soft map, slab by slab, and keeps each row's peak and what the cues need."""

    def __init__(self, there: SoftMap, other_border: Tensor, cues: tuple[Cue, ...]) -> None:
        self._there, self._cues, self._nearness = there, cues, _nearness(other_border)
        self._peak = torch.full_like(there.log_sum, -math.inf)
        self.nearest = torch.zeros_like(there.log_sum, dtype=torch.int64)
        self._arrived = torch.zeros_like(other_border)  # at the other's vertices
        self._of_partner = other_border.new_zeros(len(self._peak), 1 + len(_BORDER_REACH))

    def __call__(self, slab: Slab) -> None:
        rows, some, logits = slab.rows, slab.columns, slab.logits
        # NumPy's search is vectorised and torch's, on a CPU, is not.
        best = torch.from_numpy(logits.numpy().argmax(axis=1)) if logits.is_cpu else logits.argmax(dim=1)
        peak, so_far = logits.gather(1, best[:, None])[:, 0], self._peak[rows]
        self.nearest[rows] = torch.where(peak > so_far, best + some.start, self.nearest[rows])
        self._peak[rows] = torch.maximum(peak, so_far)
        if self._cues:
            self._arrived[some] = slab.chances.sum(dim=0)
            there = torch.cat([_logarithm(self._arrived[some, None]), self._nearness[some]], dim=1)
            self._of_partner[rows] += slab.chances @ (2 * there)

    @torch.no_grad()
    def cues(self, back: "Watcher", temperature: Tensor) -> Tensor:
        """(m, c) side by side, once both directions have been followed."""
        peak = self._peak[:, None]
        recipes = {
            "similarity": lambda: torch.log(1.001 - peak * temperature * math.log(2)) / 2 + 2,
            "arrival": lambda: _logarithm(back._arrived[:, None]),
            "partner_arrival": lambda: self._of_partner[:, :1],
            "border": lambda: 2 * back._nearness,
            "partner_border": lambda: self._of_partner[:, 1:],
            "spread": lambda: _spread(back._there.other),
            "landing": lambda: (self._there.log_sum[:, None] - peak) * math.log(2) / 1.5 - 2,
        }
        return torch.cat([peak[:, :0], *(recipes[cue]() for cue in self._cues)], dim=1)


def _nearness(distance: Tensor) -> Tensor:
    return torch.stack([torch.exp(-(distance / reach).clamp(max=20)) for reach in _BORDER_REACH], dim=1)


def _logarithm(arrived: Tensor) -> Tensor:
    return torch.log(arrived + 1e-3) / 2


def _spread(own: Tensor) -> Tensor:
    """How many of the shape's own vertices look like each one: it tells the mesh's density."""
    parts = slabs(len(own), len(own), own.device, tile_size(len(own), own.device))
    centres = torch.nn.functional.normalize(torch.stack([own[rows].sum(dim=0) for rows in parts]), dim=1)
    alike = []
    for rows, angles in zip(parts, product(centres, own).clamp_(-1, 1).acos_(), strict=True):
        near = own[marked(angles < angles[rows].max() + math.acos(_ALIKE))]
        alike.append(product(own[rows], near).sub_(_ALIKE).relu_().sum(dim=1))
    return torch.log(10 * torch.cat(alike)[:, None]) / 1.5 - 2
