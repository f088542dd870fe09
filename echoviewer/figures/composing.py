"""From a session to the board of its figure."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from echomatch_core.arrays import Mask
from echomatch_core.errors import InputError
from echomatch_core.geometry.mesh import lengths, marks
from echomatch_core.geometry.rays import Rays
from echomatch_core.progress import Progress
from echomatch_core.shapes.cache import Cache
from echomatch_core.shapes.shape import Shape
from echoviewer.compute.solved import Request, Solved
from echoviewer.compute.solving import solve
from echoviewer.document.figure import MOST_INSETS, NUMBERS, Heading, Spot
from echoviewer.document.session import FigurePair, Session, as_pose, pair_names
from echoviewer.figures.arranging import arranged, own_headings, with_best_in_bold
from echoviewer.figures.contact_sheet import sheet_board
from echoviewer.figures.ghosts import ghost_of
from echoviewer.figures.grid import composed_grid
from echoviewer.figures.layout import Posed
from echoviewer.figures.textures import texture_picture, with_texture
from echoviewer.views.boards import Board, Cell, CloseUp, Place, current_board, lines, methods_board, views_board
from echoviewer.views.catalogue import TITLES
from echoviewer.views.poses import opening_poses
from echoviewer.views.subject import Subject
from echoviewer.views.surfaces import form

_SQUARELY = 0.3  # the least cosine between the camera and the surface, at the end of a line


@dataclass(frozen=True, eq=False)
class Composition:
    session: Session  # with its poses fixed
    board: Board
    pairs: list[Posed]
    names: list[str]  # of the pairs, or of a collection's shapes
    rows: list[Heading]  # the board's own, before they were arranged
    columns: list[Heading]
    subjects: Sequence[Subject] = ()
    ghosts: Sequence[Sequence[Shape | None]] = ()  # of each pair's shapes

    def of(self, subjects: Sequence[Subject]) -> Board:
        """The board that other states of its pairs would have."""
        return _composed(self.session, subjects, self.pairs, self.names, self.ghosts).board


def compose(session: Session, known: Solved | None, cache: Cache, progress: Progress) -> Composition:
    figure, display = session.figure, session.display
    if session.shown_collection:
        board, posed, names = composed_grid(session, cache, progress)
        own = own_headings(board, None)
        return Composition(session, arranged(board, own, (figure.rows, figure.columns)), posed, names, *own)
    listed = figure.pairs if figure.layout != "current" else ()
    if not listed and session.inputs is None:
        raise InputError("There is no pair to draw. Open two shapes first.")
    entries = listed or (FigurePair(inputs=session.inputs, poses=display.poses),)  # type: ignore[arg-type]
    if len({(entry.inputs.a, entry.inputs.b) for entry in entries}) > 1 and any(
        c.is_for_one_pair for c in session.columns
    ):
        raise InputError("A grid of several pairs cannot use one pair's map. Give a folder of maps as that column.")

    subjects, posed, fixed, ghosts, names = [], [], [], [], pair_names([entry.inputs for entry in entries])
    for entry, name in zip(entries, names, strict=True):
        request = Request.of(session, entry.inputs)
        solved = known if known and known.is_whole and known.request == request else solve(request, cache, progress)
        poses = entry.poses or tuple(map(as_pose, opening_poses(solved, display.up)))
        a, b = map(np.array, poses)
        posed.append(Posed(solved.shapes, (a, b), *(() if listed else (display.zoom, display.pans))))
        own_display = display.changed(picked=None, poses=poses) if listed else display.changed(poses=poses)
        subjects.append(Subject(solved, own_display, cache, figure.notes))
        fixed.append(entry.changed(poses=poses))
        files = {"ab".index(body.side): body.file for body in figure.bodies if body.pair in (None, name)}
        ghosts.append([ghost_of(solved, s, files.get(s), cache, progress) if figure.ghost else None for s in (0, 1)])
    if listed:
        session = session.changed(figure=figure.changed(pairs=tuple(fixed)))
    else:
        session = session.changed(display=display.changed(poses=fixed[0].poses))
    return _composed(session, subjects, posed, names, ghosts)


def _composed(
    session: Session,
    subjects: Sequence[Subject],
    posed: list[Posed],
    names: list[str],
    ghosts: Sequence[Sequence[Shape | None]],
) -> Composition:
    figure, display = session.figure, session.display
    top = subjects[0].display.echo_scale or max(own.fitted_echo_top for own in subjects)  # one bar serves all rows
    subjects = [replace(own, display=own.display.changed(echo_scale=top)) for own in subjects]
    match figure.layout:
        case "current":
            board = current_board(subjects[0])
        case "methods":
            board = methods_board(subjects)
        case "views":
            board = views_board(subjects, figure.views)
        case "sheet":
            board = sheet_board(subjects, [pair.label for pair in figure.pairs] or [""])
    picture = None if figure.texture is None else texture_picture(figure.texture, display.palette)
    spots = [[own for own in figure.insets if (own.pair or names[0]) == name][:MOST_INSETS] for name in names]

    def dressed(cell: Cell) -> Cell:
        subject = subjects[cell.pair]
        cell = cell if picture is None else with_texture(cell, subject, picture, figure.texture == NUMBERS)
        return replace(cell, ghost=ghosts[cell.pair][cell.side], close_ups=_close_ups(cell, subject, spots[cell.pair]))

    cells = {place: dressed(cell) if cell.matrix is None else cell for place, cell in board.cells.items()}
    renamed = {} if picture is None else {TITLES["checker"]: "Texture transfer"}
    titles = tuple(renamed.get(title, title) for title in board.column_titles)
    board = _with_lines_in_sight(replace(board, cells=cells, column_titles=titles), subjects)
    own = own_headings(board, None if figure.layout == "sheet" else names)
    board = arranged(board, own, (figure.rows, figure.columns))
    return Composition(
        session, with_best_in_bold(board, subjects) if figure.bold else board, posed, names, *own, subjects, ghosts
    )


def _close_ups(cell: Cell, subject: Subject, spots: list[Spot]) -> tuple[CloseUp, ...]:
    """On the other shape, a spot is where the truth puts it; with none, where that column's map does."""
    found = []
    for number, spot in enumerate(spots):
        shape = subject.solved.shapes[side := "ab".index(spot.side)]
        vertex = spot.vertex_of(shape.name, len(shape))
        if side != cell.side:
            truth, result = subject.solved.side_truth(side), cell.result or subject.solved.results[0]
            is_true = truth is not None and truth.overlap is not None and len(truth.sources) > 0
            result = subject.truth if is_true and subject.truth else result
            nearest = result.side(side).nearest
            rows = np.flatnonzero(subject.inside(result, side) & (nearest >= 0))
            gaps = lengths(shape.vertices[rows] - shape.vertices[vertex]) / form(shape).radius
            vertex = int(nearest[rows[gaps.argmin()]]) if gaps.min(initial=np.inf) < spot.reach / 2 else -1
        if vertex >= 0 and cell.shape.used[vertex]:
            found.append(CloseUp(number, vertex, spot.reach, side))
    return tuple(found)


