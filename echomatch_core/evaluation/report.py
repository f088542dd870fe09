"""An evaluation's figures, with what produced them, and its files."""

import json
import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from echomatch_core import __version__
from echomatch_core.datasets.samples import Dataset
from echomatch_core.errors import InputError
from echomatch_core.evaluation.comparison import Difference, confidence_correlation, interval, paired_difference
from echomatch_core.evaluation.map_quality import IDEAL, MEASURES
from echomatch_core.evaluation.metrics import PCK_THRESHOLDS, Score, mean_of_known, pck, summarise
from echomatch_core.evaluation.rows import REFERENCE, Row
from echomatch_core.evaluation.tables import COLUMNS, LEFT_OUT, latex_table
from echomatch_core.io.tables import csv_text
from echomatch_core.nesting import parse_json
from echomatch_core.storage import write_together

FORMAT = 1
REPORT_FILES = ("summary.json", "pairs.csv", "table.csv", "table.tex", "pck.pdf")
_OF_THE_MAP = ("geodesic_error", "auc", "auc_with_overlap", LEFT_OUT)
ALL = "(all)"  # the block that pools the others


@dataclass(eq=False)
class Report:
    """Usable while its rows are still coming in."""

    dataset: Dataset
    methods: dict[str, dict[str, Any]]  # each one's provenance, by name
    settings: dict[str, Any]
    rows: list[Row] = field(default_factory=list)
    others: tuple[Dataset, ...] = ()  # further datasets that the rows are of
    grouped_by: str = ""  # what the rows' `group` is, if they have one

    @property
    def datasets(self) -> tuple[Dataset, ...]:
        return self.dataset, *self.others

    def with_rows(self, rows: Iterable[Row]) -> "Report":
        """In the dataset's order, however they came in, so that the same scores give the same files."""
        places = {name: at for at, name in enumerate((*self.methods, REFERENCE))}
        samples = {sample.name: at for at, sample in enumerate(self.dataset.samples)}
        return replace(self, rows=sorted(rows, key=lambda row: (samples[row.sample], places[row.method])))

    def blocks(self) -> dict[str, "Report"]:
        """A report for each group, and then this whole one. With no groups, that alone and unnamed."""
        if not self.grouped_by:
            return {"": self}
        groups = dict.fromkeys(row.group for row in self.rows)
        parts = {name: [row for row in self.rows if row.group == name] for name in groups}
        return {name: replace(self, rows=rows, grouped_by="") for name, rows in parts.items()} | {ALL: self}

    def rows_of(self, method: str) -> list[Row]:
        return [row for row in self.rows if row.method == method]

    def scores(self, method: str) -> list[Score]:
        return [row.score for row in self.rows_of(method) if row.score]

    def figures(self, method: str) -> dict[str, float]:
        """NaN where there is none: the reference has no map."""
        scores = self.scores(method)
        figures = summarise(scores) if scores else dict.fromkeys(COLUMNS, np.nan)
        return figures | dict.fromkeys(_OF_THE_MAP, np.nan) if method == REFERENCE else figures

    def table(self) -> dict[str, dict[str, float]]:
        return {name: self.figures(name) for name in (*self.methods, REFERENCE)}

    def title(self, method: str) -> str:
        """For a table's row: it says if the maps were refined."""
        return method + " (refined)" * bool(self.methods.get(method, {}).get("refined"))

    def titled_table(self) -> dict[str, dict[str, float]]:
        """By title; but by name where the title is another row's name."""
        table = self.table()
        return {name if self.title(name) in table else self.title(name): figures for name, figures in table.items()}

    def trust(self, method: str) -> dict[str, float]:
        """The mean confidence, and how many samples have a warning."""
        rows = self.rows_of(method)
        return {
            "confidence": mean_of_known([row.confidence for row in rows]),
            "warned_samples": sum(bool(row.warning) for row in rows),
        }

    def measures(self, method: str) -> dict[str, float]:
        """The maps' quality and the time, as means over the samples that have them."""
        rows = [row for row in self.rows_of(method) if not row.fault]
        means = {name: mean_of_known([row.measures.get(name, np.nan) for row in rows]) for name in MEASURES}
        return means | {"seconds_per_pair": mean_of_known([row.seconds for row in rows if method != REFERENCE])}

    def true_measures(self) -> dict[str, float]:
        """The true maps' quality, as means over the samples: what to hold a method's against."""
        known = {(row.a, row.b): row.true_measures for row in self.rows if row.true_measures}.values()
        return {name: mean_of_known([own[name] for own in known]) for name in MEASURES}

    def causes(self, method: str) -> dict[str, int]:
        """How many samples have each cause of failure, the commonest first."""
        return dict(Counter(row.failure for row in self.rows_of(method) if row.failure).most_common())

    def intervals(self, method: str) -> dict[str, tuple[float, float]]:
        return {metric: interval(self.rows_of(method), metric) for metric in ("miou", "geodesic_error")}

    def difference(self, first: str, second: str, metric: str) -> Difference | None:
        return paired_difference(self.rows_of(first), self.rows_of(second), metric)

    def summary(self) -> dict[str, dict[str, Any]]:
        """Each method's name, and the reference's, to its figures and their origin."""
        origin = {
            "format": FORMAT,
            "echoviewer": __version__,
            "data": "; ".join(str(own.folder) for own in self.datasets),
            "layout": "; ".join(own.layout for own in self.datasets),
            "normalisation": "errors are divided by " + "; ".join(own.normalisation for own in self.datasets),
        }
        summary: dict[str, dict[str, Any]] = {}
        groups = {group: own for group, own in self.blocks().items() if own is not self}
        for name in self.table():
            summary[name] = self._counted(name) | origin
            if groups:
                summary[name]["groups"] = {group: own._counted(name) for group, own in groups.items()}
            if name != REFERENCE:
                summary[name] |= self._details(name)
        return summary

    def _counted(self, name: str) -> dict[str, Any]:
        rows = self.rows_of(name)
        return self.figures(name) | {"samples": len(rows), "failed_samples": sum(bool(row.fault) for row in rows)}

    def _details(self, name: str) -> dict[str, Any]:
        scores, first = self.scores(name), next(iter(self.methods))
        details = {
            **self.measures(name),
            **self.trust(name),
            "measures_of": {"isometry": IDEAL, "truth": self.true_measures()},
            "failures": self.causes(name),
            "intervals": {metric: list(ends) for metric, ends in self.intervals(name).items()},
            "pck": {"thresholds": PCK_THRESHOLDS.tolist(), "shares": pck(scores).tolist() if scores else []},
            "confidence_spearman": confidence_correlation(self.rows_of(name)),
            "settings": self.settings,
        } | self.methods[name]
        if name != first:
            found = {metric: self.difference(first, name, metric) for metric in ("miou", "geodesic_error")}
            paired = {key: asdict(d) | {"largest": dict(d.largest[:5])} for key, d in found.items() if d}
            details["paired"] = {"against": first} | paired
        return details

    def write(self, out: Path) -> None:
        """All of REPORT_FILES but the plot."""
        blocks, lines = self.blocks(), []
        for group, own in blocks.items():
            lines += [({"group": group} if group else {}) | own._line(name) for name in own.table()]
        tables = {group: own.titled_table() for group, own in blocks.items()}
        texts = {
            "summary.json": json.dumps(_without_nan(self.summary()), indent=1) + "\n",
            "pairs.csv": csv_text([_cells(row) for row in self.rows if row.method != REFERENCE]),
            "table.csv": csv_text(lines),
            "table.tex": latex_table(tables, self.grouped_by.capitalize()),
        }
        write_together({out / name: text.encode() for name, text in texts.items()})

    def _line(self, name: str) -> dict[str, Any]:
        refined = self.methods.get(name, {}).get("refined", "")
        return {"method": name} | self.figures(name) | self.measures(name) | {"refined": refined}


def check_report_folder(out: Path) -> None:
    """A report may replace an earlier one, but no other files."""
    if out.is_file():
        raise InputError(f"{out}: is a file. Give a folder for the report.")
    if taken := [name for name in REPORT_FILES if (out / name).exists()]:
        try:
            ours = "echoviewer" in parse_json((out / "summary.json").read_bytes(), out)[REFERENCE]
        except (OSError, ValueError, KeyError, TypeError):
            ours = False
        if not ours:
            raise InputError(f"{out / taken[0]}: exists, and is not part of an earlier report. Choose another folder.")


def _cells(row: Row) -> dict[str, Any]:
    names = ("iou", "iou_a", "iou_b", "balanced_accuracy", "geodesic_error", "true_share")
    figures = {name: 100 * float(getattr(row.score, name)) if row.score else np.nan for name in (*names, LEFT_OUT)}
    rest = ("confidence", "warning", "found", "scale", "failure", "fault", "seconds", "a", "b")
    named = {"method": row.method, "sample": row.sample} | ({"group": row.group} if row.group else {})
    return (
        named | figures | {name: getattr(row, name) for name in rest} | dict.fromkeys(MEASURES, np.nan) | row.measures
    )


def _without_nan(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_nan(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_without_nan(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
