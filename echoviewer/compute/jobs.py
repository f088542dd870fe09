"""What a worker can be asked. Each job imports what it needs when it runs, in the worker's process."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol

from echomatch_core.progress import Progress
from echomatch_core.shapes.cache import Cache

if TYPE_CHECKING:  # the window hands in its first job before it has imported these
    from echomatch_core.evaluation.stress_plan import StressPlan
    from echoviewer.compute.gathered import CollectionRequest, Gathered
    from echoviewer.compute.solved import Request, Solved
    from echoviewer.document.session import Session

Send = Callable[[Any], None]  # passes a partial answer to the window


class Job(Protocol):
    def run(self, progress: Progress, send: Send, cache: Cache) -> Any: ...


@dataclass(frozen=True)
class Solve:
    request: Request
    shown: int = 0  # columns that are on the screen, which no early answer may take off it
    quiet: bool = False  # it sends no early answers

    def run(self, progress: Progress, send: Send, cache: Cache) -> Solved:
        from echoviewer.compute.solving import solve

        def early(so_far: Solved) -> None:
            if len(so_far.results) >= min(self.shown, len(self.request.columns)):
                send(so_far)

        return solve(self.request, cache, progress, None if self.quiet else early)


@dataclass(frozen=True)
class Begin:
    """Solves the pair that the window opens with."""

    session: Session

    def run(self, progress: Progress, send: Send, cache: Cache) -> Solved:
        from echoviewer.compute.solved import Request

        assert self.session.inputs is not None
        return Solve(Request.of(self.session, self.session.inputs)).run(progress, send, cache)


@dataclass(frozen=True)
class WarmUp:
    """Readies the worker for the echo's sliders. It has no answer."""

    request: Request

    def run(self, progress: Progress, send: Send, cache: Cache) -> None:
        from echoviewer.compute.solving import warm_up

        warm_up(self.request, cache, progress)


@dataclass(frozen=True)
class Gather:
    """Sends the shapes alone, and answers with their collection."""

    request: CollectionRequest

    def run(self, progress: Progress, send: Send, cache: Cache) -> Gathered:
        from echoviewer.compute.gathering import gather

        return gather(self.request, cache, progress, send)


@dataclass(frozen=True)
class Derive:
    """Answers with a collection's fused surface, in the pose of a shape; or with its variation."""

    request: CollectionRequest
    view: str
    pose: int | None = None

    def run(self, progress: Progress, send: Send, cache: Cache) -> Any:
        from echoviewer.compute.gathering import derived

        return derived(self.request, self.view, self.pose, cache, progress)


@dataclass(frozen=True)
class Evaluate:
    """Sends an empty report, and then its rows, a pair of shapes at a time."""

    session: Session

    def run(self, progress: Progress, send: Send, cache: Cache) -> None:
        from echomatch_core.processes import ProcessGroup
        from echoviewer.compute.scoring import evaluation

        own = self.session
        asked = own.dataset or "", own.columns, own.echo, own.display.threshold
        report, batches = evaluation(*asked, cache, progress, ProcessGroup())
        send(report)
        for rows in filter(None, batches):
            send(rows)


@dataclass(frozen=True)
class SweepSizes:
    """Answers with a sweep for each checkpoint, over the session's dataset or its pair."""

    session: Session
    over_dataset: bool

    def run(self, progress: Progress, send: Send, cache: Cache) -> dict[str, Any]:
        from echoviewer.compute.scoring import sweep_columns

        own = self.session
        over = (own.dataset or "") if self.over_dataset or own.inputs is None else own.inputs
        return sweep_columns(over, own.columns, own.echo, own.display.threshold, cache, progress)


@dataclass(frozen=True)
class Stress:
    """Sends the points of the session's columns on its dataset, a level at a time."""

    session: Session
    plan: StressPlan

    def run(self, progress: Progress, send: Send, cache: Cache) -> None:
        from echoviewer.compute.stressing import stress_points

        own = self.session
        asked = own.dataset or "", own.columns, self.plan, own.echo, own.display.threshold
        for points in stress_points(*asked, cache, progress):
            send(points)
