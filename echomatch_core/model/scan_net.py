"""The scan network: for any two surfaces, how well each point of one fits each point of the other.

Convolutions in the tangent planes describe each point. At the coarse level the shapes attend to themselves and to
each other, and matches vote for the matches that keep their distances and angles.
"""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

from echomatch_core.model.scan_inputs import EDGE_NUMBERS, PAIR_NUMBERS, Patches, ScanInputs

_NARROW, _WIDE, _FEATURES = 64, 96, 48  # channels of the middle level, of the coarse one, and of the output
_ROUNDS, _HEADS = 3, 4
_BALLOTS, _QUESTIONS = 4, 4  # separate votes, and the functions of a pair of points that each compares
_MESSAGE = 24
_ORDERS = (4, 2, 1)  # kernels that are round, that turn once with the angle, and twice


@dataclass(frozen=True, eq=False)
class Affinity:
    logits: Tensor  # (m, n)
    shared: tuple[Tensor, Tensor]  # (m,) and (n,) logits that a point has a partner

    def log_chances(self) -> Tensor:
        """(m, n) of the geometric mean of the two soft maps, where both points have a partner."""
        rows, columns = (self.logits.logsumexp(dim, keepdim=True) for dim in (1, 0))
        rows, columns = (
            rows - functional.logsigmoid(self.shared[0])[:, None],
            columns - functional.logsigmoid(self.shared[1]),
        )
        return (self.logits - rows / 2 - columns / 2).clamp(min=-25)


@dataclass(frozen=True, eq=False)
class Proposal:
    affinity: Affinity  # of the middle points
    features: tuple[Tensor, Tensor]  # (m, c) and (n, c), of unit length
    rounds: list[Affinity]  # of the coarse points, after each round


class Invariants(nn.Module):
    """From sums over a patch, which turn with its tangents, to lengths and signed angles, which do not."""

    def __init__(self, channels: int, orders: tuple[int, int, int], width: int) -> None:
        super().__init__()
        self._orders = orders
        self.once, self.twice = (
            nn.Linear(orders[1] * channels, 48, bias=False),
            nn.Linear(orders[2] * channels, 24, bias=False),
        )
        self.out = nn.Linear(orders[0] * channels + 72, width)

    def forward(self, sums: Tensor) -> Tensor:
        plain, once, twice = sums.split([self._orders[0], 2 * self._orders[1], 2 * self._orders[2]], dim=1)
        vectors = [
            layer(part.reshape(len(sums), 2, -1)).chunk(2, dim=2)
            for layer, part in ((self.once, once), (self.twice, twice))
        ]
        (ax, ay), (bx, by) = (torch.cat(both, dim=2).unbind(1) for both in zip(*vectors, strict=True))
        return self.out(
            torch.cat([plain.flatten(1), torch.tanh(4 * torch.cat([ax * bx + ay * by, ax * by - ay * bx], 1))], 1)
        )


class Kernels(nn.Module):
    """(n, 10, k) weights of each point's neighbours, which the convolutions of a level share."""

    def __init__(self) -> None:
        super().__init__()
        self.profile = nn.Sequential(nn.Linear(EDGE_NUMBERS, 16), nn.ReLU(), nn.Linear(16, sum(_ORDERS)))

    def forward(self, patches: Patches) -> Tensor:
        plain, once, twice = (3 * self.profile(patches.numbers).mT).split(_ORDERS, dim=1)
        waves = patches.harmonics.split(1, dim=1)
        return torch.cat([plain * waves[0], once * waves[1], once * waves[2], twice * waves[3], twice * waves[4]], 1)


class Convolution(nn.Module):
    def __init__(self, given: int, width: int) -> None:
        super().__init__()
        self.norm, self.message = nn.LayerNorm(given), nn.Linear(given, _MESSAGE)
        self.invariants, self.own = Invariants(_MESSAGE, _ORDERS, 2 * width), nn.Linear(given, 2 * width, bias=False)
        self.out = nn.Linear(2 * width, width)

    def forward(self, x: Tensor, kernels: Tensor, neighbours: Tensor) -> Tensor:
        x = self.norm(x)
        with torch.autocast(x.device.type, enabled=False):  # many small products are slower in bfloat16
            sums = kernels.float() @ self.message(x.float()).index_select(0, neighbours.flatten()).unflatten(
                0, neighbours.shape
            )
        return self.out(functional.relu(self.invariants(sums) + self.own(x[: len(sums)])))


