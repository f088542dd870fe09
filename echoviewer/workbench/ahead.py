"""Working ahead: a worker of its own solves the pairs around the open one in a table, before they are wanted."""

from collections.abc import Sequence
from dataclasses import dataclass

from echomatch_core.io.folders import stamp
from echoviewer.compute.jobs import Solve
from echoviewer.compute.process import Worker
from echoviewer.compute.solved import Request, Solved

STEPS = (1, 2, -1, 3)  # from the open row, in the order in which they are solved


@dataclass(frozen=True, eq=False)
class _Task:
    request: Request
    files: object  # their state when it began


class Ahead:
    def __init__(self, worker: Worker, is_wanted: bool = True) -> None:
        self.worker, self.is_wanted = worker, is_wanted
        self._running: _Task | None = None
        self._done: dict[_Task, Solved | None] = {}  # None for one that failed, which says so when it is opened

    @property
    def ready(self) -> list[Request]:
        return [task.request for task, solved in self._done.items() if solved]

    def want(self, requests: Sequence[Request]) -> list[Solved]:
        """Go on with these, the first first, and forget all others. Returns those that have just been solved."""
        new = []
        for answer in self.worker.poll():
            if self._running and answer.number == self.worker.latest and answer.kind != "partial":
                self._done[self._running], self._running = answer.value if answer.kind == "done" else None, None
                new += [answer.value] * (answer.kind == "done")
        self._done = {task: solved for task, solved in self._done.items() if task.request in requests}
        done = [task.request for task in self._done]
        if not self.worker.busy and (request := next((own for own in requests if own not in done), None)):
            self._running = _Task(request, stamp(*request.paths))
            self.worker.submit(Solve(request, quiet=True))
        return new

    def solved(self, request: Request) -> Solved | None:
        """Its answer, unless a file has changed since."""
        return next((solved for task, solved in self._done.items() if self._is_for(task, request)), None)

    def exchanged(self, worker: Worker, request: Request) -> Worker | None:
        """The worker that is now solving it, if ours is. The given one takes its place."""
        if not (self._running and self._is_for(self._running, request)):
            return None
        ours, self.worker, self._running = self.worker, worker, None
        return ours

    def _is_for(self, task: _Task, request: Request) -> bool:
        return task.request == request and task.files == stamp(*request.paths)

    def stop(self) -> None:
        self.worker.stop()
        self._running, self._done = None, {}
