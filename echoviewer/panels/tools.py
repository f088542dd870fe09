"""What the left mouse button does on a shape: follow a vertex, crop, paint the overlap, or make pairs."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import polyscope.imgui as im

from echomatch_core.arrays import Mask
from echomatch_core.geometry.axes import Axis, axis_vector
from echomatch_core.shapes.floor import find_floor
from echoviewer.panels import widgets as ui
from echoviewer.panels.theme import packed, px
from echoviewer.views.boards import Board, Cell, Link
from echoviewer.views.colours import ABOUT_TO_GO, GAINED, KEPT, LOST, OUTSIDE, TRUE_MARK
from echoviewer.views.painting import Painting, masked
from echoviewer.views.placement import Placement
from echoviewer.views.poses import TILT, turn
from echoviewer.views.regions import region_field
from echoviewer.views.strokes import rolled_over, swept
from echoviewer.workbench.workbench import Workbench

Tool = Literal["inspect", "plane", "piece", "brush", "pairs", "fix", "add", "remove"]
_GRAB = 9  # pixels within which a true pair's dot is taken hold of
_INKS = {"plane": ABOUT_TO_GO, "brush": ABOUT_TO_GO, "add": GAINED, "remove": LOST}


@dataclass(frozen=True, eq=False)
class _Stroke:
    tool: Tool
    side: int
    vertices: Mask


class Tools:
    def __init__(self, bench: Workbench) -> None:
        self._bench = bench
        self.tool: Tool = "inspect"
        self.side = 0  # that the plane cuts
        self.axis: Axis | None = None  # along which it rises; None is up from its floor, or else on the screen
        self.height = 0.05  # as a share of the shape's extent
        self.brush = 22.0  # radius, in pixels
        self._stroke: _Stroke | None = None
        self._awaited: _Stroke | None = None  # one on the overlap, which shows until its result has come
        self._plane: tuple[object, _Stroke] | None = None
        self._held: int | None = None  # the true pair that is being dragged
        self._marked: tuple[object, Board] | None = None

    @property
    def tab(self) -> str:
        """That offers the tool, which is put down on leaving it."""
        return "Map" if self.tool in ("fix", "add", "remove") else "Edit"

    def take_brush(self, tool: Tool) -> None:
        """In a view that shows the overlap."""
        self.tool = tool
        if tool != "inspect" and self._bench.session.display.view not in ("colour", "checker", "overlap", "hits"):
            self._bench.show("overlap")

    def draw_size(self) -> None:
        self.brush = ui.slider("Brush size", self.brush, 5, 120, "%.0f", "Its radius, in pixels.") or self.brush

    def under_plane(self) -> Mask:
        return self._by_plane().vertices

    def _by_plane(self) -> _Stroke:
        poses = self._bench.session.display.poses
        on_screen = (turn(0, -TILT) @ np.array(poses[self.side]))[1] if poses else axis_vector("+y")
        floor = find_floor(solved.files[self.side]) if (solved := self._bench.pair.solved) else None
        normal = axis_vector(self.axis) if self.axis else floor.up if floor else on_screen
        key = solved and solved.shapes, self.side, tuple(normal), self.height
        if self._plane is None or self._plane[0] != key:
            under = self._bench.editing.beyond_plane(self.side, normal, self.height)
            self._plane = key, _Stroke("plane", self.side, under)
        return self._plane[1]

    def marked(self, board: Board) -> Board:
        """With what is about to be cropped or painted in a colour of its own."""
        if not self._bench.pair.worker.busy:
            self._awaited = None
        if (stroke := self._by_plane() if self.tool == "plane" else self._stroke or self._awaited) is None:
            return board
        if self._marked is None or self._marked[0] != (board, stroke):
            cells = {
                place: replace(cell, painting=self._under(stroke, cell))
                for place, cell in board.cells.items()
                if cell.side == stroke.side and len(stroke.vertices) == len(cell.shape)
            }
            self._marked = (board, stroke), replace(board, cells=board.cells | cells)
        return self._marked[1]

    def _under(self, stroke: _Stroke, cell: Cell) -> Painting:
        subject, ink = self._bench.pair.subject, _INKS[stroke.tool]
        if stroke.tool in ("plane", "brush"):
            return masked(cell.shape, stroke.vertices, ink, OUTSIDE)
        if subject is None or cell.result is None:
            return cell.painting
        masks = subject.inside(cell.result, cell.side), stroke.vertices
        return Painting((OUTSIDE, KEPT, ink, ink), tuple(region_field(cell.shape, mask) for mask in masks))

    def follow_mouse(self, side: int, placement: Placement, pressed: bool) -> bool:
        """Whether the tool has a use for dragging with the left button."""
        if self.tool in ("brush", "add", "remove"):
            self._paint(side, placement, pressed)
            return True
        return self.tool == "pairs" and pressed and self._drag_pair(side, placement)

    def click(self, side: int, vertex: int | None) -> None:
        if vertex is None:
            self._bench.unpick()
        elif self.tool == "piece":
            self._bench.editing.remove_piece(side, vertex)
        elif self.tool in ("pairs", "fix"):
            self._bench.editing.click(side, vertex, fixing=self.tool == "fix")
        elif self.tool == "plane":
            self.side = side
        else:
            self._bench.pick(side, vertex)

    def links(self, board: Board) -> list[Link]:
        """The true pairs or the fixes, as numbered dots."""
        editing = self._bench.editing
        if self.tool not in ("pairs", "fix") or not self._bench.pair.shows_wanted_shapes:
            return []
        pairs = editing.fixes if self.tool == "fix" else editing.clicks
        dots = [(side, pair[side], str(number)) for number, pair in enumerate(pairs, 1) for side in (0, 1)]
        dots += [(*editing.first_click, "?")] if editing.first_click else []
        return [
            Link((place, vertex), None, TRUE_MARK, True, label)
            for side, vertex, label in dots
            for place, cell in board.cells.items()
            if cell.side == side and vertex < len(cell.shape)
        ]

    def _paint(self, side: int, placement: Placement, pressed: bool) -> None:
        io, stroke = im.GetIO(), self._stroke
        opposites: dict[Tool, Tool] = {"add": "remove", "remove": "add"} if io.KeyAlt else {}
        tool = stroke.tool if stroke else opposites.get(self.tool, self.tool)
        im.GetBackgroundDrawList().AddCircle(io.MousePos, px(self.brush), packed(_INKS[tool]), 0, px(1.5))
        if pressed and im.IsMouseDown(0):
            if stroke and not any(io.MouseDelta):
                return
            end, path = np.array(io.MousePos), np.array(io.MouseDelta) * (not im.IsMouseClicked(0))
            touched = (swept if tool == "brush" else rolled_over)(placement, end - path, end, px(self.brush))
            self._stroke = _Stroke(tool, side, touched | stroke.vertices if stroke else touched)
        elif stroke:
            self._stroke = None
            if tool == "brush":
                self._bench.editing.remove(stroke.side, stroke.vertices)
            elif stroke.vertices.any():
                self._bench.editing.brush(stroke.side, stroke.vertices, add=tool == "add")
                self._awaited = stroke

    def _drag_pair(self, side: int, placement: Placement) -> bool:
        editing, mouse = self._bench.editing, im.GetIO().MousePos
        if im.IsMouseClicked(0):
            gaps = np.linalg.norm(
                placement.pixels(np.array([own[side] for own in editing.clicks], int)) - mouse, axis=1
            )
            self._held = int(gaps.argmin()) if (gaps < px(_GRAB)).any() else None
        if self._held is None:
            return False
        im.GetBackgroundDrawList().AddCircle(mouse, px(6), packed(TRUE_MARK), 0, px(2))
        if not im.IsMouseDown(0):
            held, self._held = self._held, None
            if (vertex := placement.vertex_at(*mouse)) is not None:
                editing.move_click(held, side, vertex)
        return True
