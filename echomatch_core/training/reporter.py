"""A trainer's progress, passed to its caller and written to its run folder."""

import time
from contextlib import suppress
from typing import Literal

from echomatch_core.errors import WriteError
from echomatch_core.progress import Progress, silent
from echomatch_core.training.run_folder import RunFolder, Status

_WRITE_EVERY = 0.5  # seconds


class Stopped(Exception):
    """A stop was asked for, and all that is needed to resume is saved."""


class Reporter:
    def __init__(self, run: RunFolder, progress: Progress, leads: bool = True) -> None:
        """Of several processes, only the one that leads reports."""
        self._run, self._progress = run, progress if leads else silent
        self._write = run.set_status if leads else lambda status: None
        self.step = 0
        self._status = Status(state="running", task="Starting")
        self._marks: list[tuple[float, int]] = []  # recent times and counts of the task
        self._write(self._status)

    def __call__(self, task: str, done: int, total: int, may_stop: bool = True) -> None:
        """Raises Stopped if that was asked for, and the caller has nothing unsaved."""
        self._progress(task, done, total)
        now = time.monotonic()
        if task != self._status.task:
            self._marks = []
        if not self._marks or now - self._marks[-1][0] > _WRITE_EVERY:
            self._marks = [*self._marks[-240:], (now, done)]
            then, done_then = self._marks[0]
            left = (now - then) / (done - done_then) * (total - done) if done > done_then else None
            self._status = Status(state="running", task=task, done=done, total=total, step=self.step, seconds_left=left)
            with suppress(WriteError):  # a reader that holds the file is no reason to end a run
                self._write(self._status)
        if may_stop and self._run.stop_requested():
            raise Stopped

    def end(self, state: Literal["stopped", "finished", "failed"], cause: str = "") -> Status:
        status = Status(state=state, task=cause, step=self.step)
        self._write(status)
        return status
