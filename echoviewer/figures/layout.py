"""Fitting a board to a page of a given width, with no more space than its shapes and words need."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from echomatch_core.arrays import Floats, Indices
from echomatch_core.shapes.shape import Shape
from echoviewer.document.session import Figure
from echoviewer.figures.captions import captions_of
from echoviewer.figures.type import Type
from echoviewer.views.boards import Board, Cell, Place
from echoviewer.views.placement import Rect, fitting_scales, shared_scales

CAPTION_LINE, TITLE_LINE = 1.0, 1.1  # in heights of the type
CAPTION_ROOM = 0.97  # of a cell's width
_TALLEST, _TALLEST_OF_A_SHEET = 1.45, 1.05  # of a cell, over its width
_VIDEO_WIDTH = 0.96  # of its frame
_MOST_BESIDE = 2  # with more columns, close-ups go under their shapes


@dataclass(frozen=True, eq=False)
class Posed:
    """One pair of a figure."""

    shapes: tuple[Shape, Shape]
    poses: tuple[Floats, Floats]
    zoom: float = 1.0
    pans: tuple[tuple[float, float], tuple[float, float]] = ((0, 0), (0, 0))
    size: float | None = None  # of a collection's shape, which is given twice: its radius, in units that all share
    numbers: Indices | None = None  # the file's own, of the vertices of a copy that stands for such a shape


@dataclass(frozen=True, eq=False)
class Slot:
    """The room of one cell."""

    whole: Rect  # with its close-ups; its words go under this
    rect: Rect  # of its shape
    scale: float
    origin: tuple[float, float]  # the pixel of the floor under the shape's middle
    close_ups: tuple[Rect, ...]


@dataclass(frozen=True, eq=False)
class Page:
    width: int
    left: int  # of the rows' titles
    bottom: int  # the legend goes below
    slots: dict[Place, Slot]
    scales: list[Floats]  # of each pair's two shapes
    column_titles: tuple[list[list[str]], float]  # the lines of each, and their size
    row_titles: tuple[list[list[str]], float]


def lay_out(
    boards: Sequence[Board],
    pairs: Sequence[Posed],
    bounds_of: Callable[[Cell], Floats],
    figure: Figure,
    type_: Type,
    width: int,
    height: float | None = None,
) -> Page:
    """All the boards have the same cells, and must fit the one page: they are a video's.

    Args:
        bounds_of: the (2, 2) lowest and highest x and y that a cell needs, in radii.
        height: if given, the shapes shrink until all fits within it.
    """
    board, text = boards[0], type_.size
    found: dict[tuple[int, int], list[Floats]] = defaultdict(list)
    for cell in (cell for own in boards for cell in own.cells.values()):
        found[cell.pair, cell.side] += list(bounds_of(cell))
    bounds = {key: np.stack([np.min(own, axis=0), np.max(own, axis=0)]) for key, own in found.items()}
    rows = [{at: cell for at, cell in board.cells.items() if at[0] == row} for row in range(len(board.row_titles))]
    columns, row_titles = len(board.column_titles), [title * figure.labels for title in board.row_titles]

    tallest = _TALLEST_OF_A_SHEET if figure.layout == "sheet" else _TALLEST

    def fitted(shrink: float, title_lines: int) -> Page:
        used = 1 if height is None else min(_VIDEO_WIDTH, max(1.3 * shrink, 0.6))  # smaller shapes stand closer
        left = round(width * (1 - used) / 2)
        margin = left + round(text * (0.4 + TITLE_LINE * title_lines)) * bool(title_lines)
        cell_width = (width - left - margin) // columns
        counts = [max((len(cell.close_ups) for cell in row.values()), default=0) for row in rows]
        is_beside = columns <= _MOST_BESIDE
        gap = round(0.3 * text)
        side = int(shrink * min(0.13 * width, (0.94 * cell_width + gap) / max(*counts, 1.8) - gap))
        room = cell_width - (side + 2 * gap) * (is_beside and any(counts))
        scales = _scales(pairs, bounds, room * min(0.98, shrink / used), room * tallest * shrink / used)
        titles = type_.headings([title * figure.labels for title in board.column_titles], [0.96 * cell_width] * columns)
        lines = max(map(len, titles[0]))
        top, slots, heights = round(text * (0.55 + TITLE_LINE * lines)) * bool(lines), {}, []
        captions = [captions_of(own, figure, type_, CAPTION_ROOM * cell_width).under for own in boards]

        def height_of(cell: Cell) -> float:
            if cell.matrix is not None:
                return shrink * min(cell_width * 0.9, width * 0.45)
            return float(np.ptp(bounds[cell.pair, cell.side][:, 1]) * scales[cell.pair][cell.side])

        for cells, count in zip(rows, counts, strict=True):
            top += round(1.5 * text) * (figure.labels and any(place in board.headings for place in cells))
            tall = max([1, *(int(np.ceil(height_of(cell))) for cell in cells.values())])
            tall = max(tall, count * (side + gap)) if is_beside else tall
            heights.append(tall + (side + gap) * (count > 0 and not is_beside))
            for place, cell in cells.items():
                pair, (low, high) = pairs[cell.pair], bounds[cell.pair, cell.side]
                rect, scale = Rect(margin + place[1] * cell_width, top, room, tall), scales[cell.pair][cell.side]
                # The shapes of a row stand on one floor; a zoom keeps the middle where it was.
                middle = ((low + high) / 2 - pair.pans[cell.side]) * scale * pair.zoom
                origin = rect.centre[0] - middle[0], rect.bottom - (high - low)[1] / 2 * scale + middle[1]
                steps = [(index - count / 2) * (side + gap) + gap / 2 for index in range(count)]
                corners = [
                    (rect.right + gap, rect.centre[1] + step) if is_beside else (rect.centre[0] + step, rect.bottom)
                    for step in steps
                ]
                close_ups = tuple(Rect(round(x), round(y), side, side) for x, y in corners)
                whole = Rect(rect.x, top, cell_width, heights[-1])
                slots[place] = Slot(whole, rect, scale * pair.zoom, origin, close_ups)
            lines = max((len(own.get(place, ())) for own in captions for place in cells), default=0)
            top += heights[-1] + round(text * (0.7 + CAPTION_LINE * lines if lines else 0.3))
        down = type_.headings(row_titles, [own + text for own in heights])
        return Page(width, left, top, slots, scales, titles, down)

    page = fitted(1, int(any(row_titles)))
    lines = max(map(len, page.row_titles[0]))
    page, shrink = fitted(1, lines) if lines > 1 else page, 1.0
    while height is not None and page.bottom > height and shrink > 0.05:
        shrink *= min(0.99, height / page.bottom)
        page = fitted(shrink, lines)
    return page


def _scales(pairs: Sequence[Posed], bounds: dict[tuple[int, int], Floats], width: float, height: float) -> list[Floats]:
    """A shape that no cell shows takes its partner's room."""
    scales = []
    for index, pair in enumerate(pairs):
        sides = [side if (index, side) in bounds else 1 - side for side in (0, 1)]
        a, b = (np.ptp(bounds.get((index, side), np.eye(2)), axis=0) for side in sides)
        scales.append(fitting_scales((pair.shapes[sides[0]], pair.shapes[sides[1]]), (a, b), width, height))
    if all(pair.size for pair in pairs):
        shared = shared_scales(np.array(scales)[:, 0], np.array([pair.size for pair in pairs]))
        return list(np.repeat(shared[:, None], 2, axis=1))
    return scales
