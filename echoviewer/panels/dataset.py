"""A dataset's pairs, worst first, and its plots."""

from pathlib import Path
from typing import Literal

import polyscope.imgui as im

from echomatch_core.evaluation.diagnosis import CAUSES
from echomatch_core.evaluation.map_quality import IDEAL, MEASURES
from echomatch_core.evaluation.report import Report
from echomatch_core.evaluation.tables import LEFT_OUT, error_text
from echomatch_core.evaluation.worst import WORST
from echoviewer.panels import widgets as ui
from echoviewer.panels.chooser import Question
from echoviewer.panels.contact_sheet import ContactSheetPane
from echoviewer.panels.opening import Opening
from echoviewer.panels.score_plots import SCORES, draw_pck, draw_scores
from echoviewer.panels.stress import StressPane
from echoviewer.panels.theme import BAD, px
from echoviewer.views.controls import in_window_words
from echoviewer.views.placement import Rect
from echoviewer.views.wording import share_words
from echoviewer.workbench.export_jobs import WriteReport
from echoviewer.workbench.failures import Entry
from echoviewer.workbench.workbench import Workbench

Pane = Literal["", "sheet", "stress"]
_PLOTS = {
    "true_share": ("By overlap", "Each sample's score against its true overlap. Click a point to open it."),
    "confidence": ("By confidence", "Each sample's score against its confidence. Click a point to open it."),
    "pck": ("PCK", "The share of matches within each error."),
}
_SHORT = {"overlap too large": "too large", "overlap too small": "too small", "slid along a limb": "slid along limb"}
_MEASURES = {"confidence": "Confidence"} | {key: title for key, (title, _) in MEASURES.items()}
_TABLE = im.ImGuiTableFlags_ScrollY | im.ImGuiTableFlags_RowBg | im.ImGuiTableFlags_BordersOuter
_TABLE |= im.ImGuiTableFlags_Sortable | im.ImGuiTableFlags_SortTristate


class DatasetPanel:
    def __init__(self, bench: Workbench, opening: Opening) -> None:
        self._bench, self._opening, self._failures = bench, opening, bench.failures
        self._sheet, self._stress = ContactSheetPane(bench, opening), StressPane(bench, opening)
        self._plot = "true_share"
        self._scrolled_to: object = None
        self._pane: Pane = ""
        self._pane_over: object = None  # the pair that it hides

    @property
    def shown(self) -> Pane:
        """What stands in place of the pair. It gives way to any pair that is opened."""
        if self._pane_over not in (self._bench.session.inputs, None) or self._failures.report is None:
            self._pane = ""
        return self._pane

    def close_stress(self) -> None:
        self._pane = "" if self._pane == "stress" else self._pane

    def draw_pane(self, area: Rect) -> None:
        if self._pane == "stress":
            self._stress.draw(area)
        elif self._sheet.draw(area):
            self._pane = ""
        self._pane_over = self._bench.session.inputs

    def _pane_button(self, pane: Pane, title: str, hint: str) -> bool:
        """Returns whether it has just been opened."""
        im.SameLine()
        if ui.button(title, hint, lit=self.shown == pane, enabled=self._failures.report is not None):
            self._pane, self._pane_over = "" if self._pane == pane else pane, self._bench.session.inputs
            return bool(self._pane)
        return False

    def draw(self) -> None:
        self._buttons()
        failures, report = self._failures, self._failures.report
        if report is None and failures.batch is None:
            ui.note(
                "Open one split of a benchmark to score every pair in the background and list the worst first; "
                "or a folder of saved matches from a batch, to list the least confident first."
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
            "##filter", failures.filter, "Filter by name or cause", "Every word must occur.", -px(150) if report else -1
        )
        if report:
            im.SameLine()
            hint = "The table's column that needs no truth: the confidence, or a measure of the map's quality."
            before, failures.measure = failures.measure, ui.choice("##measure", failures.measure, _MEASURES, hint)
            failures.order = (failures.measure, failures.order[1]) if failures.order[0] == before else failures.order
            self._references(report)
        self._table(-px(262) if report else -px(24))
        if report:
            self._remedy()
            self._plots()
        else:
            ui.note("Click a row, or step with ↑ and ↓.")

    def _remedy(self) -> None:
        """Of the open pair. It keeps its room, so that nothing under it moves."""
        entry = next(filter(self._bench.is_open, self._failures.entries()), None)
        with ui.child("remedy", px(40)):
            if entry and (cause := CAUSES.get(entry.failure)):
                ui.note(f"{entry.failure.capitalize()}. {cause.remedy}")
                ui.tip(f"{cause.meaning} The fixes are under Map, and the threshold under Match.")
            else:
                ui.note("Click a row, or step with ↑ and ↓. A pair that fails has its remedy here.")

    def _plots(self) -> None:
        failures, hint = self._failures, "The score that is plotted, and that picks the worst pairs."
        failures.ranking = ui.choice("##score", failures.ranking, SCORES, hint, px(74))
        for key, (title, hint) in _PLOTS.items():
            im.SameLine()
            self._plot = key if ui.button(title, hint, -1 if key == "pck" else 0, lit=key == self._plot) else self._plot
        draw_pck(failures, -1) if self._plot == "pck" else draw_scores(self._bench, self._plot)

    def _references(self, report: Report) -> None:
        if (key := self._failures.measure) in MEASURES:
            true = self._failures.kept("true measures", make=report.true_measures)[key]
            ui.note(f"{MEASURES[key][0]}: the true maps have {ui.figure(true)}, and an isometry {IDEAL[key]:g}.")

    def _buttons(self) -> None:
        bench, failures, width = self._bench, self._failures, ui.share(5)
        if ui.button("Open…##dataset", "One split of a benchmark, or a batch's output (Ctrl+D)."):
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
            bench.evaluate()
        report, hint = failures.report, "A contact sheet of the worst pairs that are listed. Click one to open it."
        if self._pane_button("sheet", f"Worst {WORST}", hint) and bench.session.display.view != "error":
            bench.pair.display(view="hits")
        self._pane_button("stress", "Stress", "How each method fares under noise, rotation, holes and other harms.")
        im.SameLine()
        whole = report is not None and len(report.rows_of(failures.method)) == len(report.dataset.samples)
        if ui.button("Report…", "Save the tables as CSV and LaTeX, and the PCK plot as PDF.", -1, enabled=whole):

            def save(folder: Path) -> None:
                bench.exporting.submit(WriteReport(report, folder))

            self._opening.ask(Question("Save the report in a folder", save, folders=True, save_as="report"))

    def _table(self, height: float) -> None:
        failures, scored = self._failures, self._failures.report is not None
        titles = {"name": ("pair", 0), "confidence": ("conf.", 48), "failure": ("note", 84)}
        if scored:
            measure = "conf." if failures.measure == "confidence" else _MEASURES[failures.measure].lower()[:5]
            titles = {"name": ("pair", 0), "iou": ("IoU", 36), "error": ("error", 42)}
            titles |= {"left_out": ("left out", 60)} if failures.figures(failures.method)[LEFT_OUT] > 0 else {}
            titles |= {failures.measure: (measure, 42), "failure": ("cause", 96)}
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
            self._pane = ""
            self._bench.open_entry(entry)
        if is_open and self._scrolled_to != entry.inputs:
            self._scrolled_to = entry.inputs
            im.SetScrollHereY()
        if not im.IsItemVisible():
            return
        said = in_window_words(entry.fault) or " ".join(CAUSES.get(entry.failure, (entry.failure,)))
        ui.tip("\n".join(filter(None, (entry.name, said, entry.warning))))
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
