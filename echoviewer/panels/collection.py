"""The window while it shows a collection: its tabs, its toolbar, and what is around its grid."""

from collections.abc import Callable

import polyscope.imgui as im

from echoviewer.panels import messages
from echoviewer.panels import widgets as ui
from echoviewer.panels.derived import FusedPanel, VariationPanel
from echoviewer.panels.export import ExportPanel
from echoviewer.panels.grid_canvas import GridCanvas
from echoviewer.panels.landmarks import LandmarksPanel
from echoviewer.panels.legend import draw_legend
from echoviewer.panels.members import MembersPanel, PairsPanel
from echoviewer.panels.opening import Opening
from echoviewer.panels.theme import MUTED, WHITE, px
from echoviewer.scene.stage import Stage
from echoviewer.views.grid import PAGE
from echoviewer.views.pair_table import ROUTES
from echoviewer.views.placement import Rect
from echoviewer.workbench.workbench import Workbench

_VIEWS = {
    "shapes": ("All shapes", "Every shape, in one set of colours (Esc)."),
    "fused": ("Fused surface", "The scans as one surface."),
    "variation": ("Mean and modes", "How specimens of a kind differ."),
}
_VIEW_OF_TAB = {
    "Shapes": "shapes",
    "Pairs": "shapes",
    "Landmarks": "shapes",
    "Fused": "fused",
    "Variation": "variation",
}
_STRIP, _MOST_WARNINGS = 104, 3


class CollectionPanels:
    def __init__(self, bench: Workbench, opening: Opening, stage: Stage, export: ExportPanel) -> None:
        self._bench, self._export, self.canvas = bench, export, GridCanvas(bench, stage)
        self.pairs = PairsPanel(bench)
        self._tabs: dict[str, tuple[Callable[[], None], str]] = {
            "Shapes": (MembersPanel(bench, opening).draw, "Add, remove and pose them"),
            "Pairs": (self.pairs.draw, "Every pair's overlap and confidence"),
            "Landmarks": (LandmarksPanel(bench, opening).draw, "Place them on one shape, and get them on all"),
            "Fused": (FusedPanel(bench, opening).draw, "One surface from all the scans"),
            "Variation": (VariationPanel(bench, opening).draw, "The mean shape, and its modes"),
            "Export": (export.draw_for_collection, "Figures and data"),
        }
        self.tab = "Shapes"

    def side_panel(self) -> None:
        before, self.tab = self.tab, ui.tabs(self.tab, {name: hint for name, (_, hint) in self._tabs.items()})
        if self.tab != before and self.tab in _VIEW_OF_TAB:
            self._bench.many.display(view=_VIEW_OF_TAB[self.tab])
        with ui.child(self.tab):
            self._tabs[self.tab][0]()

    def toolbar(self) -> None:
        state = self._bench.many
        display, count = state.many.display, len(state.many.members.files)
        for index, (view, (title, hint)) in enumerate(_VIEWS.items()):
            if index:
                im.SameLine(0, px(3))
            if ui.button(title, hint, lit=view == display.view and (view != "shapes" or display.only is None)):
                state.display(view=view, only=None)
                if _VIEW_OF_TAB.get(self.tab, view) != view:
                    self.tab = next(tab for tab, own in _VIEW_OF_TAB.items() if own == view)
        if display.view == "shapes" and (display.only is not None or count > PAGE):
            first = min(display.page, (count - 1) // PAGE) * PAGE
            for title, by, key in (("Previous", -1, "↑"), ("Next", 1, "↓")):
                im.SameLine(0, px(16 if by < 0 else 3))
                if ui.button(title, f"The {title.lower()} page, or shape ({key})."):
                    state.step(by)
            im.SameLine()
            shown = f"{first + 1} to {min(first + PAGE, count)}" if display.only is None else display.only + 1
            ui.text(f"{shown} of {count}", MUTED)

    def main_area(self, area: Rect) -> None:
        state = self._bench.many
        if self.tab == "Export" and self._export.previewing and state.is_current and not state.fault:
            return self._export.draw_preview(area)
        said = state.collection.warnings if state.collection else []
        more = [f"And {len(said) - _MOST_WARNINGS} more: see the Shapes tab."] * (len(said) > _MOST_WARNINGS)
        top = messages.draw_caution("\n".join([state.fault] if state.fault else [*said[:_MOST_WARNINGS], *more]), area)
        self.canvas.draw(area.inset(top=top, bottom=px(_STRIP)), marking=self.tab == "Landmarks")
        if (grid := state.grid) and grid.board.legends:
            strip = area.inset(top=area.height - px(_STRIP))
            with ui.pane("legend", strip.inset(right=0.4 * strip.width), WHITE):
                draw_legend(grid.board.legends[0])
            with ui.pane("numbers", strip.inset(left=0.6 * strip.width), WHITE):
                self._hint()

    def _hint(self) -> None:
        state = self._bench.many
        display = state.many.display
        if display.view == "shapes" and display.picked and state.subject and state.grid:
            shown = tuple(index for index in state.grid.members if index is not None)
            found = state.subject.picked(display.picked, shown).vertices[list(shown)]
            ui.heading(f"Vertex {display.picked[1]} of {ui.elided(state.subject.names[display.picked[0]], px(200))}")
            here = " shown" * (len(shown) < len(state.many.members.files))
            having = f"{(found >= 0).sum()} of the {len(found)} shapes{here} have this point."
            ui.note(f"{having} Where it is out of sight, it is a ring.")
            return
        ui.heading("The mouse")
        click = "Click to place a landmark. " if self.tab == "Landmarks" else "Click a shape to see that point on all. "
        ui.note(click * (display.view == "shapes") + "Drag to turn, right-drag to move, and scroll to zoom.")


def draw_way_back(bench: Workbench, area: Rect) -> float:
    """Above a pair, while a collection is open. Returns the height that it takes."""
    inputs, many = bench.session.inputs, bench.session.collection
    if inputs is None or many is None:
        return 0
    with ui.pane("way back", Rect(area.x, area.y, area.width, px(38))):
        if ui.button("Back to the collection", "With any fixes that you have made (C)."):
            bench.many.show()
        results = bench.pair.solved.results if bench.pair.solved and bench.pair.is_current else ()
        for about in filter(None, (result.match.provenance.get("collection") for result in results)):
            im.SameLine()
            ui.text(
                f"{ROUTES[about['route']]} Fixes and hypotheses count for it; crops and mirrors do not.", MUTED, False
            )
    return px(38)
