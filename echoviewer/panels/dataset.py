"""A dataset's pairs, worst first, and its plots."""

from pathlib import Path

import numpy as np
import polyscope.imgui as im
import polyscope.implot as ip

from echomatch_core.evaluation.map_quality import MEASURES
from echomatch_core.evaluation.metrics import PCK_THRESHOLDS, pck
from echomatch_core.evaluation.tables import LEFT_OUT, error_text
from echoviewer.panels import widgets as ui
from echoviewer.panels.chooser import Question
from echoviewer.panels.opening import Opening
from echoviewer.panels.theme import BAD, px
from echoviewer.views.colours import SERIES
from echoviewer.views.wording import share_words
from echoviewer.workbench.export_jobs import WriteReport
from echoviewer.workbench.failures import Entry, Failures
from echoviewer.workbench.workbench import Workbench

_PLOTS = {
    "iou": ("IoU by overlap", "Each sample. Click a point to open it."),
    "pck": ("PCK", "The share of matches within each error."),
}
_SHORT = {
    "overlap too large": "too large",
    "overlap too small": "too small",
    "overlap misplaced": "shifted",
    "map misplaced": "map off",
}
_MEASURES = {"confidence": "Confidence"} | {key: title for key, (title, _) in MEASURES.items()}
_TABLE = im.ImGuiTableFlags_ScrollY | im.ImGuiTableFlags_RowBg | im.ImGuiTableFlags_BordersOuter
_TABLE |= im.ImGuiTableFlags_Sortable | im.ImGuiTableFlags_SortTristate


def draw_pck(failures: Failures, height: float) -> None:
    report = failures.report
    with ui.plot("pck", height, "geodesic error × 100", "% of matches", legend=True) as shown:
        if shown and report:
            ip.SetupAxesLimits(0, 25.6, 0, 102, ip.ImPlotCond_Always)
            for colour, name in zip(SERIES, report.methods, strict=False):
                if scores := failures.kept("scores", name, make=lambda name=name: report.scores(name)):  # type: ignore[misc]
                    shares = failures.kept("pck", name, make=lambda scores=scores: pck(scores))  # type: ignore[misc]
                    ui.curve(report.title(name), 100 * PCK_THRESHOLDS, 100 * shares, colour)


