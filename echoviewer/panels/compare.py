"""The columns: checkpoints and other methods' maps, side by side on one pair and over a dataset."""

from pathlib import Path

import polyscope.imgui as im

from echomatch_core.evaluation.tables import HEADLINES, LEFT_OUT
from echomatch_core.matching.checkpoints import method_names
from echomatch_core.training.run_folder import RunFolder
from echoviewer.compute.labels import labels
from echoviewer.document.session import COLLECTION, MOST_COLUMNS, Column
from echoviewer.panels import widgets as ui
from echoviewer.panels.legend import swatch
from echoviewer.panels.opening import Opening
from echoviewer.panels.score_plots import draw_pck
from echoviewer.panels.theme import px
from echoviewer.views.colours import SERIES
from echoviewer.views.wording import share_words
from echoviewer.workbench.workbench import Workbench

_BESIDE_A_MAP = {"mask": "Mask on A", "map_back": "Map from B", "mask_back": "Mask on B"}
_LARGEST_SHOWN = 4


class ComparePanel:
    def __init__(self, bench: Workbench, opening: Opening) -> None:
        self._bench, self._opening = bench, opening

    def draw(self) -> None:
        columns = self._bench.session.columns
        names = labels(columns)
        for index, (column, name) in enumerate(zip(columns, names, strict=True)):
            self._column(index, column, name)
        self._adding()
        if self._bench.session.columns == columns:
            self._showing(names)
            if len(names) > 1:
                self._paired(*(names[min(index, len(names) - 1)] for index in self._bench.session.display.compared))

    def _column(self, index: int, column: Column, name: str) -> None:
        pair, columns = self._bench.pair, self._bench.session.columns
        swatch(SERIES[index], drop=px(4))
        hint = f"{column.checkpoint or column.map}\nType to rename the column, here, in figures and in reports."
        if (
            label := ui.text_field(f"##label {index}", column.label or "", name, hint, -px(76)) or None
        ) != column.label:
            pair.change_column(index, label=label)
        im.SameLine()
        if ui.button(f"Remove##{index}", "Take this column away.", -1, enabled=len(columns) > 1):
            pair.set_columns(columns[:index] + columns[index + 1 :])
        elif column.checkpoint and (steps := RunFolder(Path(column.checkpoint)).saved_steps()):
            places: list[int | str | None] = [*steps, "last", None]
            at = places.index(column.step) if column.step in places else len(places) - 1
            shown = {"last": "latest", None: "best"}.get(places[at]) or f"step {places[at]:,}"  # type: ignore[arg-type]
            ui.label(f"    Scrub##{index}")
            moved, at = im.SliderInt(f"##Scrub {index}", at, 0, len(places) - 1, shown, im.ImGuiSliderFlags_NoInput)
            ui.tip("Through the run's saved steps, then its latest weights and its best.")
            if moved:
                pair.change_column(index, step=places[at])
        elif column.is_for_one_pair and column.map != COLLECTION and Path(column.map or "").suffix != ".npz":
            width = ui.share(3)
            for place, (key, title) in enumerate(_BESIDE_A_MAP.items()):
                if place:
                    im.SameLine()
                if ui.button(
                    f"{title}…##{index}", getattr(column, key) or "Optional.", width, lit=bool(getattr(column, key))
                ):
                    self._opening.beside_map(index, key, f"{title}, for {name}")

    def _adding(self) -> None:
        with ui.disabled(len(self._bench.session.columns) >= MOST_COLUMNS):
            width, bundled = ui.share(2), {"": "Add method", **{name: name for name in method_names()}}
            if name := ui.choice(
                "##bundled", "", bundled, "Add a bundled checkpoint, or another of the field's methods.", width
            ):
                self._bench.pair.add_column(Column(checkpoint=name))
            im.SameLine()
            if ui.button("Your own…", "Add a function of two shapes from a Python file. F5 reloads it.", width):
                self._opening.own_method()
            if ui.button("Checkpoint…", "Add a checkpoint file or a run folder (Ctrl+K).", width):
                self._opening.checkpoint()
            im.SameLine()
            if ui.button(
                "Map…", "Add a map made elsewhere, a folder of them for a dataset, or the authors' results.", width
            ):
                self._opening.foreign_map()

    def _showing(self, names: list[str]) -> None:
        bench, display = self._bench, self._bench.session.display
        shown = len(names) > 1 if display.truth_column is None else display.truth_column
        if ui.checkbox("Show the truth as a column", shown, "Where the true overlap is known.") != shown:
            bench.pair.display(truth_column=not shown)
        if len(names) < 2:
            ui.note("Add a second column to see the difference, flip between the two, and compare them over a dataset.")
            return
        ui.heading("Two of them")
        options, width = dict(enumerate(names)), ui.share(2)
        first = ui.choice("##first", display.compared[0], options, "The baseline.", width)
        im.SameLine()
        bench.pair.display(
            compared=(first, ui.choice("##second", display.compared[1], options, "Measured against it.", width))
        )
        width = ui.share(3)
        if ui.button(
            "Side by side", "All columns (Esc).", width, lit=display.only is None and display.view != "difference"
        ):
            bench.pair.display(only=None, view="error" if display.view == "difference" else display.view)
        im.SameLine()
        if ui.button("Flip", "One in the other's place (F).", width, lit=display.only is not None):
            bench.flip()
        im.SameLine()
        if ui.button("Difference##panel", "Where the second is better (D).", width, lit=display.view == "difference"):
            bench.show("difference")

    def _paired(self, first: str, second: str) -> None:
        ui.heading("Over the dataset")
        bench, failures = self._bench, self._bench.failures
        if failures.report is None or not {first, second} <= failures.report.methods.keys():
            if bench.session.dataset is None:
                if ui.button("Open a dataset…##compare", "Score all columns on one split of a benchmark."):
                    self._opening.dataset()
            elif ui.button("Evaluate these columns", f"On {bench.session.dataset}. Only what is new is scored."):
                failures.evaluate(bench.session)
            return
        found = {metric: failures.difference(first, second, metric) for metric in ("miou", "geodesic_error")}
        titles = ("second − first", "mean", "95% interval", "wins : losses")
        with ui.table("paired", dict(zip(titles, (0, 46, 108, 84), strict=True))) as shown:
            if shown:
                ui.table_row(titles, muted=True)
                for metric, d in found.items():
                    if d:
                        cells = f"{d.mean:+.2f}", f"{d.low:+.2f} to {d.high:+.2f}", f"{d.wins} : {d.losses}"
                        ui.table_row((HEADLINES[metric][0], *cells))
        ui.tip("The interval is a bootstrap over pairs of shapes, whose two directions stay together.")
        shares = [failures.figures(name)[LEFT_OUT] / 100 for name in (first, second)]
        if any(share > 0 for share in shares):
            ui.note("The errors leave out {} and {} of the true pairs.".format(*map(share_words, shares)))
        if largest := found["miou"] or found["geodesic_error"]:
            ui.note(f"The pairs that differ most, in {'IoU' if found['miou'] else 'error'}:")
            entries = {entry.name: entry for entry in failures.all_entries()}
            for name, change in largest.largest[:_LARGEST_SHOWN]:
                title = f"{change:+6.1f}   {ui.elided(name, px(290))}"
                if name in entries and im.Selectable(f"{title}##{name}", bench.is_open(entries[name])):
                    bench.open_entry(entries[name])
        draw_pck(failures, max(px(140), im.GetContentRegionAvail()[1] - px(4)))
