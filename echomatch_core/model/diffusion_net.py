"""DiffusionNet (Sharp, Attaiki, Crane and Ovsjanikov, 2022), computed on spectral coefficients."""

import torch
from torch import Tensor, nn

from echomatch_core.model.basis import Basis
from echomatch_core.model.config import NetConfig

_SHORTEST_TIME = 1e-8
_NORMED_GRADIENT_SCALE = 0.15


class Block(nn.Module):
    """Diffuse each channel, compare the gradients of the results, and mix both at each vertex."""

    def __init__(self, config: NetConfig) -> None:
        super().__init__()
        width, self.normed = config.width, config.normed
        self.norm = nn.LayerNorm(width) if self.normed else nn.Identity()
        start = torch.linspace(-8, -2, width) if self.normed else torch.full((width,), _SHORTEST_TIME)
        self.time = nn.Parameter(start)  # its logarithm, in a normed block
        self.real = nn.Linear(width, width, bias=False)
        self.imaginary = nn.Linear(width, width, bias=False)
        self.mlp = nn.Sequential(
            nn.Linear(3 * width, width),
            nn.ReLU(),
            nn.Dropout(config.dropout),
            nn.Linear(width, width),
            nn.ReLU(),
            nn.Dropout(config.dropout),
            nn.Linear(width, width),
        )

    def forward(self, x: Tensor, basis: Basis) -> Tensor:
        """(m, c) to (m, c)."""
        normed = self.norm(x)
        time = self.time.exp() if self.normed else self.time
        decay = torch.exp(-(basis.eigenvalues[..., None] * time).clamp(max=40))  # no denormal numbers
        coefficients = decay * (basis.project @ normed)
        diffused = basis.values @ coefficients

        if self.normed:
            coefficients = coefficients * _NORMED_GRADIENT_SCALE
        real, imaginary = self.real(coefficients), self.imaginary(coefficients)
        both = torch.cat([basis.dx, basis.dy], dim=-1)
        turned_x = both @ torch.cat([real, -imaginary], dim=-2)
        turned_y = both @ torch.cat([imaginary, real], dim=-2)
        gradients = torch.tanh((basis.dx @ coefficients) * turned_x + (basis.dy @ coefficients) * turned_y)
        return x + self.mlp(torch.cat([normed, diffused, gradients], dim=-1))

    @torch.no_grad()
    def keep_time_positive(self) -> None:
        """Outside autograd: a clamp in the graph has no gradient at 0, and the time would stay there."""
        if not self.normed:
            self.time.clamp_(min=_SHORTEST_TIME)


class DiffusionNet(nn.Module):
    def __init__(self, inputs: int, outputs: int, config: NetConfig) -> None:
        super().__init__()
        self.first = nn.Linear(inputs, config.width)
        self.blocks = nn.ModuleList(Block(config) for _ in range(config.blocks))
        self.last = nn.Linear(config.width, outputs)

    def forward(self, x: Tensor, basis: Basis) -> Tensor:
        """(m, inputs) to (m, outputs)."""
        x = self.first(x)
        for block in self.blocks:
            x = block(x, basis)
        return self.last(x)
