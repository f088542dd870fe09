"""Previews and exports, in a process of their own so that the live window is left alone."""

from dataclasses import replace
from pathlib import Path

from echoviewer.compute.process import Worker
from echoviewer.document.outputs import Exists, is_video
from echoviewer.views.preview import Preview
from echoviewer.workbench.export_jobs import (
    DrawFigure,
    WriteCollection,
    WriteData,
    WriteReport,
    WriteStress,
    WriteTransfer,
)

Replacing = DrawFigure | WriteData | WriteTransfer | WriteCollection | WriteStress  # these ask before they replace
Export = Replacing | WriteReport


class Exporting:
    def __init__(self, worker: Worker) -> None:
        self.worker = worker
        self.preview: Preview | None = None
        self.question: str | None = None  # the file that an export would replace
        self._queue: list[Export] = []  # unlike other work, no export may be dropped for a newer one
        self._running: Export | None = None
        self._refused: Replacing | None = None

    def submit(self, job: Export) -> None:
        self._queue = [*(queued for queued in self._queue if queued.out is not None), job]
        self._start_next()

    def answer(self, replace_it: bool) -> None:
        job, self._refused, self.question = self._refused, None, None
        if replace_it and job:
            self.submit(replace(job, force=True))

    @property
    def writing(self) -> bool:
        return any(job and job.out is not None for job in (self._running, *self._queue))

    @property
    def is_filming(self) -> bool:
        job = self._running
        return isinstance(job, DrawFigure) and job.out is not None and is_video(job.out)

    def stop(self) -> None:
        """The export that is under way. Those that wait go on."""
        self.worker.stop()
        self._running = None
        self._start_next()

    def poll(self) -> list[Path]:
        """The files that have been written since the last call."""
        written: list[Path] = []
        for answer in self.worker.poll():
            job, self._running = self._running, None
            if isinstance(answer.value, Exists) and isinstance(job, Replacing):
                self._refused, self.question = job, str(answer.value).partition(": exists")[0]
            elif answer.kind == "failed":
                raise answer.value
            elif job and job.out is None:
                self.preview = answer.value
            else:
                written += answer.value
        self._start_next()
        return written

    def _start_next(self) -> None:
        if self._queue and self._running is None:
            self._running = self._queue.pop(0)
            self.worker.submit(self._running)
