"""DPFM's middle (Attaiki, Pai and Ovsjanikov, 2021): each shape attends to the other, and names its overlap."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from echomatch_core.model.config import AttentionConfig
from echomatch_core.model.products import Linear

_HEADS = 4


class _Layer(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm, self.queries, self.keys = nn.LayerNorm(width), Linear(width, width), Linear(width, 2 * width)
        self.keys.weight.data[:width] = self.queries.weight.data.mul_(3)  # like features find each other at once
        self.mlp = nn.Sequential(Linear(2 * width, 2 * width), nn.ReLU(), Linear(2 * width, width))

    def forward(self, own: Tensor, other: Tensor, other_mass: Tensor) -> Tensor:
        own_normed = self.norm(own)
        parts = (self.queries(own_normed), *self.keys(self.norm(other)).chunk(2, dim=-1))
        heads = [part.unflatten(-1, (_HEADS, -1)).transpose(1, 2) for part in parts]
        by_area = other_mass.log()[:, None, None].to(heads[0].dtype)  # so that a mesh's density has no say
        message = functional.scaled_dot_product_attention(heads[0], heads[1], heads[2], by_area)
        return own + self.mlp(torch.cat([own_normed, message.transpose(1, 2).flatten(2)], dim=-1))


class CrossAttention(nn.Module):
    def __init__(self, features: int, config: AttentionConfig) -> None:
        super().__init__()
        width = config.width
        self.first, self.last = Linear(features, width), Linear(width, features)
        self.blocks = nn.ModuleList(_Layer(width) for _ in range(config.layers))
        self.classifier = nn.Sequential(nn.LayerNorm(width), Linear(width, width), nn.ReLU(), Linear(width, 1))
        nn.init.zeros_(self.last.weight)

    def forward(self, a: Tensor, b: Tensor, mass_a: Tensor, mass_b: Tensor) -> list[tuple[Tensor, Tensor]]:
        """From a batch of (p, m, c) and (p, n, c) unit features, to each side's refined ones and its overlap logits."""
        given = [features * features.shape[-1] ** 0.5 for features in (a, b)]
        x, y = map(self.first, given)
        for layer in self.blocks:
            x, y = layer(x, y, mass_b), layer(y, x, mass_a)
        return [(own + self.last(z), self.classifier(z)[..., 0]) for own, z in zip(given, (x, y), strict=True)]


def within_overlap(features: Tensor, logits: Tensor) -> Tensor:
    """What the functional map is solved from. The factor sets their weight against its regulariser."""
    return 5 * features * logits.sigmoid()[..., None]
