"""A collection's landmarks: the list of them, and where the chosen one is on each shape."""

from pathlib import Path
from typing import TYPE_CHECKING

import polyscope.imgui as im

from echomatch_core.io.landmark_files import LANDMARK_SUFFIXES
from echomatch_core.maps.quality import TRUSTED
from echoviewer.panels import widgets as ui
from echoviewer.panels.chooser import Question
from echoviewer.panels.legend import swatch
from echoviewer.panels.opening import Opening
from echoviewer.panels.theme import CAUTION, MUTED, px
from echoviewer.views.grid import landmark_colours
from echoviewer.workbench.workbench import Workbench

if TYPE_CHECKING:
    from echomatch_core.collection.landmarks import Landmarks


class LandmarksPanel:
    def __init__(self, bench: Workbench, opening: Opening) -> None:
        self._bench, self._opening = bench, opening
        self._typed = ("", "")  # the landmark that is being renamed, and its new name so far

    def draw(self) -> None:
        state, width = self._bench.many, ui.share(3)
        if state.subject is None or state.collection is None:
            return ui.note("Landmarks can be placed when the shapes are matched.")
        ui.note("Click a shape to place a landmark on all. Drag its dot, or Shift+click, to correct it on one shape.")
        shape = state.many.display.only or 0
        hint = f"Landmarks of {state.subject.names[shape]}. For another shape's, show that one alone first."
        if ui.button("Open…##landmarks", hint, width):
            self._open(shape, state.subject.names[shape])
        im.SameLine()
        hint = "One table, a TPS file for geomorph, and Slicer's files."
        if ui.button("Export…##landmarks", hint, width, enabled=bool(state.many.landmarks) and state.is_current):
            self._opening.collection_data(("landmarks",))
        im.SameLine()
        if ui.button("Undo##landmarks", "The last change (Ctrl+Z).", width, enabled=state.can_undo):
            return state.undo()
        if state.many.landmarks:
            found = state.subject.carried(state.many.landmarks)
            self._list(found)
            if chosen := self._bench.landmarking.chosen:
                self._chosen(found, found.names.index(chosen.name), state.subject.names)

    def _open(self, shape: int, name: str) -> None:
        def then(path: Path) -> None:
            self._bench.landmarking.read(path, shape, self._opening.base)

        self._opening.ask(Question(f"Open the landmarks of {name}", then, LANDMARK_SUFFIXES, asks_base=True))

    def _list(self, found: "Landmarks") -> None:
        marking, rows = self._bench.landmarking, min(len(found.names), 7) + 1
        widths = {"landmark": 0, "on shapes": 76, "least sure": 72}
        with ui.child("landmarks", rows * px(21) + px(10)), ui.table("landmarks", widths) as shown:
            if shown:
                ui.table_row(list(widths), muted=True)
            for column, tint in enumerate(landmark_colours(len(found.names)) if shown else ()):
                name, there = found.names[column], found.vertices[:, column] >= 0
                im.TableNextRow()
                im.TableNextColumn()
                swatch(tint)
                if ui.selectable(name, f"landmark {column}", bool(marking.chosen and marking.chosen.name == name), ""):
                    marking.choose(name)
                least = float(found.confidences[there, column].min(initial=1))
                for words in (f"{there.sum()} of {len(there)}", f"{least:.2f}"):
                    im.TableNextColumn()
                    ui.text(words, MUTED if least >= TRUSTED else CAUTION)

    def _chosen(self, found: "Landmarks", column: int, shapes: list[str]) -> None:
        state, marking, name = self._bench.many, self._bench.landmarking, found.names[column]
        ui.heading("The chosen landmark")
        typed = self._typed[1] if self._typed[0] == name else name
        ui.label("Name", -px(76))
        self._typed = name, im.InputTextWithHint("##Name", name, typed, 0, 4096)[1]
        if im.IsItemDeactivatedAfterEdit():
            typed, self._typed = self._typed[1], ("", "")
            return marking.rename(typed)
        im.SameLine()
        if ui.button("Delete", "From all the shapes (Delete).", -1):
            return marking.delete()
        with ui.child("places"), ui.table("places", {"shape": 0, "status": 104, "change": 70}) as shown:
            for index, shape in enumerate(shapes if shown else ()):
                is_placed, is_there = found.placed[index, column], found.vertices[index, column] >= 0
                im.TableNextRow()
                im.TableNextColumn()
                if ui.selectable(shape, f"on {index}", state.many.display.only == index, "See it alone."):
                    state.display(only=None if state.many.display.only == index else index)
                im.TableNextColumn()
                sure = found.confidences[index, column]
                words = "missing" if not is_there else "placed" if is_placed else f"carried, {sure:.2f}"
                ui.text(words, CAUTION if is_there and sure < TRUSTED else MUTED)
                im.TableNextColumn()
                if is_placed or is_there:
                    if im.SmallButton(f"{'Release' if is_placed else 'Missing'}##{index}"):
                        marking.place(index, None if is_placed else -1)
                    ui.tip("Let the other shapes decide again." if is_placed else "Say that this shape lacks it.")
