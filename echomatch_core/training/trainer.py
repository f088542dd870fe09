"""The one trainer. A step's randomness comes from its number, so a resumed run equals an unbroken one."""

import io
import shutil
import time
from collections import defaultdict
from contextlib import nullcontext, suppress
from copy import deepcopy
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch

from echomatch_core import __version__
from echomatch_core.datasets.samples import Sample
from echomatch_core.errors import InputError, explained
from echomatch_core.evaluation.metrics import Score, score, summarise
from echomatch_core.evaluation.predictions import predictions
from echomatch_core.matching.matcher import Matcher
from echomatch_core.model.checkpoint import save_checkpoint, set_weights
from echomatch_core.model.devices import choose_device
from echomatch_core.processes import ProcessGroup
from echomatch_core.progress import Progress, silent
from echomatch_core.storage import write_bytes
from echomatch_core.training.anchor_objective import AnchorObjective
from echomatch_core.training.attention_objective import AttentionObjective
from echomatch_core.training.copy_objective import CopyObjective
from echomatch_core.training.data import training_data, validation_samples
from echomatch_core.training.head_objective import HeadObjective
from echomatch_core.training.judge_objectives import CalibrationObjective, JudgeObjective, OverlapObjective
from echomatch_core.training.objective import Context, Objective
from echomatch_core.training.pair_objective import PairObjective
from echomatch_core.training.preset import Preset, Stage
from echomatch_core.training.reporter import Reporter, Stopped
from echomatch_core.training.run_folder import RunFolder, RunRecord, Status
from echomatch_core.training.scan_objective import ScanObjective
from echomatch_core.training.starting import starting_model
from echomatch_core.training.stepper import Stepper


class _Kind(NamedTuple):
    objective: Any
    task: str
    seed: int


_STAGES = {
    "anchors": _Kind(AnchorObjective, "Training the extractor", 0),
    "head": _Kind(HeadObjective, "Training the head", 1),
    "pairs": _Kind(PairObjective, "Training on pairs", 2),
    "copies": _Kind(CopyObjective, "Tuning the extractor", 3),
    "attention": _Kind(AttentionObjective, "Training the attention", 4),
}
_SCAN_STAGES = {
    "copies": _Kind(ScanObjective, "Training the network", 5),
    "judge": _Kind(JudgeObjective, "Training the judge", 6),
    "head": _Kind(OverlapObjective, "Training the head", 7),
    "calibration": _Kind(CalibrationObjective, "Calibrating the confidence", 8),
}
_LOG_EVERY = 20  # steps; fewer in a stage that would have under _FEWEST_LOGGED lines
_FEWEST_LOGGED = 25
_SAVE_EVERY = 20.0  # seconds
_MOST_NAN_STEPS = 20  # in a row


def train(
    preset: Preset,
    data: str | Path,
    out: str | Path,
    device: str | None = None,
    progress: Progress = silent,
    keep_prepared: bool = False,
) -> Status:
    """Train, or resume the run in `out`, until it is finished or asked to stop.

    Under `torchrun` every process calls this. Each takes batches of its own, and the first keeps the folder.
    """
    run, split, processes = RunFolder(Path(out)), training_data(Path(data), preset), ProcessGroup.joined()
    trimmed = not run.exists or run.record().trimmed
    record = RunRecord(
        data=str(split.root), data_digest=split.digest, preset=preset, processes=processes.size, trimmed=trimmed
    )
    run.check_accepts(record)
    preset = preset.trimmed(processes.size) if trimmed else preset
    model = starting_model(preset, resuming=run.state.exists()).to(choose_device(device))
    processes.wait()
    with run.claimed(record) if processes.leads else nullcontext():
        processes.wait()
        reporter = Reporter(run, progress, processes.leads)
        try:
            Trainer(Context(model, preset, split, run.scratch, reporter, processes), run, reporter).run()
        except Stopped:
            return reporter.end("stopped")
        except Exception as error:
            if processes.size > 1 and run.stop_requested():  # another process has stopped while this one waited for it
                return reporter.end("stopped")
            with suppress(InputError):  # on a full disk
                reporter.end("failed", str(explained(error) or error))
            raise
        if processes.leads and not keep_prepared:
            shutil.rmtree(run.scratch, ignore_errors=True)
        return reporter.end("finished")


