"""The shapes in their cells: laying them out, turning them, and all that is drawn over them."""

import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import polyscope.imgui as im

from echomatch_core.arrays import Floats
from echoviewer.document.session import as_pose
from echoviewer.panels import widgets as ui
from echoviewer.panels.detail import Detail
from echoviewer.panels.matrix import draw_matrix
from echoviewer.panels.overlay import CLICK_SLOP, centred, dragged_spin, draw_link, is_clicked, zoomed
from echoviewer.panels.theme import ACCENT, BAD, BAD_GROUND, MUTED, px
from echoviewer.panels.tools import Tools
from echoviewer.panels.turning import Turning
from echoviewer.scene.stage import Stage
from echoviewer.views.boards import Board, Place
from echoviewer.views.colours import INK
from echoviewer.views.links import placed_links
from echoviewer.views.placement import Placement, Rect, fitting_scales, framed_extent
from echoviewer.views.poses import opening_poses
from echoviewer.workbench.workbench import Workbench

T = TypeVar("T")
_HELD_STILL = 0.3  # seconds, after which a drag counts as ended


class Canvas:
    def __init__(self, bench: Workbench, tools: Tools, stage: Stage) -> None:
        self._bench, self._tools, self._stage = bench, tools, stage
        self.placements: dict[Place, Placement] = {}
        self._detail = Detail()
        self._kept: dict[str, tuple[object, Any]] = {}
        self._own_poses: object = None  # the last that a drag has made, which must not change the framing
        self._framing_poses: object = None
        self._dragged_at = 0.0
        self._grabbed: Place | None = None
        self._turning = Turning()

    @property
    def is_turning(self) -> bool:
        return self._turning.is_under_way and bool(self.placements)

    @property
    def is_unfinished(self) -> bool:
        """Whether a sketch is shown, in the place of a large shape."""
        return self._detail.is_unfinished and bool(self.placements)

    def dragged(self) -> None:
        """The session's poses come from the user's hand, so the shapes take them at once and keep their framing."""
        self._own_poses, self._dragged_at = self._bench.session.display.poses, time.monotonic()

    def _cached(self, name: str, key: object, make: Callable[[], T]) -> T:
        if name not in self._kept or self._kept[name][0] != key:
            self._kept[name] = key, make()
        return self._kept[name][1]

    def draw(self, area: Rect) -> None:
        board, size = self._bench.pair.board, tuple(im.GetIO().DisplaySize)
        if board is None:
            self.placements = {}
            self._stage.show([], size)
            return
        board = self._tools.marked(board)
        self.placements = self._place(board, area)
        self._follow_mouse(board)
        board = self._tools.marked(self._bench.pair.board or board)  # a click shows in this very frame
        self.placements = self._place(board, area)
        shapes = {place: cell for place, cell in board.cells.items() if cell.matrix is None}
        is_moving = self.is_turning or time.monotonic() - self._dragged_at < _HELD_STILL
        surfaces = self._detail.surfaces(list(shapes.values()), is_moving, is_final=not self._bench.pair.worker.busy)
        self._stage.show(list(zip(surfaces, map(self.placements.__getitem__, shapes), strict=True)), size, px(1.3))
        self._label(board)
        self._draw_links(board)

    def _poses(self) -> tuple[Floats, Floats]:
        display, solved = self._bench.session.display, self._bench.pair.solved
        assert solved is not None
        if display.poses and self._bench.pair.shows_wanted_shapes:
            self._kept["poses"] = (solved.files, display.up), tuple(map(np.array, display.poses))
        wanted = self._cached("poses", (solved.files, display.up), lambda: opening_poses(solved, display.up))
        dragged = display.poses is not None and display.poses is self._own_poses
        return self._turning.toward(wanted, solved.files, dragged)

    def _place(self, board: Board, area: Rect) -> dict[Place, Placement]:
        display, solved, poses = self._bench.session.display, self._bench.pair.solved, self._poses()
        assert solved is not None
        if display.poses is not self._own_poses or display.poses is None:
            self._framing_poses = tuple(pose.tobytes() for pose in poses)
        extents = self._cached(
            "extents",
            (solved.shapes, self._framing_poses, [cell for cell in board.cells.values() if cell.painting.laid]),
            lambda: [
                framed_extent(board.points(shape, side), shape, poses[side]) for side, shape in enumerate(solved.shapes)
            ],
        )
        grid = area.inset(px(26) if any(board.row_titles) else px(6), px(32), px(6), px(4))
        width, height = grid.width / len(board.column_titles), grid.height / len(board.row_titles)
        scales = fitting_scales(solved.shapes, (extents[0][1], extents[1][1]), 0.9 * width, 0.92 * (height - px(22)))
        placements = {}
        for (row, column), cell in board.cells.items():
            rect = Rect(grid.x + column * width, grid.y + row * height, width, height).inset(px(2), 0, px(2), px(22))
            scale = scales[cell.side] * display.zoom
            shift = (display.pans[cell.side] - extents[cell.side][0]) * scale
            origin = rect.centre[0] + shift[0], rect.centre[1] - shift[1]
            placements[row, column] = Placement(cell.shape, rect, poses[cell.side], scale, origin)
        return placements

    def _follow_mouse(self, board: Board) -> None:
        io = im.GetIO()
        x, y = io.MousePos
        over = next((p for p, placed in self.placements.items() if placed.rect.contains(x, y)), None)
        over = None if io.WantCaptureMouse else over
        if any(im.IsMouseClicked(button) for button in range(3)):
            self._grabbed = over
        place = self._grabbed if self._grabbed in board.cells else over
        if place is not None:
            side, placement = board.cells[place].side, self.placements[place]
            if io.MouseWheel and over:
                self._bench.pair.display(zoom=zoomed(self._bench.session.display.zoom))
            taken = self._tools.follow_mouse(side, placement, pressed=self._grabbed is not None)
            if self._grabbed is not None:
                self._drag(side, placement, taken)
        if not any(im.IsMouseDown(button) for button in range(3)):
            self._grabbed = None

    def _drag(self, side: int, placement: Placement, left_is_taken: bool) -> None:
        io, display = im.GetIO(), self._bench.session.display
        moved, sides = np.array(io.MouseDelta), (0, 1) if display.together != io.KeyShift else (side,)
        turning, panning = (1, 2) if left_is_taken else (0, 2 if im.IsMouseDown(2) else 1)
        if im.IsMouseDragging(turning, px(CLICK_SLOP)) and moved.any() and display.poses:
            spin = dragged_spin()
            poses = (as_pose(spin @ pose) if s in sides else pose for s, pose in enumerate(display.poses))
            self._bench.pair.display(poses=tuple(poses))
            self.dragged()
        elif im.IsMouseDragging(panning, 0) and moved.any():
            step = moved * (1, -1) / placement.scale
            pans = (
                tuple((pan + step).clip(-1.5, 1.5).tolist()) if s in sides else pan
                for s, pan in enumerate(display.pans)
            )
            self._bench.pair.display(pans=tuple(pans))
            self._dragged_at = time.monotonic()
        elif not left_is_taken and is_clicked():
            self._tools.click(side, placement.vertex_at(*io.MousePos))

    def _label(self, board: Board) -> None:
        alone, faulty = self._bench.pair.lone_label, []
        for (row, column), cell in board.cells.items():
            rect = self.placements[row, column].rect
            if row == 0:
                title = board.column_titles[column]
                if title in ("A", "B") and not any(board.row_titles):
                    title = f"{title}:  {Path(cell.shape.name).name}"
                centred(title, rect.centre[0], rect.y - px(15), rect.width, INK)
            if column == 0 and board.row_titles[row]:
                centred(board.row_titles[row], rect.x - px(12), rect.centre[1], px(24), INK)
            caption = ":  ".join(filter(None, (alone if cell.matrix is None else "", self._detail.caption(cell))))
            if cell.result and cell.result.improving:
                centred("still improving…", rect.centre[0], rect.bottom + px(10), rect.width, ACCENT)
            else:
                centred(caption, rect.centre[0], rect.bottom + px(10), rect.width, INK if alone else MUTED)
            if cell.result and cell.result.fault and cell.result not in faulty:
                faulty.append(cell.result)
                _draw_fault(f"fault {column}", cell.result.fault, rect)
            if cell.matrix is not None:
                draw_matrix(f"matrix {column}", cell.matrix, rect)

    def _draw_links(self, board: Board) -> None:
        board = replace(board, links=(*board.links, *self._tools.links(board)))
        views = [(p.rect, p.scale, p.origin, p.rotation.tobytes(), p.shape) for p in self.placements.values()]
        for placed in self._cached("links", (board.links, views), lambda: placed_links(board, self.placements)):
            draw_link(*placed)


def _draw_fault(name: str, fault: str, rect: Rect) -> None:
    with ui.pane(name, rect, BAD_GROUND, scrolls=True):
        ui.text(f"{fault}\n\nMend it, and press F5.", BAD)