class DatasetPanel:
    def __init__(self, bench: Workbench, opening: Opening) -> None:
        self._bench, self._opening, self._failures = bench, opening, bench.failures
        self._plot = "iou"
        self._scrolled_to: object = None

    def draw(self) -> None:
        self._buttons()
        failures, report = self._failures, self._failures.report
        if report is None and failures.batch is None:
            ui.note(
                "Open one split of a benchmark to score every pair in the background and list the worst first; "
                "or the folder that 'echoviewer match' wrote, to list the least confident first."
            )
            return
        if report:
            if len(report.methods) > 1:
                failures.method = ui.choice(
                    "Listed", failures.method, {name: report.title(name) for name in report.methods}, "Whose scores."
                )
            figures = failures.figures(failures.method)
            count = f"{len(report.rows_of(failures.method))} of {len(report.dataset.samples)} samples"
            error = error_text(figures["geodesic_error"], figures[LEFT_OUT])
            ui.text(f"mIoU {ui.figure(figures['miou'])}    error {error}    {count}")
            used = ", ".join(f"{key} {value}" for key, value in report.settings.items() if value is not None)
            ui.tip(
                f"{report.dataset.folder}\n{report.dataset.layout} layout; {used}.\n"
                f"Errors are divided by {report.dataset.normalisation}."
            )
        else:
            ui.text(
                ui.elided(f"{len(failures.all_entries())} matches in {failures.batch}", im.GetContentRegionAvail()[0])
            )
        failures.filter = ui.text_field(
            "##filter",
            failures.filter,
            "Filter by name or failure",
            "Every word must occur.",
            -px(150) if report else -1,
        )
        if report:
            im.SameLine()
            hint = "The table's column that needs no truth: the confidence, or a measure of the map's quality."
            before, failures.measure = failures.measure, ui.choice("##measure", failures.measure, _MEASURES, hint)
            failures.order = (failures.measure, failures.order[1]) if failures.order[0] == before else failures.order
        self._table(-px(225) if report else -px(24))
        if report:
            self._plot = ui.segments(self._plot, _PLOTS)
            self._scatter() if self._plot == "iou" else draw_pck(failures, -1)
        else:
            ui.note("Click a row, or step with ↑ and ↓.")

    def _buttons(self) -> None:
        bench, failures, width = self._bench, self._failures, ui.share(3)
        if ui.button("Open…##dataset", "One split of a benchmark, or a batch's output (Ctrl+D).", width):
            self._opening.dataset()
        im.SameLine()
        if failures.worker.busy:
            if ui.button("Stop##dataset", "Keep the rows so far.", width):
                failures.worker.stop()
        elif ui.button(
            "Evaluate",
            "With the present columns and settings. Only what is new is scored.",
            width,
            enabled=bool(bench.session.dataset),
        ):
            failures.evaluate(bench.session)
        im.SameLine()
        report = failures.report
        whole = report is not None and len(report.rows_of(failures.method)) == len(report.dataset.samples)
        if ui.button("Report…", "Save the tables as CSV and LaTeX, and the PCK plot as PDF.", width, enabled=whole):

            def save(folder: Path) -> None:
                bench.exporting.submit(WriteReport(report, folder))

            self._opening.ask(Question("Save the report in a folder", save, folders=True, save_as="report"))

    def _table(self, height: float) -> None:
        failures, scored = self._failures, self._failures.report is not None
        titles = {"name": ("pair", 0), "confidence": ("conf.", 48), "failure": ("note", 84)}
        if scored:
            measure = "conf." if failures.measure == "confidence" else _MEASURES[failures.measure].lower()[:5]
            titles = {"name": ("pair", 0), "iou": ("IoU", 38), "error": ("error", 42)}
            titles |= {"left_out": ("left out", 60)} if failures.figures(failures.method)[LEFT_OUT] > 0 else {}
            titles |= {failures.measure: (measure, 42), "failure": ("failure", 62)}
        keys, widths = list(titles), dict(titles.values())
        ui.push_type(15)
        with ui.table(f"pairs {len(keys)}", widths, _TABLE, im.GetContentRegionAvail()[1] + height) as shown:
            if shown:
                im.TableSetupScrollFreeze(0, 1)
                im.TableHeadersRow()
                if (sorting := im.TableGetSortSpecs()).SpecsDirty:
                    chosen = [
                        (keys[s.ColumnIndex], s.SortDirection == im.ImGuiSortDirection_Descending)
                        for s in sorting.Specs()
                    ]
                    failures.order, sorting.SpecsDirty = chosen[0] if chosen else (keys[1], False), False
                for index, entry in enumerate(failures.entries()):
                    self._row(index, entry, keys[1:-1])
        ui.pop_type()

    def _row(self, index: int, entry: Entry, keys: list[str]) -> None:
        im.TableNextRow()
        im.TableNextColumn()
        is_open, start, room = self._bench.is_open(entry), im.GetCursorPosX(), im.GetContentRegionAvail()[0]
        if im.Selectable(f"##row {index}", is_open, im.ImGuiSelectableFlags_SpanAllColumns):
            self._scrolled_to = entry.inputs
            self._bench.open_entry(entry)
        if is_open and self._scrolled_to != entry.inputs:
            self._scrolled_to = entry.inputs
            im.SetScrollHereY()
        if not im.IsItemVisible():
            return
        ui.tip("\n".join(filter(None, (entry.name, entry.fault or entry.failure, entry.warning))))
        im.SameLine()
        im.SetCursorPosX(start)
        ui.text(ui.elided(entry.name.replace("cuts_", ""), room), wrap=False)
        figures = (
            share_words(entry.left_out / 100)
            if key == "left_out"
            else ui.figure(entry.value(key), 1 + (key == "confidence"))
            for key in keys
        )
        for cell in (*figures, _SHORT.get(entry.failure, entry.failure)):
            im.TableNextColumn()
            ui.text(cell, BAD if entry.fault else None, wrap=False)

    def _scatter(self) -> None:
        entries = [entry for entry in self._failures.entries() if np.isfinite([entry.true_share, entry.iou]).all()]
        points = np.array([(entry.true_share, entry.iou) for entry in entries]).reshape(-1, 2)
        with ui.plot("scatter", -1, "true overlap, % of A", "IoU") as shown:
            if not shown:
                return
            ip.SetupAxesLimits(-2, 102, -3, 103, ip.ImPlotCond_Always)
            is_open = np.array([self._bench.is_open(entry) for entry in entries], dtype=bool)
            if (clicked := ui.scatter(points, is_open, [entry.name for entry in entries])) is not None:
                self._bench.open_entry(entries[clicked])
