"""What a video plays."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np

from echomatch_core.errors import InputError
from echomatch_core.geometry.mesh import lengths
from echomatch_core.progress import silent
from echomatch_core.shapes.cache import Cache
from echoviewer.compute.solving import solve
from echoviewer.document.session import View
from echoviewer.figures.composing import Composition, in_sight
from echoviewer.figures.drawing import Moment
from echoviewer.views.boards import Board, Cell, Link
from echoviewer.views.catalogue import obstacle
from echoviewer.views.colours import MARK, OUTSIDE, RETURN
from echoviewer.views.painting import Painting
from echoviewer.views.paintings import paint
from echoviewer.views.subject import Subject
from echoviewer.views.surfaces import form

_SIZES = sorted({round(2 ** (step / 2)) for step in range(19)})  # of the neighbourhood: 1 to 512
_TUNED: tuple[View, ...] = ("echo", "overlap", "both", "tuned", "hits")  # the views that its size changes
_ARC = 0.09
_ANGLES = 24  # at which a turntable's room is measured


@dataclass(frozen=True)
class Film:
    at: Callable[[float], Moment]  # from 0 to 1; the same object while nothing moves
    extremes: list[Moment]  # enough to tell its room and its legend


def film_of(composition: Composition, cache: Cache) -> Film:
    motion = composition.session.figure.motion
    if motion == "turntable":

        def turned(time: float) -> Moment:
            return Moment(composition.board, 2 * np.pi * time)

        return Film(turned, [turned(step / _ANGLES) for step in range(_ANGLES)])
    if not composition.subjects or composition.session.figure.layout == "sheet":
        raise InputError(f"The motion '{motion}' is of pairs in a grid. A collection or a sheet can play a turntable.")
    return (
        _sweep(composition, cache)
        if motion == "sweep"
        else _morph(composition)
        if motion == "morph"
        else _trip(composition)
    )


def _eased(time: float, start: float, end: float) -> float:
    share = min(max((time - start) / (end - start), 0), 1)
    return round(share * share * (3 - 2 * share), 6)


def _showing(composition: Composition, views: tuple[View, ...]) -> Composition:
    session = composition.session
    return replace(composition, session=session.changed(figure=session.figure.changed(views=views)))


def _displaying(subject: Subject, **values: Any) -> Subject:
    return replace(subject, display=subject.display.changed(**values))


def _morph(composition: Composition) -> Film:
    """There and back, so that it loops."""
    subjects = [_displaying(own, view="morph", morph=1, picked=None) for own in composition.subjects]
    board = _showing(composition, ("morph",)).of(subjects)
    if all(cell.painting.moved is None for cell in board.cells.values()):
        raise InputError("There is no morph to play: too little overlaps for one shape to be bent onto the other.")

    @lru_cache(1)
    def bent(share: float) -> Moment:
        cells = {
            place: replace(cell, painting=replace(cell.painting, moved=share * cell.painting.moved))
            for place, cell in board.cells.items()
            if cell.painting.moved is not None
        }
        return Moment(replace(board, cells=board.cells | cells))

    return Film(lambda time: bent(_eased(time, 0.06, 0.44) - _eased(time, 0.58, 0.96)), [bent(0), bent(0.5), bent(1)])


def _traveller(subject: Subject) -> tuple[str, int]:
    """The clicked vertex; or else one in the midst of the matches that show at both ends."""
    if subject.picked:
        return "ab"[subject.picked[0]], subject.picked[1]
    side, result = subject.source, subject.solved.results[0]
    seen, nearest = in_sight(subject, side), result.side(side).nearest
    matched = seen & subject.inside(result, side) & in_sight(subject, 1 - side)[nearest]
    rows = np.flatnonzero(matched if matched.any() else subject.solved.shapes[side].used)
    assert subject.display.poses is not None
    base = form(subject.solved.shapes[side])
    points, squarely = base.points[rows], base.normals[rows] @ subject.display.poses[side][2]
    return "ab"[side], int(rows[(lengths(points - points.mean(axis=0)) - squarely).argmin()])


def _trip(composition: Composition) -> Film:
    if reason := obstacle("trip", composition.subjects[0].solved):
        raise InputError(f"There is no round trip to play. {reason}")
    subjects = [_displaying(own, view="trip", picked=_traveller(own)) for own in composition.subjects]
    board = _showing(composition, ("trip",)).of(subjects)
    home, other = ("A", "B") if subjects[0].picked and subjects[0].picked[0] == 0 else ("B", "A")
    returns, captions = [], {}
    for link in board.links:
        cell = board.cells[link.start[0]]
        trip = subjects[cell.pair].trip(cell.result) if cell.result else None
        if link.end and link.colour == MARK and trip and cell.result and cell.result.match.embeddings:
            back = int(cell.result.match.embeddings[cell.side].working.to_file[trip.back.argmax()])
            returns.append(Link(link.end, (link.start[0], back), RETURN, True, arc=_ARC))
            captions[link.start[0]] = f"echo {trip.echo:.2f}"
    subtitles = (
        f"A vertex of {home}, in its neighbourhood",
        f"It goes to the places of {other} that are most like it",
        f"From there it returns to {home}",
        "Its echo is the chance that it returns to its neighbourhood",
    )

    def faded(cell: Cell, share: float) -> Painting:
        return replace(
            cell.painting, layers=tuple(OUTSIDE + share * (np.asarray(x) - OUTSIDE) for x in cell.painting.layers)
        )

    tinted = lru_cache(2 * len(board.cells))(faded)

    @lru_cache(1)
    def travelled(out: float, there: float, back: float, arrived: float) -> Moment:
        cells = {}
        for place, cell in board.cells.items():
            is_home = cell.side == (subjects[cell.pair].picked or (0,))[0]
            caption = captions.get(place, "") * (arrived == 1)
            cells[place] = replace(cell, painting=tinted(cell, arrived if is_home else there), caption=caption)
        links = [
            replace(link, drawn=out, arc=_ARC if link.colour == MARK else 1.5 * _ARC)
            for link in board.links
            if out or not link.end
        ]
        links += [replace(link, drawn=back) for link in returns if back]
        return Moment(
            replace(board, cells=cells, links=tuple(links)), 0, subtitles[(out > 0) + (back > 0) + (arrived == 1)]
        )

    def at(time: float) -> Moment:
        return travelled(*(_eased(time, *span) for span in ((0.14, 0.3), (0.28, 0.37), (0.46, 0.62), (0.6, 0.69))))

    return Film(at, [at(0), at(1)])


def _sweep(composition: Composition, cache: Cache) -> Film:
    first, figure = composition.subjects[0], composition.session.figure
    if not any(result.tuning and result.live for result in first.solved.results):
        raise InputError("There is no sweep to play: only a checkpoint of EchoMatch has a neighbourhood to change.")
    usual: View = "echo" if figure.layout == "methods" else "both"
    view = first.display.view if first.display.view in {*_TUNED, usual} - {"both"} else usual
    showing = _showing(composition, figure.views if set(figure.views) & set(_TUNED) else ("echo", "overlap"))

    def sized(subject: Subject, size: int) -> Subject:
        request = subject.solved.request
        solved = solve(
            replace(request, echo=request.echo.model_copy(update={"neighbours": size})), cache, silent, posed=False
        )
        return _displaying(replace(subject, solved=solved), view=view, echo_scale=1.0)

    @lru_cache(1)
    def swept(size: int) -> Moment:
        subjects = [sized(own, size) for own in composition.subjects]
        board = showing.of(subjects)
        return Moment(
            _ringed(board, subjects), 0, f"A neighbourhood of ℓ = {size} {'vertex' if size == 1 else 'vertices'}"
        )

    return Film(lambda time: swept(_SIZES[int(time * len(_SIZES))]), [swept(size) for size in (_SIZES[-1], 64, 1)])


def _ringed(board: Board, subjects: list[Subject]) -> Board:
    """With one neighbourhood drawn on each shape, as the view "tuned" has it."""
    cells = {
        place: replace(cell, painting=replace(cell.painting, outline=ring))
        for place, cell in board.cells.items()
        if cell.result and (ring := paint("tuned", subjects[cell.pair], cell.result, cell.side).outline) is not None
    }
    return replace(board, cells=board.cells | cells)
