"""The window's layout and its loop. Every frame is drawn afresh from the workbench."""

import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import polyscope as ps
import polyscope.imgui as im

from echoviewer.document.recent import recent
from echoviewer.panels import messages, vertex
from echoviewer.panels import widgets as ui
from echoviewer.panels.canvas import Canvas
from echoviewer.panels.chooser import Chooser
from echoviewer.panels.collection import CollectionPanels, draw_way_back
from echoviewer.panels.compare import ComparePanel
from echoviewer.panels.dataset import DatasetPanel
from echoviewer.panels.edit import EditPanel
from echoviewer.panels.export import ExportPanel
from echoviewer.panels.legend import draw_legend
from echoviewer.panels.map import MapPanel
from echoviewer.panels.match import MatchPanel
from echoviewer.panels.menus import Menus
from echoviewer.panels.opening import Opening
from echoviewer.panels.pacing import Pacing
from echoviewer.panels.theme import RULE, WHITE, apply_theme, packed, px
from echoviewer.panels.toolbar import draw_toolbar
from echoviewer.panels.tools import Tools
from echoviewer.panels.train import TrainPanel
from echoviewer.panels.view_sheet import ViewSheet
from echoviewer.scene.events import Events
from echoviewer.scene.smoothing import Smoothing
from echoviewer.scene.stage import Stage
from echoviewer.views.placement import Rect
from echoviewer.workbench.workbench import Workbench

_SIDE, _TOOLBAR, _STRIP, _STATUS = 400, 41, 150, 32  # pixels
_KEYS = range(im.ImGuiKey_Tab, im.ImGuiKey_KeypadEqual + 1)


def _has_input() -> bool:
    """In this frame. ImGui may have more in its queue, of which it takes a little at a time."""
    io = im.GetIO()
    buttons = (im.IsMouseClicked(button) or im.IsMouseReleased(button) for button in range(3))
    keys = (im.IsKeyPressed(key) or im.IsKeyReleased(key) for key in _KEYS)
    return bool(any(io.MouseDelta) or io.MouseWheel or any(buttons) or any(keys))


