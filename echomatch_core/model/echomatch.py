"""The one model: the paper's network and the faster recipes are configurations of it."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

from echomatch_core.features.coordinates import input_width
from echomatch_core.model.basis import Basis
from echomatch_core.model.config import ModelConfig
from echomatch_core.model.diffusion_net import Block, DiffusionNet
from echomatch_core.model.echo import Tiling, echo, soft_map
from echomatch_core.model.head import Outlook, OverlapHead, cue_values


@dataclass(frozen=True, eq=False)
class Surface:
    """One shape, once the extractor has seen it."""

    features: Tensor  # (m, c) not normalised
    basis: Basis
    border: Tensor  # (m,) distance to the border


@dataclass(frozen=True, eq=False)
class SideOutput:
    nearest: Tensor  # (m,) the most similar vertex of the other shape
    echo: Tensor  # (m, l) probabilities, not normalised
    logits: Tensor  # (m,) of being in the overlap


class EchoMatch(nn.Module):
    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.config = config
        self.extractor = DiffusionNet(input_width(config), config.features, config.extractor)
        self.head = OverlapHead(config)
        self.temperature = nn.Parameter(torch.tensor([config.temperature]))
        self.compass: Tensor | None  # (c, 3) from unit features to places on the upright template
        self.register_buffer("compass", torch.zeros(config.features, 3) if config.compass else None)

    @property
    def device(self) -> torch.device:
        return self.temperature.device

    def forward(
        self, a: Surface, b: Surface, tiling_a: Tiling, tiling_b: Tiling, temperature: float | None = None
    ) -> tuple[SideOutput, SideOutput]:
        """Both directions of a pair, at the model's own temperature unless one is given."""
        tau = self.temperature if temperature is None else self.temperature.new_tensor([temperature])
        unit_a, unit_b = functional.normalize(a.features, dim=1), functional.normalize(b.features, dim=1)
        (best_a, nearest_a), a_to_b = _most_similar_and_soft_map(unit_a, unit_b, tau)
        (best_b, nearest_b), b_to_a = _most_similar_and_soft_map(unit_b, unit_a, tau)

        def side(nearest: Tensor, outlook: Outlook, basis: Basis, tiling: Tiling) -> SideOutput:
            rows = echo(outlook.there, outlook.back, tiling)
            shown = self.head.echo_inputs(rows[:, : self.head_reach(rows.shape[1])], tau.item())
            inputs = torch.cat([shown, cue_values(self.config.cues, outlook)], dim=1)
            return SideOutput(nearest, rows, self.head(inputs, basis))

        return (
            side(nearest_a, Outlook(unit_a, best_a, a_to_b, b_to_a, a.border, b.border), a.basis, tiling_a),
            side(nearest_b, Outlook(unit_b, best_b, b_to_a, a_to_b, b.border, a.border), b.basis, tiling_b),
        )

    def head_reach(self, neighbours: int) -> int:
        """How many neighbours the head sees when that many are asked for."""
        return neighbours if self.head.any_size else self.config.neighbours

    def keep_times_positive(self) -> None:
        """To be called after anything that changes the weights."""
        for module in self.modules():
            if isinstance(module, Block):
                module.keep_time_positive()


def _most_similar_and_soft_map(
    source: Tensor, target: Tensor, temperature: Tensor
) -> tuple[tuple[Tensor, Tensor], Tensor]:
    similarity = source @ target.T
    return similarity.max(dim=1), soft_map(similarity, temperature)
