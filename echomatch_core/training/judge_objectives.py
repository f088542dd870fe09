"""Teaching the small parts of a model of scans from trials: its judge, its head, and its confidence."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from safetensors.numpy import load_file
from torch import Tensor, nn
from torch.nn import functional

from echomatch_core.matching.matcher import Matcher
from echomatch_core.methods.scans import Scans
from echomatch_core.model.scan_model import ScanModel
from echomatch_core.progress import tracked
from echomatch_core.registration.search import Search
from echomatch_core.shapes.cache import Cache
from echomatch_core.training.objective import Context, warm_hold_fall
from echomatch_core.training.prepared import Arrays, keep
from echomatch_core.training.preset import TrialStage
from echomatch_core.training.scan_sources import ScanSources
from echomatch_core.training.scan_trials import Trial

_ROWS = 512  # of a step


class _FromTrials:
    """A subclass names its `trained` part, and for each loss the arrays of the inputs and of the truth."""

    _folder = "trials"

    def __init__(self, stage: TrialStage, context: Context[ScanModel]) -> None:
        self._stage, self._model = stage, context.model.eval()
        files = [context.scratch / self._folder / f"{index:05}.safetensors" for index in range(stage.pairs)]
        missing = [index for index in context.processes.share(range(stage.pairs)) if not files[index].exists()]
        if missing:
            method, sources = Matcher(self._model).method, ScanSources.of(context, self._folder != "trials")
            assert isinstance(method, Scans)
            if context.preset.copies and context.preset.copies.rehearsal:
                sources = sources.rehearsing()
            for index in tracked(missing, "Registering simulated pairs", context.progress):
                rng = np.random.default_rng([context.preset.seed, len(self._folder), index])
                keep(files[index], self._record(Trial.drawn(method, sources, rng), method, rng))
        context.processes.wait()
        records = [load_file(file) for file in files]
        self._arrays = {
            name: torch.from_numpy(np.concatenate([record[name] for record in records if name in record])).to(
                self._model.device
            )
            for name in {name for record in records for name in record}
        }

    def rate_factor(self, step: int) -> float:
        return warm_hold_fall(step, self._stage.steps)

    def _record(self, trial: Trial, method: Scans, rng: np.random.Generator) -> Arrays:
        return trial.record(method, rng)

    def _loss(self, part: Callable[[Tensor], Any], inputs: str, truth: str, rng: np.random.Generator) -> Tensor:
        """Zero, if no trial gave such inputs."""
        if inputs not in self._arrays:
            assert isinstance(part, nn.Module)
            return 0 * next(part.parameters()).sum()
        rows = rng.integers(len(self._arrays[inputs]), size=_ROWS)
        return functional.binary_cross_entropy_with_logits(part(self._arrays[inputs][rows]), self._arrays[truth][rows])


class JudgeObjective(_FromTrials):
    @property
    def trained(self) -> nn.Module:
        return self._model.judge

    def losses(self, step: int, rng: np.random.Generator) -> dict[str, Tensor]:
        return {"verdicts": self._loss(self._model.judge, "figures", "verdicts", rng)}


class OverlapObjective(_FromTrials):
    @property
    def trained(self) -> nn.Module:
        return self._model.head

    def losses(self, step: int, rng: np.random.Generator) -> dict[str, Tensor]:
        return {"overlap": self._loss(self._model.head, "cues", "shared", rng)}


class CalibrationObjective(_FromTrials):
    """Two logistic regressions, on whole searches of subjects that nothing else has trained on."""

    _folder = "calibration"

    @property
    def trained(self) -> nn.Module:
        return self._model.calibrations

    def losses(self, step: int, rng: np.random.Generator) -> dict[str, Tensor]:
        return {name: self._loss(part, name, f"{name} right", rng) for name, part in self._model.calibrations.items()}

    def _record(self, trial: Trial, method: Scans, rng: np.random.Generator) -> Arrays:
        search = Search(method.model, (trial.scans[0].subject, trial.scans[1].subject))
        next(steps := search.steps())
        plan = method.body_plan(*trial.scans, search, Cache())
        for _ in steps:
            pass
        found = {"scans": (search.standing(0), trial.scores(search.best))}
        found |= {"bodies": (plan.figures, trial.scores(plan.judged))} if plan else {}
        record: Arrays = {}
        for name, (figures, scores) in found.items():
            rows = {name: figures, f"{name} right": [trial.is_right(*scores)], f"{name} scores": scores}
            record |= {key: np.array([row], dtype=np.float32) for key, row in rows.items()}
        return record
