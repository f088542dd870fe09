"""The figure of a session's collection."""

import numpy as np

from echomatch_core.collection.variation import Variation
from echomatch_core.progress import Progress
from echomatch_core.shapes.cache import Cache
from echoviewer.compute.gathered import CollectionRequest
from echoviewer.compute.gathering import derived, gather
from echoviewer.document.session import Session
from echoviewer.figures.layout import Posed
from echoviewer.views.boards import Board
from echoviewer.views.grid import GridSubject
from echoviewer.views.poses import spins


def composed_grid(session: Session, cache: Cache, progress: Progress, frames: int) -> tuple[Board, list[Posed]]:
    assert session.collection is not None
    request, display = CollectionRequest.of(session), session.collection.display
    subject = GridSubject(gather(request, cache, progress))
    if display.view == "shapes":
        grid = subject.shapes(session.collection, paged=False)
    elif isinstance(found := derived(request, display.view, display.fused_as, cache, progress), Variation):
        grid = subject.variation(found, display, spread=True)
    else:
        grid = subject.fused(found, display)
    posed = []
    for cell in sorted(grid.board.cells.values(), key=lambda cell: cell.pair):
        turns = tuple(spin @ np.array(display.turn) @ grid.poses[cell.pair] for spin in spins(frames))
        posed.append(Posed((cell.shape,) * 2, (turns,) * 2, display.zoom, (display.pan,) * 2, grid.sizes[cell.pair]))
    return grid.board, posed