class Trainer:
    def __init__(self, context: Context, run: RunFolder, reporter: Reporter) -> None:
        self._context, self._run, self._report = context, run, reporter
        self._preset, self._model, self._processes = context.preset, context.model, context.processes
        self._kinds = _SCAN_STAGES if self._preset.model.scans else _STAGES
        self._step = 0  # counted through all stages
        self._best: float | None = None  # in this stage; higher is better
        self._optimiser_states: list[dict[str, Any]] = []
        self._started = time.monotonic()
        if run.state.exists():
            self._resume()
        self._validation: tuple[Sample, ...] = ()
        if self._processes.leads:
            run.rewind_log(self._step)
            if self._step < self._preset.steps:
                self._validation = validation_samples(context.data, self._preset, run.scratch, reporter)

    def run(self) -> None:
        start = 0
        if self._step == 0 and self._validation and not self._run.log():
            self._log(next(iter(self._preset.stages)), {"validation": self._validate(self._report)})
        for name, stage in self._preset.stages.items():
            self._report.step = self._step
            if self._step < start + stage.steps:
                self._run_stage(name, stage, self._kinds[name].objective(stage, self._context), start)
            start += stage.steps
        self._processes.wait()

    def _run_stage(self, name: str, stage: Stage, objective: Objective, start: int) -> None:
        if self._step == start:
            self._best, self._optimiser_states = None, []
        stepper = Stepper(objective, stage, self._processes, self._optimiser_states)
        recent: dict[str, list[float]] = defaultdict(list)
        failures, saved_at, leads = 0, time.monotonic(), self._processes.leads
        log_every = min(_LOG_EVERY, max(1, stage.steps // _FEWEST_LOGGED))

        for step in range(self._step - start, stage.steps):
            seed = [self._preset.seed, self._kinds[name].seed, step, *([] if leads else [self._processes.rank])]
            outcome = stepper.step(step, seed, self._run.stop_requested())
            self._model.keep_times_positive()
            self._step = self._report.step = start + step + 1
            failures = 0 if outcome.losses else failures + 1
            if failures == _MOST_NAN_STEPS:
                raise InputError(f"The loss was NaN {failures} steps in a row. Lower '{name}.rate', or check the data.")
            if failures:
                self._log(name, {"skipped": "the loss was NaN, so the update before this step was undone"})
            for term, value in outcome.losses.items():
                recent[term].append(value)

            milestone = (step + 1) % self._preset.validate_every == 0 or step + 1 == stage.steps
            if recent and (milestone or (step + 1) % log_every == 0):
                self._log(name, {"rate": outcome.rate} | {term: float(np.mean(v)) for term, v in recent.items()})
                recent.clear()
            if leads and milestone:
                self._keep_milestone(name)
            if leads and (milestone or outcome.stopping or time.monotonic() - saved_at > _SAVE_EVERY):
                self._save(stepper.optimisers)
                saved_at = time.monotonic()
            self._report(self._kinds[name].task, step + 1, stage.steps, may_stop=outcome.stopping)

    def _keep_milestone(self, stage: str) -> None:
        """Within a stage the best weights are those that validate best; with no validation, the latest."""
        figures = self._validate()
        if figures:
            self._log(stage, {"validation": figures})
        merit = figures.get("miou", 0) if stage in ("head", "attention") else -figures.get("geodesic_error", 0)
        provenance = self._provenance() | ({"validation": figures} if figures else {})
        save_checkpoint(self._run.step_file(self._step), self._model, provenance)
        if self._best is None or merit >= self._best:
            self._best = merit
            save_checkpoint(self._run.best, self._model, provenance)

    def _validate(self, progress: Progress = silent) -> dict[str, float]:
        if not self._validation:
            return {}
        scores: list[Score] = []
        for _, pair, match in predictions(self._validation, Matcher(deepcopy(self._model).eval())):
            scores.append(score(pair, match))
            progress("Validating the starting weights", len(scores), len(self._validation))
        figures = summarise(scores)
        return {name: value for name, value in figures.items() if np.isfinite(value)}

    def _log(self, stage: str, entries: dict[str, Any]) -> None:
        if self._processes.leads:
            self._run.append_log({"step": self._step, "stage": stage, "seconds": self._seconds()} | entries)

    def _seconds(self) -> float:
        return round(time.monotonic() - self._started, 1)

    def _provenance(self) -> dict[str, Any]:
        preset = self._preset.model_dump(mode="json", exclude={"model", "start_from"}, exclude_none=True)
        for part in (preset, *preset["sources"]):  # a checkpoint travels, so it names no folder of this machine
            part |= {key: Path(value).name for key, value in part.items() if Path(str(value)).is_absolute()}
        origin = {"started_from": Path(self._preset.start_from).name} if self._preset.start_from else {}
        return origin | {
            "echoviewer": __version__,
            "data": self._context.data.description,
            "preset": preset,
            "step": self._step,
            "seconds": self._seconds(),
            "device": self._model.device.type,
        }

    def _save(self, optimisers: list[torch.optim.Optimizer]) -> None:
        state = {
            "step": self._step,
            "best": self._best,
            "seconds": self._seconds(),
            "model": self._model.state_dict(),
            "optimisers": [optimiser.state_dict() for optimiser in optimisers],
        }
        save_checkpoint(self._run.last, self._model, self._provenance())
        if self._best is None and not self._run.saved_steps():
            save_checkpoint(self._run.best, self._model, self._provenance())
        torch.save(state, content := io.BytesIO())  # torch's own writer would hide why a disk refuses it
        write_bytes(self._run.state, content.getvalue())

    def _resume(self) -> None:
        try:
            state = torch.load(self._run.state, map_location="cpu", weights_only=True)
        except Exception as error:  # the unpickler raises whatever the damage leads it to
            raise InputError(
                f"{self._run.state}: is damaged. To go on from the weights, train into a new folder with "
                f"--set start_from={self._run.last}."
            ) from error
        set_weights(self._model, state["model"], self._run.state)
        self._step, self._best, self._optimiser_states = state["step"], state["best"], state["optimisers"]
        self._started -= state["seconds"]