class Attention(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.norm, self.asked, self.told = nn.LayerNorm(_WIDE), nn.Linear(_WIDE, _WIDE), nn.Linear(_WIDE, 2 * _WIDE)
        self.mix, self.out = nn.Linear(2 * _WIDE, 2 * _WIDE), nn.Linear(2 * _WIDE, _WIDE)

    def forward(self, x: Tensor, other: Tensor, bias: Tensor) -> Tensor:
        x, other = self.norm(x), self.norm(other)
        parts = (self.asked(x), *self.told(other).chunk(2, dim=1))
        asked, keys, values = (part.unflatten(1, (_HEADS, -1)).transpose(0, 1) for part in parts)
        heard = torch.baddbmm(bias, asked, keys.mT, alpha=(_WIDE / _HEADS) ** -0.5).softmax(dim=2) @ values
        return self.out(functional.relu(self.mix(torch.cat([x, heard.transpose(0, 1).flatten(1)], dim=1))))


class Comparison(nn.Module):
    """From the two shapes' states to their unit features, and an affinity."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm, self.out = nn.LayerNorm(width), nn.Linear(width, _FEATURES + 1)
        self.sharpness = nn.Parameter(torch.tensor(2.3))

    def forward(self, states: list[Tensor], prior: Tensor | float) -> tuple[Affinity, tuple[Tensor, Tensor]]:
        a, b = (self.out(self.norm(x)).float() for x in states)
        features = functional.normalize(a[:, 1:], dim=1), functional.normalize(b[:, 1:], dim=1)
        return Affinity(
            ((self.sharpness.exp() * features[0]) @ features[1].T).float() + prior, (a[:, 0], b[:, 0])
        ), features


class Round(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.convolution, self.within, self.across = Convolution(_WIDE, _WIDE), Attention(), Attention()
        self.comparison = Comparison(_WIDE)
        self.heed = nn.Parameter(torch.linspace(0, 1, _HEADS)[:, None, None])
        self.tally = nn.Parameter(torch.full((_BALLOTS,), 0.5))
        self.support = nn.Linear(_BALLOTS + 1, _WIDE)

    def vote(self, affinity: Affinity, questions: list[Tensor]) -> tuple[Tensor, list[Tensor]]:
        """(m, n) how well the likely matches agree with each pair, and what that tells each point."""
        chances = affinity.log_chances().detach().exp()
        own, other = questions
        answers = (own.flatten(0, 2) @ chances).view(_BALLOTS, len(chances), -1)
        votes = (answers @ other.flatten(2).mT).float() / (chances.sum() + 4).sqrt()
        votes = votes * (1 + 0.1 * votes.abs()).rsqrt()
        weighted = torch.cat([votes * chances, chances[None]])
        return (2 * self.tally[:, None, None] * votes).sum(0), [self.support(weighted.sum(dim).T) for dim in (2, 1)]


class ScanNet(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.edges = nn.Sequential(nn.Linear(EDGE_NUMBERS, 32), nn.ReLU())
        self.first = Invariants(32, (1, 1, 1), _NARROW)
        self.kernels = nn.ModuleList(Kernels() for _ in range(3))
        self.pairs = nn.Sequential(nn.Linear(PAIR_NUMBERS, 32), nn.ReLU())
        self.biases, self.questions = nn.Linear(32, _HEADS, bias=False), nn.Linear(32, _BALLOTS * _QUESTIONS)
        self.blocks_before = nn.ModuleList(Convolution(_NARROW, _NARROW) for _ in range(2))
        self.blocks_down = Convolution(_NARROW, _WIDE)
        self.blocks = nn.ModuleList(Round() for _ in range(_ROUNDS))
        self.blocks_up = nn.Linear(_WIDE, _NARROW)
        self.blocks_after = nn.ModuleList(Convolution(_NARROW, _NARROW) for _ in range(1))
        self.comparison = Comparison(_NARROW)

    def forward(self, a: ScanInputs, b: ScanInputs) -> Proposal:
        both = (a, b)
        narrow = [self.kernels[0](x.middle) for x in both]
        details = [self._described(x, kernels) for x, kernels in zip(both, narrow, strict=True)]
        states = [
            self.blocks_down(d, self.kernels[1](x.pooled), x.pooled.neighbours).float()
            for d, x in zip(details, both, strict=True)
        ]
        states, prior, rounds = self._compared(states, both)
        finals = []
        for x, detail, state, kernels in zip(both, details, states, narrow, strict=True):
            detail = detail + x.spread @ self.blocks_up(state)
            for block in self.blocks_after:
                detail = detail + block(detail, kernels, x.middle.neighbours)
            finals.append(detail)
        affinity, features = self.comparison(finals, a.spread @ prior @ b.spread.T)
        return Proposal(affinity, features, rounds)

    def _described(self, inputs: ScanInputs, kernels: Tensor) -> Tensor:
        with torch.autocast(kernels.device.type, enabled=False):
            sums = inputs.fine.harmonics @ self.edges(inputs.fine.numbers)
        x = self.first(sums).float()
        for block in self.blocks_before:
            x = x + block(x, kernels, inputs.middle.neighbours)
        return x

    def _compared(
        self, states: list[Tensor], both: tuple[ScanInputs, ScanInputs]
    ) -> tuple[list[Tensor], Tensor, list[Affinity]]:
        wide = [self.kernels[2](x.coarse) for x in both]
        pairs = [self.pairs(x.pairs) for x in both]
        biases = [(4 * self.biases(x)).permute(2, 0, 1).contiguous() for x in pairs]
        questions = [
            self.questions(x).unflatten(2, (_BALLOTS, _QUESTIONS)).permute(2, 0, 3, 1).contiguous() for x in pairs
        ]
        rounds, prior = [], states[0].new_zeros(len(states[0]), len(states[1]))
        for block in self.blocks:
            assert isinstance(block, Round)
            states = [
                x + block.convolution(x, k, own.coarse.neighbours) for x, k, own in zip(states, wide, both, strict=True)
            ]
            states = [x + block.within(x, x, bias) for x, bias in zip(states, biases, strict=True)]
            rounds.append(affinity := block.comparison(states, prior)[0])
            prior, supports = block.vote(affinity, questions)
            heeded = block.heed * (affinity.logits + prior)
            a, b = (x + support for x, support in zip(states, supports, strict=True))
            states = [a + block.across(a, b, heeded), b + block.across(b, a, heeded.mT)]
        return states, prior, rounds
