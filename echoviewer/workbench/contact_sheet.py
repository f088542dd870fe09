"""The window's contact sheet, whose pictures are drawn one by one by a process of its own."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from echomatch_core.progress import Progress, silent
from echomatch_core.shapes.cache import Cache
from echoviewer.compute.jobs import Send
from echoviewer.compute.process import Worker
from echoviewer.document.session import Figure, FigurePair, Session
from echoviewer.views.colours import BACK, hex_code
from echoviewer.views.legends import Legend

_WIDTH = 520  # pixels
_BACK = hex_code(BACK)  # as the window's legend has it
_PLAIN = Figure(layout="sheet", labels=False, scores=False, legend=False, notes=False, back=_BACK)


@dataclass(frozen=True, eq=False)
class Tile:
    picture: np.ndarray | None = None  # RGBA
    legend: Legend | None = None
    fault: str = ""


@dataclass(frozen=True)
class DrawTile:
    session: Session

    def run(self, progress: Progress, send: Send, cache: Cache) -> Tile:
        from echoviewer.figures.composing import compose
        from echoviewer.figures.drawing import Drawing

        progress("Drawing the contact sheet", 0, 0)
        own = compose(self.session, None, cache, silent)
        drawing = Drawing(own.board, own.pairs, self.session.figure, _WIDTH, draft=True)
        return Tile(np.asarray(drawing.picture()), own.board.legends[0])


class ContactSheet:
    def __init__(self, worker: Worker) -> None:
        self.worker = worker
        self._sheet: Session | None = None
        self._tiles: dict[FigurePair, Tile] = {}
        self._drawing: tuple[Session, FigurePair] | None = None

    def tiles(self, sheet: Session) -> Sequence[Tile | None]:
        """Of each of a sheet's pairs; None for those that are still to come, the first of which is now begun."""
        pairs = sheet.figure.pairs
        display = sheet.display.changed(echo_scale=sheet.display.echo_scale or 1)  # one legend serves them all
        if (plain := sheet.changed(inputs=None, display=display, figure=_PLAIN)) != self._sheet:
            self._sheet, self._tiles = plain, {}
        if not self.worker.busy and (missing := next((pair for pair in pairs if pair not in self._tiles), None)):
            self._drawing = plain, missing
            self.worker.submit(DrawTile(plain.changed(figure=_PLAIN.changed(pairs=(missing,)))))
        return [self._tiles.get(pair) for pair in pairs]

    def forget(self) -> None:
        """The files or the weights may have changed."""
        self._sheet = None

    def poll(self) -> None:
        for answer in self.worker.poll():
            if self._drawing and self._drawing[0] == self._sheet:
                is_fault = answer.kind == "failed"
                self._tiles[self._drawing[1]] = Tile(fault=str(answer.value)) if is_fault else answer.value
