"""The paper's formulation, written plainly: the baseline of the benchmark, and an independent check of the model.

It shares the weights and the operators with the model, and none of its arithmetic.
"""

import torch
from torch import Tensor
from torch.nn import functional

from echomatch_core.model.basis import Basis
from echomatch_core.model.diffusion_net import Block, DiffusionNet
from echomatch_core.model.echomatch import EchoMatch
from echomatch_core.model.functional_map import functional_map, true_functional_map
from echomatch_core.model.losses import CONTRAST_TEMPERATURE, overlap_loss

Gradients = tuple[Tensor, Tensor]  # the two sparse (m, m) matrices


def network(net: DiffusionNet, x: Tensor, basis: Basis, gradients: Gradients) -> Tensor:
    """With the paper's blocks."""

    def through(layer: torch.nn.Module, values: Tensor) -> Tensor:
        return (
            functional.linear(values, layer.weight, layer.bias) if isinstance(layer, torch.nn.Linear) else layer(values)
        )

    x = through(net.first, x)
    for block in (module for module in net.blocks if isinstance(module, Block)):
        decay = torch.exp(-(basis.eigenvalues[:, None] * block.time).clamp(max=40))
        diffused = basis.values @ (decay * (basis.project @ x))
        dx, dy = (matrix @ diffused for matrix in gradients)
        turned_x = through(block.real, dx) - through(block.imaginary, dy)
        turned_y = through(block.real, dy) + through(block.imaginary, dx)
        mixed = torch.cat([x, diffused, torch.tanh(dx * turned_x + dy * turned_y)], dim=1)
        for layer in block.mlp:
            mixed = through(layer, mixed)
        x = x + mixed
    return through(net.last, x)


def soft_maps(a: Tensor, b: Tensor, temperature: Tensor) -> tuple[Tensor, Tensor]:
    similarity = functional.normalize(a, dim=1) @ functional.normalize(b, dim=1).T / temperature
    return similarity.softmax(dim=1), similarity.T.softmax(dim=1)


def echoes(there: Tensor, back: Tensor, neighbours: list[Tensor]) -> list[Tensor]:
    """The two products, m x n x m and n x m x n, of which each row keeps its neighbours."""
    return [(there @ back).gather(1, neighbours[0]), (back @ there).gather(1, neighbours[1])]


def overlap_logits(model: EchoMatch, echo: Tensor, basis: Basis, gradients: Gradients) -> Tensor:
    assert isinstance(model.head, DiffusionNet)
    return network(model.head, echo / echo.max(), basis, gradients)[:, 0]


def loss(
    model: EchoMatch,
    points: list[Tensor],
    bases: list[Basis],
    gradients: list[Gradients],
    neighbours: list[Tensor],
    overlaps: list[Tensor],
    pairs: tuple[Tensor, Tensor],
) -> Tensor:
    """The sum of the paper's three. Every list holds Y's and then X's."""
    y, x = (network(model.extractor, *own) for own in zip(points, bases, gradients, strict=True))
    predicted = functional_map(x, y * overlaps[0][:, None], bases[1], bases[0])
    total = (predicted - true_functional_map(*pairs, bases[1], bases[0])).square().sum()
    for side, echo in enumerate(echoes(*soft_maps(y, x, model.temperature), neighbours)):
        total = total + overlap_loss(overlap_logits(model, echo, bases[side], gradients[side]), overlaps[side])
    (y, x), (on_y, on_x) = (functional.normalize(own, dim=1) for own in (y, x)), pairs
    every_y, every_x = (torch.arange(len(own), device=own.device) for own in (y, x))
    for asking, among, answers in ((y[on_y], x, on_x), (x[on_x], y, on_y), (y, y, every_y), (x, x, every_x)):
        total = total + 0.1 * functional.cross_entropy(asking @ among.T / CONTRAST_TEMPERATURE, answers)
    return total
