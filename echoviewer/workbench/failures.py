"""The table of a dataset's pairs, filled in the background; or of a folder that a batch has matched."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypeVar

from echomatch_core.evaluation.comparison import Difference
from echomatch_core.evaluation.map_quality import MEASURES
from echomatch_core.evaluation.report import Report
from echomatch_core.evaluation.worst import Ranking, WorstPair, worst_pairs
from echomatch_core.matching.batch import read_batch
from echoviewer.compute.jobs import Evaluate
from echoviewer.compute.labels import labels
from echoviewer.compute.process import Worker
from echoviewer.document.inputs import Inputs
from echoviewer.document.session import Column, Session
from echoviewer.figures.contact_sheet import sheet_session

T = TypeVar("T")


@dataclass(frozen=True)
class Entry:
    """One line of the table. Figures are times 100, but for the confidence, and NaN where there are none."""

    name: str
    inputs: Inputs
    iou: float = math.nan
    error: float = math.nan
    left_out: float = math.nan  # of the true pairs, by that error
    true_share: float = math.nan
    confidence: float = math.nan
    failure: str = ""
    fault: str = ""
    warning: str = ""
    columns: tuple[Column, ...] | None = None  # the saved match, in a batch
    measures: dict[str, float] = field(default_factory=dict)  # of the map's quality

    def value(self, key: str) -> Any:
        return self.measures.get(key, math.nan) if key in MEASURES else getattr(self, key)


class Failures:
    def __init__(self, worker: Worker) -> None:
        self.worker = worker
        self.batch: Path | None = None
        self.method = ""  # whose rows are listed
        self.filter = ""
        self.measure = "confidence"  # or one of the map's quality: the table's column that needs no truth
        self.order = ("iou", False)  # the key, and whether it descends
        self.ranking: Ranking = "iou"  # the score that is plotted, and that picks the worst pairs
        self._scored: Report | None = None  # by the labels that its columns had then
        self._columns: dict[str, Column] = {}  # by those labels
        self._labels: dict[str, str] = {}  # from those to the present ones
        self._asked = self._evaluated = Session()  # the second is what the rows are of
        self._batch_entries: list[Entry] = []
        self._derived: dict[tuple[object, ...], Any] = {}  # until more rows come

    def evaluate(self, session: Session) -> None:
        """What has been scored before, also by another window, comes from the cache."""
        if self.worker.busy:
            self.worker.stop()
        self._asked = session
        self.worker.submit(Evaluate(session))

    @property
    def report(self) -> Report | None:
        """Under the columns' present labels."""
        return self.kept("report", make=self._relabelled)

    def _relabelled(self) -> Report | None:
        if (scored := self._scored) is None:
            return None
        methods = {self._labels.get(name, name): own for name, own in scored.methods.items()}
        rows = [replace(row, method=self._labels.get(row.method, row.method)) for row in scored.rows]
        return replace(scored, methods=methods).with_rows(rows)

    def follow(self, columns: tuple[Column, ...]) -> None:
        """Take up the columns' labels. One that has been changed or removed keeps its scores, under another name."""
        present, renamed = dict(zip(labels(columns), columns, strict=True)), {}
        taken = set(present)
        for old, column in self._columns.items():
            new = next((label for label, own in present.items() if own.unlabelled == column.unlabelled), None)
            present.pop(new or "", None)
            renamed[old] = new or (f"{old}, earlier" if old in taken else old)
        if renamed != self._labels:
            listed = next((old for old in renamed if self._labels.get(old, old) == self.method), "")
            self._labels, self.method, self._derived = renamed, renamed.get(listed, self.method), {}

    def open_batch(self, folder: Path) -> None:
        self._batch_entries = [
            Entry(
                row.name,
                Inputs(a=str(row.file), b=str(row.file)),
                confidence=row.confidence,
                failure="failed" if row.fault else "not trusted" if row.warning else "",
                fault=row.fault,
                warning=row.warning,
                columns=(Column(map=str(row.file), label="saved match"),),
            )
            for row in read_batch(folder)
        ]
        self.worker.stop()
        self._scored, self.batch, self.order, self._derived = None, folder, ("confidence", False), {}

    def poll(self) -> None:
        for answer in self.worker.poll():
            if answer.kind == "failed":
                raise answer.value
            if isinstance(answer.value, Report):
                self.order = ("iou", False) if self.batch else self.order
                self._scored, self.batch, self.method = answer.value, None, next(iter(answer.value.methods))
                self._evaluated, columns = self._asked, self._asked.columns
                self._columns, self._labels = dict(zip(labels(columns), columns, strict=True)), {}
            elif answer.kind == "partial" and self._scored:
                self._scored.rows += answer.value
            self._derived = {}

    def kept(self, *key: object, make: Callable[[], T]) -> T:
        """What `make` gives, computed once for the rows that there are."""
        if key not in self._derived:
            self._derived[key] = make()
        return self._derived[key]

    def entries(self) -> list[Entry]:
        """Filtered and sorted. Pairs with a fault come first, and other missing figures last."""
        return self.kept("entries", self.method, self.filter, self.order, make=self._entries)

    def worst(self) -> list[WorstPair]:
        """Of the samples that are listed."""

        def make() -> list[WorstPair]:
            listed, rows = {entry.name for entry in self.entries()}, self.report and self.report.rows_of(self.method)
            return worst_pairs((row for row in rows or () if row.sample in listed), self.ranking)

        return self.kept("worst", self.method, self.filter, self.ranking, make=make)

    def sheet(self, session: Session) -> Session:
        """Their contact sheet: in the session's view and look, and with the settings that they were scored with."""
        column = next(own for old, own in self._columns.items() if self._labels.get(old, old) == self.method)
        then = self._evaluated
        display = session.display.changed(threshold=then.display.threshold)
        scored = session.changed(dataset=then.dataset, echo=then.echo, display=display)
        return sheet_session(scored, column, self.worst())

    def figures(self, method: str) -> dict[str, float]:
        report = self.report
        assert report is not None
        return self.kept("figures", method, make=lambda: report.figures(method))

    def difference(self, first: str, second: str, metric: str) -> Difference | None:
        if (report := self.report) is None:
            return None
        return self.kept(first, second, metric, make=lambda: report.difference(first, second, metric))

    def _entries(self) -> list[Entry]:
        words = self.filter.lower().split()
        found = [e for e in self.all_entries() if all(word in f"{e.name} {e.failure}".lower() for word in words)]
        key, descending = self.order

        def missing(entry: Entry) -> bool:
            return isinstance(value := entry.value(key), float) and math.isnan(value)

        known = sorted((e for e in found if not missing(e)), key=lambda e: e.value(key), reverse=descending)
        return sorted([*known, *filter(missing, found)], key=lambda entry: not entry.fault)

    def all_entries(self) -> list[Entry]:
        if self.report is None:
            return self._batch_entries if self.batch else []
        return [
            Entry(
                row.sample,
                Inputs(a=row.a, b=row.b),
                iou=100 * row.score.iou if row.score else math.nan,
                error=100 * row.score.geodesic_error if row.score else math.nan,
                left_out=100 * row.score.unmeasured_share if row.score else math.nan,
                true_share=100 * row.score.true_share if row.score else math.nan,
                confidence=row.confidence,
                failure="failed" if row.fault else row.failure,
                fault=row.fault,
                warning=row.warning,
                measures=row.measures,
            )
            for row in self.report.rows_of(self.method)
        ]
