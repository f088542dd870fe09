"""The map: refining it, fixing it by hand, measuring it with no truth, and putting it to work."""

from pathlib import Path

import polyscope.imgui as im

from echomatch_core.evaluation.map_quality import IDEAL, MEASURES
from echomatch_core.io.landmark_files import LANDMARK_SUFFIXES
from echomatch_core.matching.checkpoints import refines_by_default
from echoviewer.compute.solved import Result
from echoviewer.document.inputs import AttributeKind
from echoviewer.panels import widgets as ui
from echoviewer.panels.chooser import Question
from echoviewer.panels.fixes import draw_fixes
from echoviewer.panels.opening import Opening
from echoviewer.panels.theme import MUTED
from echoviewer.panels.tools import Tools
from echoviewer.views.boards import shown_columns
from echoviewer.views.legends import MEASURE_MEANINGS
from echoviewer.views.subject import Subject
from echoviewer.workbench.export_jobs import WriteTransfer
from echoviewer.workbench.workbench import Workbench

_ATTRIBUTES: dict[AttributeKind, tuple[str, str]] = {
    "labels": ("Labels…", "A file with a number or a word for each vertex."),
    "landmarks": ("Landmarks…", "A file with a vertex's number, or x, y and z, on each line."),
    "colours": ("Colours", "The vertex colours in the mesh's own file."),
    "texture": ("Texture", "The texture coordinates in the mesh's own file."),
}
_DIRECTIONS = {0: ("A to B", "What lies on A is carried to B."), 1: ("B to A", "What lies on B is carried to A.")}
_MEANINGS: dict[str, str] = {key: meaning for key, (_, meaning) in MEASURE_MEANINGS.items()}
_COVERAGE = "The share of the other shape's overlap that the map reaches, in %."


class MapPanel:
    def __init__(self, bench: Workbench, opening: Opening, tools: Tools) -> None:
        self._bench, self._opening, self._tools = bench, opening, tools
        self._side = 0  # that things are carried from

    def draw(self) -> None:
        subject = self._bench.pair.subject
        if subject is None or not subject.solved.results:
            ui.note("Match two shapes to refine their map, measure it, and carry things across it.")
            return
        result = shown_columns(subject, "error")[0]
        self._refining(subject)
        draw_fixes(self._bench, self._tools)
        self._quality(subject)
        self._carrying(subject, result)
        self._morphing(subject, result)

    def _refining(self, subject: Subject) -> None:
        pair, columns = self._bench.pair, self._bench.session.columns
        for index, (column, result) in enumerate(zip(columns, subject.solved.results, strict=False)):
            on = refines_by_default(column.checkpoint) if column.refine is None else column.refine
            title = f"Refine {result.label}" if len(columns) > 1 else "Refine the map"
            if ui.checkbox(f"{title}##{index}", on, "Smooth it, trusting each match as far as it is sure.") != on:
                pair.change_column(index, refine=not on)
            if not on and pair.is_current and result.match.provenance.get("refined"):
                im.SameLine()
                ui.text("(it comes refined)", MUTED)
                ui.tip("A map that is registered, fixed by hand, or was saved after refinement has no rougher form.")

    def _quality(self, subject: Subject) -> None:
        ui.heading(f"Quality from {'AB'[subject.source]} to {'BA'[subject.source]}")
        results, display, truth = subject.solved.results, self._bench.session.display, subject.truth
        columns = [(result.label, subject.map_quality(result, subject.source).figures) for result in results]
        references = [("ideal", IDEAL)]
        if truth and truth.side(subject.source).has_map:
            references.insert(0, ("true map", subject.map_quality(truth, subject.source).figures))
        titles = [title for title, _ in (*columns, *references)]
        ui.push_type(15)
        with ui.table("quality", {"measure": 104} | {f"column {i}": 0 for i in range(len(titles))}) as shown:
            if shown:
                ui.table_row(("", *titles), muted=True)
            for key, (title, _) in MEASURES.items() if shown else ():
                im.TableNextRow()
                im.TableNextColumn()
                lit, meaning = display.view == "quality" and display.measure == key, _MEANINGS.get(key)
                if im.Selectable(title, lit, im.ImGuiSelectableFlags_SpanAllColumns) and meaning:
                    self._bench.pair.display(view="colour" if lit else "quality", measure=key)
                ui.tip(f"{meaning} Click for a heat map." if meaning else _COVERAGE)
                for index, (_, figures) in enumerate((*columns, *references)):
                    im.TableNextColumn()
                    ui.text(ui.figure(figures[key]), MUTED if index >= len(columns) else None, wrap=False)
        ui.pop_type()
        ui.note("Ideal is an isometry, which no map between two meshes quite is. Click a row to see where.")

    def _carrying(self, subject: Subject, result: Result) -> None:
        ui.heading("Carry across")
        bench, attribute = self._bench, subject.solved.attribute
        self._side = side = ui.segments(self._side, _DIRECTIONS)
        width = ui.share(4)
        for index, (kind, (title, hint)) in enumerate(_ATTRIBUTES.items()):
            if index:
                im.SameLine()
            lit = (
                bool(attribute and (attribute.kind, attribute.side) == (kind, side))
                and subject.display.view == "carried"
            )
            if ui.button(title, hint, width, lit):
                self._opening.attribute(kind, side, LANDMARK_SUFFIXES) if title.endswith("…") else bench.carry(
                    kind, side
                )
        if ui.button(
            "Save what arrives…",
            f"By {result.label}. The rest is marked as outside.",
            -1,
            enabled=bool(attribute) and not result.improving,
        ):
            self._save(subject, result, registered=False)

    def _morphing(self, subject: Subject, result: Result) -> None:
        ui.heading(f"Morph {'AB'[subject.source]} onto {'BA'[subject.source]}")
        now = subject.display.morph if subject.display.view == "morph" else 0
        if (moved := ui.slider("Morph", 100 * now, 0, 100, "%.0f%%", "How far it is bent.")) is not None:
            self._bench.pair.display(view="morph", morph=moved / 100)
        if ui.button(
            "Save the registered mesh…",
            f"Bent all the way by {result.label}, in the other's frame.",
            -1,
            enabled=not result.improving,
        ):
            self._save(subject, result, registered=True)

    def _save(self, subject: Subject, result: Result, registered: bool) -> None:
        def save(folder: Path) -> None:
            column = subject.solved.results.index(result)
            self._bench.exporting.submit(WriteTransfer(self._bench.session, subject.solved, column, folder, registered))

        self._opening.ask(Question("Save in a folder", save, folders=True, save_as="transfer"))
