"""A collection's shapes in their cells, which turn as one; and the clicks that pick a point or place a landmark."""

from collections.abc import Iterator
from weakref import WeakKeyDictionary

import numpy as np
import polyscope.imgui as im

from echomatch_core.arrays import Floats
from echomatch_core.shapes.floor import find_floor
from echomatch_core.shapes.shape import Shape
from echoviewer.document.session import Many, as_pose
from echoviewer.panels.overlay import CLICK_SLOP, centred, dragged_spin, draw_link, is_clicked, zoomed
from echoviewer.panels.theme import MUTED, packed, px
from echoviewer.scene.stage import Stage
from echoviewer.views.boards import Cell, Link, Place
from echoviewer.views.colours import INK
from echoviewer.views.grid import PAGE, Grid, GridSubject
from echoviewer.views.links import placed_links
from echoviewer.views.painting import Painting
from echoviewer.views.placement import Placement, Rect, framed_extent, shared_scales
from echoviewer.views.surfaces import Surface, form, painted_surface
from echoviewer.workbench.workbench import Workbench

_GRAB = 9  # pixels within which a landmark's dot is taken hold of
_MOST_WHILE_TURNING, _MOST_LABELLED = 60, 40  # dots


class GridCanvas:
    def __init__(self, bench: Workbench, stage: Stage) -> None:
        self._bench, self._stage = bench, stage
        self.placements: dict[Place, Placement] = {}
        self._surfaces: WeakKeyDictionary[Painting, WeakKeyDictionary[Shape, Surface]] = WeakKeyDictionary()
        self._prepared: object = None
        self.chores: Iterator[None] = iter(())  # small pieces of work, for when the window has nothing to do
        self._framing: tuple[Grid | None, list[tuple[Floats, Floats]]] = None, []
        self._dots: tuple[object, list[tuple[Link, Floats, list[bool]]]] = None, []
        self._grabbed: Place | None = None
        self._holds_dot = False

    def draw(self, area: Rect, marking: bool) -> None:
        """While `marking`, the left button places and moves landmarks."""
        grid, size = self._bench.many.grid, tuple(im.GetIO().DisplaySize)
        if grid is None:
            self.placements = {}
            self._stage.show([], size)
            return
        self.placements = self._place(grid, area)
        cells, state = grid.board.cells, self._bench.many
        self._stage.show([(self._surface(cells[at]), placed) for at, placed in self.placements.items()], size, px(1.3))
        if state.subject and state.collection and self._prepared != (now := (state.subject, state.many.display.page)):
            self._prepared, self.chores = now, self._preparing(state.subject, state.many)
        for place, cell in cells.items():
            rect = self.placements[place].rect
            centred(cell.caption, rect.centre[0], rect.bottom + px(9), rect.width, MUTED if len(cells) > 1 else INK)
        self._draw_dots(grid)
        self._follow_mouse(grid, marking)

    def _surface(self, cell: Cell) -> Surface:
        made = self._surfaces.setdefault(cell.painting, WeakKeyDictionary())
        if cell.shape not in made:
            made[cell.shape] = painted_surface(cell.shape, cell.painting)
        return made[cell.shape]

    def _preparing(self, subject: GridSubject, many: Many) -> Iterator[None]:
        """What drawing and clicking need of each shape, on this page and on those beside it."""
        now, last = many.display.page, (len(many.members.files) - 1) // PAGE
        for page in (page for page in (now, now + 1, now - 1) if 0 <= page <= last):
            display = many.display.changed(page=page, only=None, picked=None)
            grid = subject.shapes(many.changed(display=display, landmarks=()), paged=True)
            for cell, member in zip(grid.board.cells.values(), grid.members, strict=True):
                yield
                self._surface(cell)
                find_floor(cell.shape)
                subject.picked((0, 0), onto=(member or 0,))

    def _place(self, grid: Grid, area: Rect) -> dict[Place, Placement]:
        """The framing is that of the opening view, so a drag does not change it."""
        display, cells = self._bench.many.many.display, sorted(grid.board.cells.items(), key=lambda own: own[1].pair)
        frames = grid.frames or [cell.shape for _, cell in cells]
        if self._framing[0] is not grid:
            extents = [
                framed_extent(form(s).points[form(s).used], s, p) for s, p in zip(frames, grid.poses, strict=True)
            ]
            self._framing = grid, extents
        room = area.inset(px(6), px(8), px(6), px(4))
        width, height = room.width / len(grid.board.column_titles), room.height / len(grid.board.row_titles)
        margin = 0.75 if grid.frames else 0.92
        largest = np.array([margin * min(width / x, (height - px(20)) / y) for _, (x, y) in self._framing[1]])
        sizes = np.array([form(frame).radius for frame in grid.frames] or grid.sizes)
        scales, placements = shared_scales(largest, sizes) * display.zoom, {}
        for ((row, column), cell), frame, scale, (middle, _) in zip(
            cells, frames, scales, self._framing[1], strict=True
        ):
            rect = Rect(room.x + column * width, room.y + row * height, width, height).inset(px(2), 0, px(2), px(20))
            rotation, own, wanted = np.array(display.turn) @ grid.poses[cell.pair], form(cell.shape), form(frame)
            shift = (display.pan - middle + rotation[:2] @ (own.middle - wanted.middle) / wanted.radius) * scale
            origin = rect.centre[0] + shift[0], rect.centre[1] - shift[1]
            placements[row, column] = Placement(cell.shape, rect, rotation, scale * own.radius / wanted.radius, origin)
        return placements

    def _draw_dots(self, grid: Grid) -> None:
        views = [(p.rect, p.scale, p.origin, p.rotation.tobytes()) for p in self.placements.values()]
        if self._dots[0] != (grid, views):
            if im.IsAnyMouseDown() and len(grid.board.links) > _MOST_WHILE_TURNING:
                return
            self._dots = (grid, views), placed_links(grid.board, self.placements)
        chosen = self._bench.landmarking.chosen
        for link, ends, seen in self._dots[1]:
            is_chosen = chosen is not None and link.label == chosen.name
            draw_link(link, ends, seen, is_chosen or (seen[0] and len(self._dots[1]) <= _MOST_LABELLED))
            if is_chosen:
                im.GetBackgroundDrawList().AddCircle(tuple(ends[0]), px(8), packed(INK), 0, px(1.5))

    def _follow_mouse(self, grid: Grid, marking: bool) -> None:
        io, state = im.GetIO(), self._bench.many
        over = next((at for at, placed in self.placements.items() if placed.rect.contains(*io.MousePos)), None)
        over = None if io.WantCaptureMouse else over
        if any(im.IsMouseClicked(button) for button in range(3)):
            self._grabbed = over
            self._holds_dot = marking and over is not None and im.IsMouseClicked(0) and self._take_dot(over)
        if over and io.MouseWheel:
            state.display(zoom=zoomed(state.many.display.zoom))
        if self._grabbed in self.placements:
            assert self._grabbed is not None
            self._drag(grid, self._grabbed, marking)
        if not im.IsAnyMouseDown():
            self._grabbed = None

    def _take_dot(self, place: Place) -> bool:
        mouse = im.GetIO().MousePos
        near = [
            (np.linalg.norm(ends[0] - mouse), link.label)
            for link, ends, seen in self._dots[1]
            if link.start[0] == place and link.label and seen[0]
        ]
        if taken := bool(near) and min(near)[0] < px(_GRAB) and not im.GetIO().KeyShift:
            self._bench.landmarking.choose(min(near)[1])
        return bool(taken)

    def _drag(self, grid: Grid, place: Place, marking: bool) -> None:
        io, state, placed = im.GetIO(), self._bench.many, self.placements[place]
        display, index = state.many.display, grid.members[grid.board.cells[place].pair]
        if self._holds_dot:
            im.GetBackgroundDrawList().AddCircle(io.MousePos, px(6), packed(INK), 0, px(2))
        elif im.IsMouseDragging(0, px(CLICK_SLOP)) and any(io.MouseDelta):
            state.display(turn=as_pose(dragged_spin() @ display.turn))
        elif (im.IsMouseDragging(1, 0) or im.IsMouseDragging(2, 0)) and any(io.MouseDelta):
            pan = (display.pan + np.array(io.MouseDelta) * (1, -1) / placed.scale).clip(-1.5, 1.5)
            state.display(pan=tuple(pan.tolist()))
        if index is None or state.subject is None or state.collection is None or not im.IsMouseReleased(0):
            return
        if is_clicked() == self._holds_dot:  # the end of a turn, or a dot that was only chosen
            return
        shown = placed.vertex_at(*io.MousePos)
        vertex = None if shown is None else state.subject.on_file(index, placed.shape, shown)
        if not marking:
            state.display(picked=None if vertex is None else (index, vertex))
        elif vertex is not None and (self._holds_dot or io.KeyShift):
            self._bench.landmarking.place(index, vertex)
        elif vertex is not None:
            self._bench.landmarking.add(index, vertex)
