"""DiffusionNet (Sharp, Attaiki, Crane and Ovsjanikov, 2022), computed on spectral coefficients."""

from typing import cast

import torch
from torch import Tensor, nn
from torch.nn import functional

from echomatch_core.model.basis import Basis
from echomatch_core.model.config import REGION_HEADS, NetConfig
from echomatch_core.model.products import Linear, product

_SHORTEST_TIME = 1e-8
_NORMED_GRADIENT_SCALE = 0.15


class Dropout(nn.Dropout):
    """On a CPU, drawing the mask four values at a time is several times as fast."""

    def forward(self, x: Tensor) -> Tensor:
        if not (self.training and self.p and x.is_cpu):
            return super().forward(x)
        draws = torch.empty(-(-x.numel() // 4), dtype=torch.int64).random_(-(1 << 63), None).view(torch.int16)
        kept = draws[: x.numel()].view(x.shape) >= int(self.p * 65536) - 32768
        return x * kept.to(x.dtype).mul_(1 / (1 - self.p))


class Block(nn.Module):
    """Diffuse each channel, compare the gradients of the results, and mix both at each vertex."""

    def __init__(self, config: NetConfig, last: bool) -> None:
        super().__init__()
        width, self.normed = config.width, config.normed
        self.norm = nn.LayerNorm(width) if self.normed else nn.Identity()
        start = torch.linspace(-8, -2, width) if self.normed else torch.full((width,), _SHORTEST_TIME)
        self.time = nn.Parameter(start)  # its logarithm, in a normed block
        self.real = Linear(width, width, bias=False)
        self.imaginary = Linear(width, width, bias=False)
        self.mlp = nn.Sequential(
            Linear(3 * width, width),
            nn.ReLU(inplace=True),
            Dropout(config.dropout),
            Linear(width, width),
            nn.ReLU(inplace=True),
            Dropout(config.dropout),
            Linear(width, width),
        )
        self.regions = Regions(config) if config.regions and not last else None

    def forward(self, x: Tensor, basis: Basis) -> Tensor:
        """(m, c) to (m, c)."""
        normed = self.norm(x)
        time = self.time.exp() if self.normed else self.time
        decay = torch.exp(-(basis.eigenvalues[..., None] * time).clamp(max=40))  # no denormal numbers
        coefficients = decay * product(basis.project, normed.mT)
        gradients = self._compared(coefficients * _NORMED_GRADIENT_SCALE if self.normed else coefficients, basis)
        # The first layer takes the diffused values while they are still coefficients, which are few.
        first = cast(Linear, self.mlp[0])
        on_own, on_diffused, on_gradients = first.weight.chunk(3, dim=1)
        hidden = product(basis.values, on_diffused @ coefficients.mT)
        hidden += product(normed, on_own, first.bias)
        hidden += product(gradients, on_gradients)
        x = x + self.mlp[1:](hidden)
        return x if self.regions is None else self.regions(x, basis.mass)

    def _compared(self, coefficients: Tensor, basis: Basis) -> Tensor:
        """Each gradient against a complex mix of them all, by Gauss's three real products for a complex one."""
        real, imaginary = self.real(coefficients), self.imaginary(coefficients)
        shared = product(basis.diagonal, real.mT)
        turned_x = product(basis.dy, -(real + imaginary).mT).add_(shared)
        turned_y = product(basis.dx, (imaginary - real).mT).add_(shared)
        along_x, along_y = (product(slopes, coefficients.mT) for slopes in (basis.dx, basis.dy))
        return _tanh((along_x * turned_x).addcmul_(along_y, turned_y))

    @torch.no_grad()
    def keep_time_positive(self) -> None:
        """Outside autograd: a clamp in the graph has no gradient at 0, and the time would stay there."""
        if not self.normed:
            self.time.clamp_(min=_SHORTEST_TIME)


def _tanh(x: Tensor) -> Tensor:
    """In float32 on a CPU, the sigmoid is several times as fast."""
    return torch.sigmoid(2 * x).mul(2).sub_(1) if x.is_cpu and x.dtype == torch.float32 else torch.tanh(x)


class Regions(nn.Module):
    """Pool the surface into soft regions, let those attend to one another, and hand the result back.

    Diffusion blurs the far parts of a piece together; this keeps them apart, so a leg can be told by the others.
    """

    def __init__(self, config: NetConfig) -> None:
        super().__init__()
        width = config.width
        self.norm, self.membership = nn.LayerNorm(width), Linear(width, config.regions)
        self.identity = nn.Parameter(0.3 * torch.randn(config.regions, width))
        self.attention, self.out = Linear(width, 3 * width), Linear(width, width)

    def forward(self, x: Tensor, mass: Tensor) -> Tensor:
        """(m, c) to (m, c)."""
        normed = self.norm(x)
        membership = self.membership(normed).softmax(dim=-1)
        weights = (membership * (mass / mass.sum(dim=-1, keepdim=True))[..., None]).mT
        regions = (weights / (weights.sum(dim=-1, keepdim=True) + 1e-3)) @ normed + self.identity
        heads = self.attention(regions).unflatten(-1, (3, REGION_HEADS, -1)).movedim(-4, -2).unbind(dim=-4)
        attended = functional.scaled_dot_product_attention(*heads).movedim(-2, -3).flatten(-2)
        return x + membership @ self.out(attended)


class DiffusionNet(nn.Module):
    def __init__(self, inputs: int, outputs: int, config: NetConfig) -> None:
        super().__init__()
        self.first = Linear(inputs, config.width)
        self.blocks = nn.ModuleList(Block(config, i == config.blocks - 1) for i in range(config.blocks))
        self.last = Linear(config.width, outputs)

    def forward(self, x: Tensor, basis: Basis) -> Tensor:
        """(m, inputs) to (m, outputs)."""
        x = self.first(x)
        for block in self.blocks:
            x = block(x, basis)
        return self.last(x)