class Window:
    def __init__(self, bench: Workbench) -> None:
        self.bench, self.chooser, self._tools = bench, Chooser(), Tools(bench)
        self._smoothing, self.pacing = Smoothing(), Pacing(Events())
        self._opening = opening = Opening(bench, self.chooser)
        stage = Stage(changed=self._smoothing.scene_changed)
        self.canvas, self._export = Canvas(bench, self._tools, stage), ExportPanel(bench, opening)
        self.collection = CollectionPanels(bench, opening, stage, self._export)
        self._match, self._sheet = MatchPanel(bench, opening), ViewSheet()
        self._dataset = DatasetPanel(bench, opening)
        self._tabs: dict[str, tuple[Callable[[], None], str]] = {
            "Match": (self._match.draw, "Scores, threshold and the echo's settings"),
            "Map": (MapPanel(bench, opening, self._tools).draw, "Refine, fix, measure and use the map"),
            "Compare": (ComparePanel(bench, opening).draw, "Checkpoints and other methods side by side"),
            "Dataset": (self._dataset.draw, "Find the failures"),
            "Edit": (EditPanel(bench, opening, self._tools).draw, "Crop, and click true pairs"),
            "Train": (TrainPanel(bench, opening).draw, "Start or watch a run"),
            "Export": (self._export.draw, "Figures and data"),
        }
        self._menus = Menus(bench, opening, lambda: self._go_to("Export"), self._close)
        self.tab = "Match"
        self._seen: tuple[object, object] = (None, None)  # the table's folder and the run, which bring up their tabs
        self._recent, self._lapsing = recent(), messages.Lapsing(bench)
        self._dropped: list[str] = []
        self._open, self._themed_at = True, 0.0

    def run(self, watchers: Sequence[Callable[["Window"], None]] = ()) -> None:
        ps.set_files_dropped_callback(self._dropped.extend)
        ps.set_user_callback(self._frame)
        bench = self.bench
        try:
            while self._open and not ps.window_requests_close():
                with self._guarded():
                    if dropped := list(self._dropped):
                        self._dropped.clear()
                        bench.open_paths(dropped)
                    bench.poll()
                with bench.pair.cache.holding():  # or with large shapes, a frame would push out what it needs itself
                    self._smoothing.tick()
                for watcher in watchers:
                    watcher(self)
                if self.canvas.is_turning or self._dropped:
                    self.pacing.stir(1)
                if (is_unfinished := self.canvas.is_unfinished) or bench.pair.worker.busy:
                    self._smoothing.wait()
                is_watching = bench.training.running or bench.pair.ahead.worker.busy or self._smoothing.is_pending
                with self._guarded():
                    self.pacing.pause(bench.workers, is_watching or is_unfinished, self.collection.canvas.chores)
        finally:
            bench.close()
            ps.clear_user_callback()

    @property
    def is_at_rest(self) -> bool:
        """Whether the picture is final."""
        is_changing = self.canvas.is_turning or self.canvas.is_unfinished or self._smoothing.is_pending
        return not (is_changing or any(worker.busy for worker in self.bench.workers))

    @property
    def _shows_stress(self) -> bool:
        return self.tab == "Dataset" and self._dataset.shown == "stress"

    def _close(self) -> None:
        self._open = False

    def _go_to(self, tab: str) -> None:
        if self.bench.many.is_shown:
            self.collection.tab = tab
        else:
            self.tab = tab

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        """An exception that left Polyscope's callback would break every later frame, and lose the user's work."""
        try:
            with self.bench.attempt():
                yield
        except Exception as error:
            if self.bench.error != (message := f"Unexpected {type(error).__name__}: {error}"):
                traceback.print_exc()
            self.bench.error = message

    def _frame(self) -> None:
        io = im.GetIO()
        if self._themed_at != px(1):
            self._themed_at = px(1)
            apply_theme()
        if _has_input():
            self.pacing.stir(2)
            self._smoothing.wait()
        self._smoothing.follow_size()
        (width, height), top = io.DisplaySize, im.GetFrameHeight()
        with self._guarded():
            self._menus.draw()
        side = Rect(0, top, px(_SIDE), height - top - px(_STATUS))
        main = Rect(side.right + 1, top, max(1, width - side.right - 1), side.height)
        with ui.pane("side", side), self._guarded():
            self.collection.side_panel() if self.bench.many.is_shown else self._side_panel()
        with ui.pane("toolbar", Rect(main.x, main.y, main.width, px(_TOOLBAR))), self._guarded():
            if self.bench.many.is_shown:
                self.collection.toolbar()
            elif draw_toolbar(self.bench, shapes_shown=not (self._match.showing_views or self._shows_stress)):
                self._match.showing_views = False
                self._dataset.close_stress()
        area = main.inset(top=px(_TOOLBAR))
        with self._guarded():
            self.canvas.placements = {}  # until it is drawn
            if self.bench.many.is_shown:
                self.collection.main_area(area)
            else:
                self._main_area(area.inset(top=draw_way_back(self.bench, area)))
        with ui.pane("status", Rect(0, side.bottom + 1, width, px(_STATUS))):
            messages.draw_status(self.bench)
        for start, end in (((side.right, top), (side.right, side.bottom)), ((0, side.bottom), (width, side.bottom))):
            im.GetBackgroundDrawList().AddLine(start, end, packed(RULE))
        self._lapsing.follow()
        messages.draw_error(self.bench, area)
        with self._guarded():
            messages.draw_question(self.bench)
            self.chooser.draw()

    def _side_panel(self) -> None:
        bench = self.bench
        seen = (bench.failures.batch or bench.session.dataset, bench.training.run)
        for old, new, tab in zip(self._seen, seen, ("Dataset", "Train"), strict=True):
            if new and new != old and self.tab != "Compare":
                self._go_to(tab)
        self._seen = seen
        self.tab = ui.tabs(self.tab, {name: hint for name, (_, hint) in self._tabs.items()})
        if self.tab != self._tools.tab:
            self._tools.tool, bench.editing.first_click = "inspect", None
        with ui.child(self.tab), self._guarded():
            self._tabs[self.tab][0]()

    def _main_area(self, area: Rect) -> None:
        bench, subject = self.bench, self.bench.pair.subject
        if self.tab == "Dataset" and self._dataset.shown:
            self._dataset.draw_pane(area)
        elif subject is None:
            self.canvas.draw(area)
            messages.draw_welcome(bench, self._opening, area, self._recent)
        elif self.tab == "Export" and self._export.previewing and subject.solved.results:
            self._export.draw_preview(area)
        elif self.tab == "Match" and self._match.showing_views and any(r.views for r in subject.solved.results):
            self._sheet.draw(subject, area)
        else:
            self._match.showing_views = False
            self.canvas.draw(area.inset(top=messages.draw_warning(bench, area), bottom=px(_STRIP)))
            self._strip(Rect(area.x, area.bottom - px(_STRIP), area.width, px(_STRIP)))

    def _strip(self, strip: Rect) -> None:
        subject, board = self.bench.pair.subject, self.bench.pair.board
        if subject is None or board is None or not board.legends:
            return
        legend_width = (0.385 if subject.picked else 0.56) * strip.width
        numbers_width = (0.335 if subject.picked else 0.44) * strip.width
        with ui.pane("legend", Rect(strip.x, strip.y, legend_width, strip.height), WHITE):
            draw_legend(board.legends[0], self.bench)
        with ui.pane("numbers", Rect(strip.x + legend_width, strip.y, numbers_width, strip.height), WHITE):
            vertex.draw_numbers(subject)
        if subject.picked:
            with ui.pane("returns", strip.inset(left=legend_width + numbers_width), WHITE):
                vertex.draw_returns(subject)
