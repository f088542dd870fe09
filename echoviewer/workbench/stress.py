"""The window's stress curves, which come in a level at a time."""

from typing import TYPE_CHECKING

from echomatch_core.evaluation.stress_plan import StressPlan
from echoviewer.compute.jobs import Stress
from echoviewer.compute.process import Worker
from echoviewer.document.session import Session

if TYPE_CHECKING:
    from echomatch_core.evaluation.stress import Point


class StressCurves:
    def __init__(self, worker: Worker) -> None:
        self.worker = worker
        self.harm, self.pairs, self.draws = "noise", 10, 1
        self._points: dict[str, list[Point]] = {}  # by harm
        self._dataset: str | None = None  # that they are of

    def points(self, session: Session) -> "list[Point]":
        """Of the chosen harm."""
        return self._points.get(self.harm, []) if session.dataset == self._dataset else []

    def start(self, session: Session) -> None:
        if self.worker.busy:
            self.worker.stop()
        self._points = (self._points if session.dataset == self._dataset else {}) | {self.harm: []}
        self._dataset = session.dataset
        self.worker.submit(Stress(session, StressPlan((self.harm,), pairs=self.pairs, draws=self.draws)))

    def poll(self) -> None:
        for answer in self.worker.poll():
            if answer.kind == "failed":
                raise answer.value
            if answer.kind == "partial":
                self._points[answer.value[0].harm] += answer.value
