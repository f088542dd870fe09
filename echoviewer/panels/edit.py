"""Cropping a scan, and clicking true pairs."""

from pathlib import Path

import numpy as np
import polyscope.imgui as im

from echomatch_core.geometry.axes import AXES, Axis
from echoviewer.panels import widgets as ui
from echoviewer.panels.chooser import Question
from echoviewer.panels.opening import Opening
from echoviewer.panels.tools import Tool, Tools
from echoviewer.views.boards import shown_columns
from echoviewer.views.subject import Subject
from echoviewer.views.wording import error_words, share_words
from echoviewer.workbench.workbench import Workbench

_TOOLS: dict[Tool, tuple[str, str]] = {
    "inspect": ("Look", "A click follows a vertex there and back."),
    "plane": ("Plane", "Remove all that is under a plane."),
    "piece": ("Piece", "A click removes a connected piece."),
    "brush": ("Brush", "Paint what is to go."),
    "pairs": ("Pairs", "Click a point on each shape to make a true pair."),
}
_SIDES = {0: ("A", "Cut A"), 1: ("B", "Cut B")}


class EditPanel:
    def __init__(self, bench: Workbench, opening: Opening, tools: Tools) -> None:
        self._bench, self._opening, self._tools, self._editing = bench, opening, tools, bench.editing

    def draw(self) -> None:
        subject, tools = self._bench.pair.subject, self._tools
        if subject is None or not self._bench.pair.shows_wanted_shapes:
            ui.note("Open two shapes to crop them, or to click true pairs on them.")
            return
        tools.tool = ui.segments(tools.tool, _TOOLS)
        if tools.tool == "plane":
            self._plane()
        elif tools.tool == "brush":
            tools.draw_size()
            ui.note("The brush reaches right through the shape. Right-drag to turn it.")
        else:
            ui.note(_TOOLS[tools.tool][1] + (" Drag a dot to move it." if tools.tool == "pairs" else ""))
        if ui.button(
            "Undo",
            "The last crop, pair, fix or step to another hypothesis (Ctrl+Z).",
            ui.share(3),
            enabled=self._editing.can_undo,
        ):
            self._editing.undo()
        self._crops(subject)
        self._pairs(subject)

    def _plane(self) -> None:
        tools = self._tools
        ui.label("Shape")
        tools.side = ui.segments(tools.side, _SIDES)
        axes: dict[Axis | None, str] = {None: "Up from the floor", **{axis: axis for axis in AXES}}
        tools.axis = ui.choice("Rises along", tools.axis, axes, "What lies low along this direction goes.")
        if (
            moved := ui.slider("Height", 100 * tools.height, 0, 99, "%.1f%%", "As a share of the shape's extent.")
        ) is not None:
            tools.height = moved / 100
        if ui.button("Remove the orange part", "", -1, lit=True):
            self._editing.remove(tools.side, tools.under_plane())
            tools.tool = "inspect"

    def _crops(self, subject: Subject) -> None:
        ui.heading("Crop")
        for side, name in enumerate("AB"):
            cropped = subject.solved.shapes[side].cropped
            ui.text(
                f"{name}: {'whole' if cropped is None else f'{cropped.sum():,} of {len(cropped):,} vertices cropped'}"
            )
            width = ui.share(3)
            if ui.button(f"Drop floor##{name}", "Find the flat part that the rest stands on, and remove it.", width):
                self._editing.remove_floor(side)
            im.SameLine()
            if ui.button(f"Largest piece##{name}", "Remove all other pieces.", width):
                self._editing.keep_largest_piece(side)
            im.SameLine()
            if ui.button(
                f"Restore##{name}", "Take back all of this shape's crops.", width, enabled=cropped is not None
            ):
                self._editing.restore(side)
        ui.note("The files are never changed. Vertices keep their numbers, and cropped ones are unmatched.")

    def _pairs(self, subject: Subject) -> None:
        ui.heading("True pairs")
        clicks, width = self._editing.clicks, ui.share(3)
        if ui.button("Save…##pairs", "As a small text file, which opens as the truth.", width, enabled=bool(clicks)):
            self._opening.ask(Question("Save the true pairs", self._save, (".txt",), save_as="pairs.txt"))
        im.SameLine()
        if ui.button("Open…##pairs", "A file of pairs.", width):
            self._opening.truth()
        im.SameLine()
        if ui.button("Clear", "Delete them all.", width, enabled=bool(clicks)):
            self._editing.set_clicks([])
        if not clicks or not subject.solved.results:
            ui.note("Every column is scored on the pairs that you click. They take the place of any other truth.")
            return
        for result in subject.solved.results:
            error = subject.error(result)
            scores = error_words(error, subject.left_out(result)) if np.isfinite(error) else "no error"
            ui.text(f"{result.title}: {scores}, {share_words(subject.share_inside(result))} in the overlap")
        errors = subject.solved.vertex_errors(shown_columns(subject, "error")[0], 0)
        with ui.table(
            "clicks", {"#": 24, "on A": 0, "on B": 0, "error": 0, "": 60}, im.ImGuiTableFlags_ScrollY
        ) as shown:
            if shown:
                ui.table_row(("", "on A", "on B", "error", ""), muted=True)
                for index, (on_a, on_b) in enumerate(clicks):
                    ui.table_row((str(index + 1), str(on_a), str(on_b), ui.figure(100 * errors[on_a])))
                    im.TableNextColumn()
                    if im.SmallButton(f"Delete##{index}"):
                        self._editing.delete_click(index)

    def _save(self, path: Path) -> None:
        self._editing.save_clicks(path)
        self._bench.tell(f"Saved {path}")
