"""The meshes of a board's cells. A large shape is first shown as a sketch, and in full once that has been painted."""

import time
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor

from echoviewer.views.boards import Cell
from echoviewer.views.sketches import sketched
from echoviewer.views.surfaces import Surface, painted_surface

_REST = 0.25  # seconds for which a board must stay, before it is worth finishing
_MOST_WHILE_MOVING = 100_000  # triangles


class Detail:
    def __init__(self) -> None:
        self._thread = ThreadPoolExecutor(1, "finishing")
        self._quick: dict[Cell, Surface] = {}
        self._finishing: dict[Cell, Future[tuple[Surface, str]] | None] = {}
        self._changed_at = 0.0
        self.is_unfinished = False

    def surfaces(self, cells: Sequence[Cell], is_moving: bool, is_final: bool) -> list[Surface]:
        """Unless the cells are final, no time is spent on finishing them."""
        if self._quick.keys() != set(cells):
            self._take(cells)
        if is_final and not is_moving and time.monotonic() - self._changed_at > _REST:
            for cell in (cell for cell, future in self._finishing.items() if future is None):
                self._finishing[cell] = self._thread.submit(_finished, cell)
        full = {cell: future.result()[0] for cell, future in self._finishing.items() if future and future.done()}
        too_many = is_moving and sum(len(surface.faces) for surface in full.values()) > _MOST_WHILE_MOVING
        self.is_unfinished = too_many or len(full) < len(self._finishing)
        return [self._quick[cell] if self.is_unfinished else full.get(cell, self._quick[cell]) for cell in cells]

    def caption(self, cell: Cell) -> str:
        """One that is slow to work out comes with the finished painting."""
        future = self._finishing.get(cell)
        return cell.caption or (future.result()[1] if future and future.done() else "")

    def _take(self, cells: Sequence[Cell]) -> None:
        paintings = {cell: sketched(cell.shape, cell.painting) for cell in cells}
        self._quick = {cell: self._quick.get(cell) or painted_surface(cell.shape, paintings[cell]) for cell in cells}
        for future in (future for cell, future in self._finishing.items() if future and cell not in paintings):
            future.cancel()
        self._finishing = {cell: self._finishing.get(cell) for cell in cells if paintings[cell].finished}
        self._changed_at = time.monotonic()


def _finished(cell: Cell) -> tuple[Surface, str]:
    painting, caption = cell.painting.finished() if cell.painting.finished else (cell.painting, "")
    return painted_surface(cell.shape, painting), caption
