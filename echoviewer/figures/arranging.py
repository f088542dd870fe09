"""A board's rows and columns as the user has ordered, named and hidden them; and its best scores."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from echomatch_core.errors import InputError
from echomatch_core.evaluation.tables import LEFT_OUT, best_cells
from echoviewer.document.figure import Heading, in_order
from echoviewer.views.boards import Board, Link, Place
from echoviewer.views.subject import Subject

_SCORES = {"miou": "IoU ", "geodesic_error": "error "}  # and how each starts in a caption


class EmptyGrid(InputError):
    """No cell is left."""


def own_headings(board: Board, pairs: Sequence[str] | None) -> tuple[list[Heading], list[Heading]]:
    """Of its rows and its columns. A row goes by the name of its pair, unless it has several."""
    rows = []
    for row, title in enumerate(board.row_titles):
        pair = next(cell.pair for (own, _), cell in board.cells.items() if own == row) if pairs else None
        name = f"row {row + 1}" if pairs is None or pair is None else ": ".join(filter(None, (pairs[pair], title)))
        rows.append(Heading(name=name, title=title))
    names = enumerate(zip(board.column_names or board.column_titles, board.column_titles, strict=True), 1)
    return rows, [Heading(name=name or f"column {number}", title=title) for number, (name, title) in names]


def arranged(board: Board, own: Sequence[Sequence[Heading]], chosen: Sequence[Sequence[Heading]]) -> Board:
    """Both are of the rows, and of the columns. A line whose cells are no longer neighbours leaves only its dots."""
    rows, columns = (
        {
            [other.name for other in mine].index(heading.name): heading
            for heading in in_order(mine, listed)
            if not heading.hidden
        }
        for mine, listed in zip(own, chosen, strict=True)
    )
    kept = [(row, column) for row, column in board.cells if row in rows and column in columns]
    if not kept:
        raise EmptyGrid("Every row or every column of the figure is deleted. Bring one back.")
    rows, columns = (
        {old: heading for old, heading in mine.items() if any(place[axis] == old for place in kept)}
        for axis, mine in enumerate((rows, columns))
    )
    places = {(row, column): (list(rows).index(row), list(columns).index(column)) for row, column in kept}
    gone = {cell.view for cell in board.cells.values()} - {board.cells[place].view for place in kept}
    legends = tuple(replace(one, bars=tuple(bar for bar in one.bars if bar.ramp not in gone)) for one in board.legends)
    across, down = (
        tuple(heading.title if heading.title is not None else mine[old].title or "" for old, heading in left.items())
        for mine, left in ((own[1], columns), (own[0], rows))
    )
    return Board(
        {new: board.cells[old] for old, new in places.items()},
        across,
        down,
        legends,
        tuple(moved for link in board.links for moved in _moved(link, places)),
        tuple(heading.name for heading in columns.values()),
        {places[old]: heading for old, heading in board.headings.items() if old in places},
    )


def _moved(link: Link, places: dict[Place, Place]) -> list[Link]:
    ends = [(places[end[0]], end[1]) for end in (link.start, link.end) if end and end[0] in places]
    if len(ends) == 2 and sum(abs(a - b) for a, b in zip(ends[0][0], ends[1][0], strict=True)) == 1:
        return [replace(link, start=ends[0], end=ends[1])]
    return [replace(link, start=end, end=None) for end in ends]


def with_best_in_bold(board: Board, subjects: Sequence[Subject]) -> Board:
    """Among the methods of one row, by the rule of the tables, and as the scores are printed."""
    rivals: dict[object, dict] = defaultdict(dict)
    places = {str(place): place for place in board.cells}
    for place, cell in board.cells.items():
        if (result := cell.result) and cell.caption:
            subject, side = subjects[cell.pair], cell.side
            scores = {"miou": subject.iou(result, side), "geodesic_error": subject.error(result, side)}
            shown = {key: round(100 * value, 1) for key, value in scores.items() if _SCORES[key] in cell.caption}
            rivals[place[0], side, cell.view][str(place)] = shown | {LEFT_OUT: 100 * subject.left_out(result, side)}
    cells = dict(board.cells)
    for row in (own for own in rivals.values() if len(own) > 1):
        for name, key in sorted(best_cells(row)):
            place, words = places[name], f"{_SCORES[key]}{row[name][key]:.1f}"
            cells[place] = replace(cells[place], bold=(*cells[place].bold, words))
    return replace(board, cells=cells)
