"""Teaching the scan network, on pairs of simulated scans that are made as they are needed."""

from collections import defaultdict

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from echomatch_core.matching.checkpoints import checkpoint_file
from echomatch_core.model.checkpoint import load_checkpoint
from echomatch_core.model.scan_net import Affinity
from echomatch_core.training.objective import Context, warm_hold_fall
from echomatch_core.training.preset import CopyStage
from echomatch_core.training.scan_loss import Lesson
from echomatch_core.training.scan_sources import ScanSources

_UNRELATED = 0.03
_FIDELITY = 2.0  # the weight of staying as the first weights were, on rehearsed pairs
_GENTLE = 0.25  # on the rate, while it rehearses: a preset's rate also has to suit the template models


class ScanObjective:
    def __init__(self, stage: CopyStage, context: Context) -> None:
        self._stage, self._device, self.trained = stage, context.model.device, context.model.extractor
        self._sources, self._generated = ScanSources.of(context), ScanSources.generated()
        self._teacher = None
        if (start := context.preset.start_from) and stage.rehearsal:
            self._teacher = load_checkpoint(checkpoint_file(start)).model.extractor.to(self._device)

    def rate_factor(self, step: int) -> float:
        return warm_hold_fall(step, self._stage.steps) * (_GENTLE if self._teacher else 1)

    def losses(self, step: int, rng: np.random.Generator) -> dict[str, Tensor]:
        terms = defaultdict(list)
        for _ in range(self._stage.batch):
            for name, term in (lesson := self._lesson(self._sources, rng)).losses(self.trained(*lesson.inputs)).items():
                terms[name].append(term)
        for _ in range(self._stage.rehearsal if self._teacher else 0):
            assert self._teacher is not None
            inputs = self._lesson(self._generated, rng).inputs
            with torch.no_grad():
                before = self._teacher(*inputs).affinity
            terms["rehearsal"].append(_FIDELITY * _departure(self.trained(*inputs).affinity, before))
        return {name: torch.stack(values).mean() for name, values in terms.items()}

    def _lesson(self, sources: ScanSources, rng: np.random.Generator) -> Lesson:
        _, a, b = sources.pair(rng, _UNRELATED, self._stage.deformation)
        return Lesson.of((a, b), 2 * self._stage.vertices, rng, self._device)


def _departure(now: Affinity, before: Affinity) -> Tensor:
    """The divergence of the soft maps and of the overlaps from what they were."""
    terms = []
    for axis in (0, 1):
        old, new = (own.logits.log_softmax(1 - axis) for own in (before, now))
        terms.append((old.exp() * (old - new)).sum(1 - axis).mean())
        terms.append(functional.mse_loss(now.shared[axis].sigmoid(), before.shared[axis].sigmoid()))
    return torch.stack(terms).sum() / 2
