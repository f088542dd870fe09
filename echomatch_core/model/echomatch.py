"""The one model: the paper's network, the faster recipes and the rival DPFM are configurations of it."""

from dataclasses import dataclass, replace

import torch
from torch import Tensor, nn

from echomatch_core.model.basis import Basis
from echomatch_core.model.config import ModelConfig
from echomatch_core.model.cross_attention import CrossAttention
from echomatch_core.model.cues import Watcher
from echomatch_core.model.diffusion_net import Block, DiffusionNet
from echomatch_core.model.echo import echoes
from echomatch_core.model.features.inputs import input_width
from echomatch_core.model.head import NoHead, OverlapHead
from echomatch_core.model.sides import both_sides
from echomatch_core.model.soft_maps import SoftMap
from echomatch_core.model.surface import Surface
from echomatch_core.model.tiling import Tiling


@dataclass(frozen=True, eq=False)
class EchoOutput:
    """One shape's side of a pair, before the head. A narrower echo is the first columns of a wider one."""

    nearest: Tensor  # (m,) the most similar vertex of the other shape
    echo: Tensor  # (r, l) probabilities, not normalised
    cues: Tensor  # (m, c)
    temperature: Tensor  # (1,)


class EchoMatch(nn.Module):
    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.config = config
        self.extractor = DiffusionNet(input_width(config), config.features, config.extractor)
        self.head = OverlapHead(config, config.head) if config.head else NoHead()
        self.attention = CrossAttention(config.features, config.attention) if config.attention else None
        self.temperature = nn.Parameter(torch.tensor([config.temperature]))
        self.compass: Tensor | None  # (c, 3) from unit features to places on the upright template
        self.register_buffer("compass", torch.zeros(config.features, 3) if config.compass else None)
        self.mirror: Tensor | None  # (c, c) from a place's features to those of the place on the other side
        self.register_buffer("mirror", torch.zeros(config.features, config.features) if config.mirror else None)

    @property
    def device(self) -> torch.device:
        return self.temperature.device

    def features(self, inputs: Tensor, basis: Basis, mirrored: bool = False) -> Tensor:
        """The extractor's. If `mirrored`, it is shown the mirror image, and the sides are then changed back."""
        if not mirrored:
            return self.extractor(inputs, basis)
        assert self.mirror is not None
        signs = inputs.new_tensor((1, 1, -1)).repeat(inputs.shape[-1] // 3)
        return self.extractor(inputs * signs, replace(basis, dy=-basis.dy)) @ self.mirror

    def forward(
        self, a: Surface, b: Surface, tiling_a: Tiling, tiling_b: Tiling, temperature: float | None = None
    ) -> tuple[EchoOutput, EchoOutput]:
        """Both directions of a pair, at the model's own temperature unless one is given."""
        tau = self.temperature if temperature is None else torch.full_like(self.temperature, temperature)
        maps, tilings = SoftMap.both(a.unit[tiling_a.order], b.unit[tiling_b.order], tau), (tiling_a, tiling_b)
        borders = a.border[tiling_a.order], b.border[tiling_b.order]
        watchers = [Watcher(maps[side], borders[1 - side], self.config.cues) for side in (0, 1)]
        found = echoes(maps, tilings, watchers)

        def output(side: int) -> EchoOutput:
            watcher, rank = watchers[side], tilings[side].rank
            nearest, cues = tilings[1 - side].order[watcher.nearest[rank]], watcher.cues(watchers[1 - side], tau)
            return EchoOutput(nearest, found[side], cues[rank], tau)

        return both_sides(output, (0, 1), self.device)

    def overlap_logits(self, output: EchoOutput, basis: Basis, neighbours: int) -> Tensor:
        """(m,) from the echo within so many neighbours."""
        shown = self.head.echo_inputs(output.echo[:, : self.head_reach(neighbours)], output.temperature)
        return self.head(torch.cat([shown, output.cues], dim=1), basis)

    def head_reach(self, neighbours: int) -> int:
        """How many neighbours the head sees when that many are asked for."""
        return neighbours if self.head.any_size else self.config.neighbours

    def keep_times_positive(self) -> None:
        """To be called after anything that changes the weights."""
        for module in self.modules():
            if isinstance(module, Block):
                module.keep_time_positive()
