"""What the trainer needs of a stage."""

from dataclasses import dataclass
from pathlib import Path
from typing import Generic, Protocol, TypeVar

import numpy as np
from torch import Tensor, nn

from echomatch_core.model.checkpoint import Model
from echomatch_core.processes import ProcessGroup
from echomatch_core.progress import Progress
from echomatch_core.training.data import TrainingData
from echomatch_core.training.preset import Preset

M = TypeVar("M", bound=Model)


@dataclass(frozen=True, eq=False)
class Context(Generic[M]):
    model: M
    preset: Preset
    data: TrainingData
    scratch: Path  # for what is prepared
    progress: Progress
    processes: ProcessGroup  # they share the scratch folder


class Objective(Protocol):
    """Building one prepares its data."""

    @property
    def trained(self) -> nn.Module:
        """The part of the model that learns."""

    def rate_factor(self, step: int) -> float:
        """On the stage's rate."""

    def losses(self, step: int, rng: np.random.Generator) -> dict[str, Tensor]:
        """The terms of one step's loss, weights included."""


def warm_hold_fall(step: int, steps: int) -> float:
    """Rises over 100 steps, and falls linearly to zero over the last 70%."""
    return min((step + 1) / min(100, steps / 4), 1.0, (steps - step) / (0.7 * steps))
