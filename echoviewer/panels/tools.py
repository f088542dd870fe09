"""What the left mouse button does on a shape: follow a vertex, crop, or make true pairs."""

from dataclasses import replace
from typing import Literal

import numpy as np
import polyscope.imgui as im

from echomatch_core.arrays import Mask
from echomatch_core.geometry.axes import Axis, axis_vector
from echomatch_core.shapes.floor import find_floor
from echoviewer.panels.theme import packed, px
from echoviewer.views.boards import Board, Link
from echoviewer.views.colours import ABOUT_TO_GO, OUTSIDE, TRUE_MARK
from echoviewer.views.painting import masked
from echoviewer.views.placement import Placement
from echoviewer.views.poses import TILT, turn
from echoviewer.workbench.workbench import Workbench

Tool = Literal["inspect", "plane", "piece", "brush", "pairs", "fix"]
_GRAB = 9  # pixels within which a true pair's dot is taken hold of


class Tools:
    def __init__(self, bench: Workbench) -> None:
        self._bench = bench
        self.tool: Tool = "inspect"
        self.side = 0  # that the plane cuts
        self.axis: Axis | None = None  # along which it rises; None is up from its floor, or else on the screen
        self.height = 0.05  # as a share of the shape's extent
        self.brush = 22.0  # radius, in pixels
        self._stroke: tuple[int, Mask] | None = None
        self._held: int | None = None  # the true pair that is being dragged
        self._marked: tuple[object, Board] | None = None

    def under_plane(self) -> Mask:
        poses = self._bench.session.display.poses
        on_screen = (turn(0, -TILT) @ np.array(poses[self.side]))[1] if poses else axis_vector("+y")
        floor = find_floor(solved.files[self.side]) if (solved := self._bench.pair.solved) else None
        normal = axis_vector(self.axis) if self.axis else floor.up if floor else on_screen
        return self._bench.editing.beyond_plane(self.side, normal, self.height)

    def marked(self, board: Board) -> Board:
        """With what is about to be cropped in a colour of its own."""
        doomed = (self.side, self.under_plane()) if self.tool == "plane" else self._stroke
        if doomed is None:
            return board
        side, mask = doomed
        key = (board, side, np.packbits(mask).tobytes())
        if self._marked is None or self._marked[0] != key:
            cells = {
                place: replace(cell, painting=masked(cell.shape, mask, ABOUT_TO_GO, OUTSIDE))
                if cell.side == side
                else cell
                for place, cell in board.cells.items()
                if cell.side != side or len(mask) == len(cell.shape)
            }
            self._marked = key, replace(board, cells=board.cells | cells)
        return self._marked[1]

    def follow_mouse(self, side: int, placement: Placement, pressed: bool) -> bool:
        """Whether the tool has a use for dragging with the left button."""
        if self.tool == "brush":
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
        io = im.GetIO()
        im.GetBackgroundDrawList().AddCircle(io.MousePos, px(self.brush), packed(ABOUT_TO_GO), 0, px(1.5))
        if pressed and im.IsMouseDown(0):
            end, path = np.array(io.MousePos), np.array(io.MouseDelta) * (not im.IsMouseClicked(0))
            offsets = end - placement.project()[:, :2]
            along = (offsets @ path / max(path @ path, 1e-9)).clip(0, 1)
            touched = np.linalg.norm(offsets - along[:, None] * path, axis=1) < px(self.brush)
            touched &= placement.shape.used
            self._stroke = side, touched | self._stroke[1] if self._stroke else touched
        elif self._stroke:
            (side, mask), self._stroke = self._stroke, None
            self._bench.editing.remove(side, mask)

    def _drag_pair(self, side: int, placement: Placement) -> bool:
        editing, mouse = self._bench.editing, im.GetIO().MousePos
        if im.IsMouseClicked(0):
            gaps = np.linalg.norm(placement.project()[[pair[side] for pair in editing.clicks], :2] - mouse, axis=1)
            self._held = int(gaps.argmin()) if (gaps < px(_GRAB)).any() else None
        if self._held is None:
            return False
        im.GetBackgroundDrawList().AddCircle(mouse, px(6), packed(TRUE_MARK), 0, px(2))
        if not im.IsMouseDown(0):
            held, self._held = self._held, None
            if (vertex := placement.vertex_at(*mouse)) is not None:
                editing.move_click(held, side, vertex)
        return True
