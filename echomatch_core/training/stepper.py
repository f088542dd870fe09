"""One step of training, in every process alike."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from echomatch_core.model.slabs import within_memory
from echomatch_core.processes import ProcessGroup
from echomatch_core.training.objective import Objective
from echomatch_core.training.optimisers import make_optimisers
from echomatch_core.training.preset import Stage


@dataclass(frozen=True)
class Outcome:
    losses: dict[str, float]  # each term and their sum, averaged over the processes; none if they were NaN
    rate: float
    stopping: bool  # one of the processes has been asked to


class _Losses(nn.Module):
    """An objective as the module that `DistributedDataParallel` needs."""

    def __init__(self, objective: Objective) -> None:
        super().__init__()
        self._objective, self.trained = objective, objective.trained

    def forward(self, step: int, rng: np.random.Generator) -> dict[str, Tensor]:
        return self._objective.losses(step, rng)


class Stepper:
    def __init__(
        self, objective: Objective, stage: Stage, processes: ProcessGroup, states: list[dict[str, Any]]
    ) -> None:
        self._objective, self._stage, self._processes = objective, stage, processes
        self._losses: nn.Module = _Losses(objective)
        if processes.size > 1:  # a sample with no true overlap leaves the head unused
            self._losses = DistributedDataParallel(self._losses, find_unused_parameters=True)
        self.optimisers = make_optimisers(objective.trained, stage)
        for optimiser, state in zip(self.optimisers, states, strict=bool(states)):
            optimiser.load_state_dict(state)
        self._weights = list(objective.trained.parameters())
        self._before_update = [weight.detach().clone() for weight in self._weights]

    def step(self, number: int, seed: list[int], stop: bool) -> Outcome:
        """As in the paper, a step whose loss is NaN is skipped, and the update before it undone."""
        losses = within_memory(lambda: self._gradients(number, seed), self._weights[0].device)
        own = torch.stack([*losses.values(), torch.full_like(losses["loss"], float(stop))]).detach()
        figures = self._processes.mean(own)
        norm = torch.nn.utils.clip_grad_norm_(self._weights, 1.0)
        *values, stopping, length = torch.cat([figures, norm[None]]).tolist()  # the step's only wait for the device

        sound, rate = np.isfinite([*values, length]).all(), self._stage.rate * self._objective.rate_factor(number)
        with torch.no_grad():
            for weight, copy in zip(self._weights, self._before_update, strict=True):
                copy.copy_(weight) if sound else weight.copy_(copy)
        for optimiser in self.optimisers if sound else ():
            optimiser.param_groups[0]["lr"] = rate
            optimiser.step()
        return Outcome(dict(zip(losses, values, strict=True)) if sound else {}, rate, stopping > 0)

    def _gradients(self, number: int, seed: list[int]) -> dict[str, Tensor]:
        rng = np.random.default_rng(seed)
        torch.manual_seed(int(rng.integers(1 << 31)))
        self._objective.trained.train().zero_grad()
        losses = self._losses(number, rng)
        total = torch.stack(list(losses.values())).sum()
        total.backward()
        return losses | {"loss": total}
