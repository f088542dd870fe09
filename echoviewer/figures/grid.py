"""The figure of a session's collection."""

from dataclasses import replace

import numpy as np

from echomatch_core.collection.variation import Variation
from echomatch_core.progress import Progress, silent, tracked
from echomatch_core.shapes.cache import Cache
from echoviewer.compute.gathered import CollectionRequest
from echoviewer.compute.gathering import derived, gather
from echoviewer.document.figure import MOST_INSETS, Spot
from echoviewer.document.session import Session
from echoviewer.figures.layout import Posed
from echoviewer.views.boards import Board, Cell, CloseUp
from echoviewer.views.grid import GridSubject


def composed_grid(session: Session, cache: Cache, progress: Progress) -> tuple[Board, list[Posed], list[str]]:
    """With the name of each cell's shape."""
    assert session.collection is not None
    request, display, figure = CollectionRequest.of(session), session.collection.display, session.figure
    subject = GridSubject(gather(request, cache, progress), session.display.palette)
    if display.view == "shapes":
        grid = subject.shapes(session.collection, paged=False)
    elif isinstance(found := derived(request, display.view, display.fused_as, cache, progress), Variation):
        grid = subject.variation(found, display, spread=True)
    else:
        grid = subject.fused(found, display)

    cells, posed, names = {}, [], [display.view if own is None else subject.names[own] for own in grid.members]
    spots = [own.changed(pair=own.pair or names[0]) for own in figure.insets]
    spots = [own for own in spots if own.pair in (subject.names if display.view == "shapes" else names)][:MOST_INSETS]
    ordered = sorted(grid.board.cells.items(), key=lambda own: own[1].pair)
    for place, cell in tracked(ordered, "Fusing the ghosts", progress if figure.ghost else silent):
        pose, member = np.array(display.turn) @ grid.poses[cell.pair], grid.members[cell.pair]
        is_copy = member is not None and cell.shape is not subject.gathered.shapes[member]
        numbers = subject.collection.layout.pieces[member or 0].working.to_file if is_copy else None
        pans, size = (display.pan,) * 2, grid.sizes[cell.pair]
        posed.append(Posed((cell.shape,) * 2, (pose,) * 2, display.zoom, pans, size, numbers))
        cells[place] = replace(cell, close_ups=_close_ups(subject, cell, member, spots))
        if figure.ghost and member is not None and member not in subject.collection.alone:
            whole = derived(request, "fused", member, cache, silent)
            assert not isinstance(whole, Variation)
            cells[place] = replace(cells[place], ghost=whole)
    return replace(grid.board, cells=cells), posed, names


def _close_ups(subject: GridSubject, cell: Cell, member: int | None, spots: list[Spot]) -> tuple[CloseUp, ...]:
    """The shapes of the variation share their vertices; a member gets the spot as it would a landmark."""
    found = []
    for number, spot in enumerate(spots):
        owner = None if member is None else subject.names.index(spot.pair or "")
        shape = cell.shape if owner is None else subject.gathered.shapes[owner]
        vertex = spot.vertex_of(shape.name, len(shape))
        if owner is not None and member is not None:
            vertex = subject.as_shown(member, cell.shape, int(subject.picked((owner, vertex)).vertices[member, 0]))
        found += [CloseUp(number, vertex, spot.reach, 0)] * (vertex >= 0)
    return tuple(found)
