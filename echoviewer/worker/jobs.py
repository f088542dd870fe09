"""What a worker can be asked. Each job imports what it needs when it runs, in the worker's process."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

from echomatch_core.errors import InputError
from echomatch_core.progress import Progress, tracked
from echomatch_core.team import Team
from echoviewer.session.document import Session
from echoviewer.session.solved import Request, Solved

Send = Callable[[Any], None]  # passes a partial answer to the window


class Job(Protocol):
    def run(self, progress: Progress, send: Send) -> Any: ...


@dataclass(frozen=True)
class Solve:
    request: Request
    show_early: bool

    def run(self, progress: Progress, send: Send) -> Solved:
        from echoviewer.worker.solving import solve

        return solve(self.request, progress, send if self.show_early else None)


@dataclass(frozen=True)
class Evaluate:
    """Sends an empty report, and then the rows of this process's share, a pair of shapes at a time."""

    session: Session
    team: Team = field(default_factory=Team)

    def run(self, progress: Progress, send: Send) -> None:
        from echomatch_core.datasets.layouts import open_dataset
        from echomatch_core.evaluation.predictions import by_shape_pair
        from echomatch_core.evaluation.report import Report
        from echomatch_core.evaluation.rows import scored_rows
        from echoviewer.worker.methods import labels, method_of

        session, threshold = self.session, self.session.display.threshold
        progress("Loading the checkpoints", 0, 0)
        dataset = open_dataset(session.dataset or "")
        columns = [
            (name, c) for name, c in zip(labels(session.columns), session.columns, strict=True) if not c.is_for_one_pair
        ]
        if not columns:
            raise InputError("One pair's map cannot be scored on a dataset. Give a checkpoint, or a folder of maps.")
        methods = {name: method_of(column, session.dataset) for name, column in columns}
        settings = session.echo.model_dump() | {"threshold": threshold}
        send(Report(dataset, {name: method.provenance for name, method in methods.items()}, settings))
        groups = self.team.share(by_shape_pair(dataset.samples))
        batches = scored_rows([sample for group in groups for sample in group], methods, session.echo, threshold)
        for _ in tracked(groups, "Evaluating", progress):
            send(next(batches))


@dataclass(frozen=True)
class SweepSizes:
    """Answers with a sweep for each checkpoint, over the session's dataset or its pair."""

    session: Session
    over_dataset: bool

    def run(self, progress: Progress, send: Send) -> dict[str, Any]:
        from echomatch_core.datasets.layouts import open_dataset
        from echomatch_core.datasets.truth import Pair
        from echomatch_core.evaluation.predictions import by_shape_pair
        from echomatch_core.evaluation.sweep import sweep
        from echoviewer.worker.loading import load_inputs
        from echoviewer.worker.methods import labels, matcher_of

        session, sweeps = self.session, {}
        for name, column in zip(labels(session.columns), session.columns, strict=True):
            if column.checkpoint is None or not matcher_of(column).resolved():
                continue
            progress(f"Sweeping {name}", 0, 0)
            if self.over_dataset or session.inputs is None:
                groups = by_shape_pair(open_dataset(session.dataset or "").samples)
                pairs = (group[0].load() for group in tracked(groups, f"Sweeping {name}", progress))
            else:
                loaded = load_inputs(session.inputs)
                pairs = (Pair(*loaded.shapes, truth) for truth in [loaded.truth] if truth)
            sweeps[name] = sweep(matcher_of(column), pairs, session.echo, session.display.threshold)
        if not sweeps:
            raise InputError("A sweep needs an EchoMatch checkpoint: other methods and their maps have no echo.")
        return sweeps


@dataclass(frozen=True)
class DrawFigure:
    """Answers with the files written; or, with no `out`, with a small RGBA preview."""

    session: Session
    known: Solved | None  # spares the worker from computing the open pair again
    out: Path | None
    force: bool = False

    def run(self, progress: Progress, send: Send) -> Any:
        from echoviewer.figures.export import export_figure, preview

        if self.out is None:
            return preview(self.session, self.known, progress)
        return export_figure(self.session, self.out, self.force, self.known, progress)


@dataclass(frozen=True)
class WriteData:
    session: Session
    solved: Solved
    column: int
    out: Path
    kinds: tuple[str, ...]
    base: int
    force: bool = False

    def run(self, progress: Progress, send: Send) -> list[Path]:
        from echoviewer.exports.data import export_data

        progress("Writing the files", 0, 0)
        return export_data(self.session, self.solved, self.column, self.out, self.kinds, self.base, self.force)


@dataclass(frozen=True)
class WriteTransfer:
    """What the session carries across the map; or with `registered`, the map's source bent onto its target."""

    session: Session
    solved: Solved
    column: int
    out: Path
    registered: bool
    force: bool = False

    def run(self, progress: Progress, send: Send) -> list[Path]:
        from echoviewer.exports.carried import carried_files, registered_files, write_files
        from echoviewer.views.subject import Subject

        progress("Writing the files", 0, 0)
        subject, make = (
            Subject(self.solved, self.session.display),
            registered_files if self.registered else carried_files,
        )
        return write_files(make(subject, self.solved.results[self.column]), self.session, self.out, self.force)


@dataclass(frozen=True)
class WriteReport:
    report: Any
    out: Path

    def run(self, progress: Progress, send: Send) -> list[Path]:
        from echoviewer.figures.plots import write_report

        progress("Writing the report", 0, 0)
        return write_report(self.report, self.out)
