"""What the exporting worker can be asked. Each job imports what it needs when it runs, in that process."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from echomatch_core.progress import Progress
from echomatch_core.shapes.cache import Cache
from echoviewer.compute.gathered import CollectionRequest
from echoviewer.compute.jobs import Send
from echoviewer.compute.solved import Solved
from echoviewer.document.outputs import check_outputs
from echoviewer.document.session import Session


@dataclass(frozen=True)
class DrawFigure:
    """Answers with the files written; or, with no `out`, with a preview."""

    session: Session
    known: Solved | None  # spares the worker from computing the open pair again
    out: Path | None
    force: bool = False

    def run(self, progress: Progress, send: Send, cache: Cache) -> Any:
        from echoviewer.figures.export import export_figure, preview

        known = self.known and self.known.sharing(cache)
        if self.out is None:
            return preview(self.session, known, cache, progress)
        return export_figure(self.session, self.out, self.force, known, progress, cache=cache)


@dataclass(frozen=True)
class WriteData:
    session: Session
    solved: Solved
    column: int
    out: Path
    kinds: tuple[str, ...]
    base: int
    force: bool = False

    def run(self, progress: Progress, send: Send, cache: Cache) -> list[Path]:
        from echoviewer.exports.data import export_data

        progress("Writing the files", 0, 0)
        return export_data(self.solved, self.session.display, self.column, self.out, self.kinds, self.base, self.force)


@dataclass(frozen=True)
class WriteTransfer:
    """What the session carries across the map; or with `registered`, the map's source bent onto its target."""

    session: Session
    solved: Solved
    column: int
    out: Path
    registered: bool
    force: bool = False

    def run(self, progress: Progress, send: Send, cache: Cache) -> list[Path]:
        from echoviewer.exports.carried import carried_files, registered_files, write_files

        progress("Writing the files", 0, 0)
        solved, result, display = self.solved, self.solved.results[self.column], self.session.display
        if self.registered:
            files = registered_files(solved, result, "ab".index(display.source), display.threshold)
        else:
            files = carried_files(solved, result, display.threshold)
        return write_files(files, solved.request.paths, self.out, self.force)


@dataclass(frozen=True)
class WriteCollection:
    session: Session
    out: Path
    kinds: tuple[str, ...]
    base: int = 0
    force: bool = False

    def run(self, progress: Progress, send: Send, cache: Cache) -> list[Path]:
        from echoviewer.exports.collection import export_collection

        assert self.session.collection is not None
        asked = CollectionRequest.of(self.session), self.session.collection, self.out, self.kinds, self.base
        return export_collection(*asked, self.force, cache, progress)


@dataclass(frozen=True)
class WriteReport:
    report: Any
    out: Path

    def run(self, progress: Progress, send: Send, cache: Cache) -> list[Path]:
        from echoviewer.figures.plots import write_report

        progress("Writing the report", 0, 0)
        return write_report(self.report, self.out)


@dataclass(frozen=True)
class WriteStress:
    points: tuple[Any, ...]
    out: Path
    force: bool = False

    def run(self, progress: Progress, send: Send, cache: Cache) -> list[Path]:
        from echoviewer.figures.sweeps import sweep_files, write_stress

        progress("Writing the stress curves", 0, 0)
        check_outputs(sweep_files(self.out), [], self.force)
        return write_stress(self.points, self.out)
