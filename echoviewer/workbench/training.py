"""Starting a trainer, and watching any run folder. The trainer is a process of its own, which outlives the window."""

import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from echomatch_core.errors import InputError
from echomatch_core.io.folders import stamp
from echomatch_core.storage import read_text
from echomatch_core.training.preset import Preset, check_start, load_preset
from echomatch_core.training.run_folder import RunFolder, RunRecord, Status
from echoviewer.workbench.launching import detached

_LOOK_EVERY = 0.7  # seconds


def train_arguments(preset: str, data: str, out: str, changes: Sequence[str]) -> list[str]:
    return ["train", preset, "--data", data, "--out", out, *(word for change in changes for word in ("--set", change))]


class Training:
    def __init__(self) -> None:
        self.run: RunFolder | None = None
        self.preset: Preset | None = None
        self.status = Status()
        self.log: list[dict[str, Any]] = []
        self.stopping = False
        self._process: subprocess.Popen[bytes] | None = None
        self._looked_at = 0.0
        self._weights: object = ()
        self._log_stamp: object = ()

    @property
    def running(self) -> bool:
        return self.status.state == "running"

    def attach(self, folder: Path) -> None:
        run = RunFolder(folder)
        self._watch(run, run.record().preset, None)

    def start(self, preset: str, data: str, out: str, changes: Sequence[str]) -> None:
        """What can be checked at once is, so that a mistake leaves no folder behind."""
        from echomatch_core.training.data import training_data  # slow, and the window has yet to appear

        if not data or not out:
            raise InputError("Choose the data, and a folder for the run.")
        recipe, run = load_preset(preset, changes), RunFolder(Path(out).expanduser())
        if not run.state.exists():
            check_start(recipe)
        split = training_data(Path(data).expanduser(), recipe)
        run.check_accepts(RunRecord(data=str(split.root), data_digest=split.digest, preset=recipe))
        if run.is_running():
            raise InputError(f"{out}: is being trained already. Attach to it instead.")
        try:
            run.path.mkdir(parents=True, exist_ok=True)
            with (run.path / "console.txt").open("wb") as console:
                process = subprocess.Popen(
                    [
                        sys.executable,
                        "-m",
                        "echoviewer",
                        *train_arguments(preset, str(split.root), str(run.path), changes),
                    ],
                    stdin=subprocess.DEVNULL,
                    stdout=console,
                    stderr=subprocess.STDOUT,
                    **detached(sys.platform),
                )
        except OSError as error:
            raise InputError(f"{out}: cannot be written: {error.strerror}.") from error
        self._watch(run, recipe, process)

    def resume(self) -> None:
        if self.run:
            self.start(str(self.run.path / "preset.yaml"), self.run.record().data, str(self.run.path), ())

    def stop(self) -> None:
        self.stopping = self.running

    def poll(self) -> bool:
        """Whether the run has new weights. Raises if a trainer that was started here has failed."""
        if self.run is None or time.monotonic() - self._looked_at < _LOOK_EVERY:
            return False
        self._looked_at, self.status = time.monotonic(), self.run.status(self.status)
        if (now := stamp(self.run.path / "log.jsonl")) != self._log_stamp:
            self._log_stamp, self.log = now, self.run.log()
        if self.stopping and self.running:  # again each time: a trainer that is starting clears the request
            self.run.request_stop()
        if self._process and self._process.poll() is None and not self.running:
            self.status = Status(state="running", task="Starting", step=self.status.step)
        elif self._process and self._process.returncode is not None:
            failed, self._process = self._process.returncode, None
            if failed:
                said = read_text(self.run.path / "console.txt").strip().splitlines() or ["it was killed."]
                raise InputError(f"Training stopped: {self.status.task if self.status.state == 'failed' else said[-1]}")
        self.stopping &= self.running
        old, self._weights = self._weights, stamp(self.run.last)
        return self._weights != old and self.run.last.exists()

    def _watch(self, run: RunFolder, preset: Preset, process: "subprocess.Popen[bytes] | None") -> None:
        self.run, self.preset, self._process, self.stopping = run, preset, process, False
        self.status, self._looked_at, self._weights, self._log_stamp = Status(), 0.0, (), ()
        self.poll()
        self._weights = ()