def in_sight(subject: Subject, side: int) -> Mask:
    """(m,) the vertices that face the camera, with nothing before them."""
    assert subject.display.poses is not None
    shape, pose = subject.solved.shapes[side], subject.display.poses[side]

    def find() -> Mask:
        base, toward = form(shape), np.array(pose[2])
        rows = base.used[np.abs(base.normals[base.used] @ toward) > _SQUARELY]
        hits = Rays(Shape(base.points, base.faces)).first_hits(base.points[rows] + 0.01 * toward, toward)[0]
        return marks(len(shape), rows[hits < 0])

    return subject.cache.get(("in sight", shape, pose), find)


def _with_lines_in_sight(board: Board, subjects: Sequence[Subject]) -> Board:
    """The lines are chosen among the matches that show at both ends, so that there are as many as were asked for."""
    joined: dict[tuple[Place, Place], None] = {
        (link.start[0], link.end[0]): None for link in board.links if link.end and not link.bold
    }
    links = [link for link in board.links if link.bold]
    for start, end in joined:
        cell = board.cells[start]
        subject, places = subjects[cell.pair], (end, start) if cell.side else (start, end)
        if result := subject.truth if cell.is_truth else cell.result:
            links = lines(subject, result, places, (in_sight(subject, 0), in_sight(subject, 1))) + links
    return replace(board, links=tuple(links))
