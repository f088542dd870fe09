"""Fitting a board to a page of a given width, with no more space than its shapes and words need."""

from dataclasses import dataclass

import numpy as np

from echomatch_core.arrays import Floats
from echomatch_core.shapes.shape import Shape
from echoviewer.document.session import Figure
from echoviewer.figures.notes import Notes, notes_of
from echoviewer.figures.shadows import on_floor
from echoviewer.views.boards import Board, Cell, Place
from echoviewer.views.placement import Placement, Rect, fitting_scales, shared_scales

_SHADOW_MARGIN = 0.11  # in radii
CAPTION_LINE = 1.0  # in heights of the type
_TALLEST = 1.45  # of a cell, over its width


@dataclass(frozen=True, eq=False)
class Posed:
    """One pair of a figure."""

    shapes: tuple[Shape, Shape]
    rotations: tuple[tuple[Floats, ...], tuple[Floats, ...]]  # of each shape, in each frame
    zoom: float = 1.0
    pans: tuple[tuple[float, float], tuple[float, float]] = ((0, 0), (0, 0))
    size: float | None = None  # of a collection's shape, which is given twice: its radius, in units that all share


@dataclass(frozen=True, eq=False)
class Page:
    width: int
    height: int  # without the legend, which goes below
    text: float  # the height of its type, in pixels
    frames: list[dict[Place, Placement]]
    title_y: float
    notes: Notes


def _bounds(points: Floats, rotations: tuple[Floats, ...], shadows: bool) -> Floats:
    """(2, 2) the lowest and the highest x and y of a form's points and their shadow, over all frames."""
    corners = []
    for rotation in rotations:
        turned = points @ rotation.T
        corners += [turned[:, :2].min(axis=0) - 0.01, turned[:, :2].max(axis=0) + 0.01]
        if shadows:
            floor = np.stack([turned[:, 0], on_floor(turned)[0]], axis=1)
            corners += [floor.min(axis=0) - _SHADOW_MARGIN, floor.max(axis=0) + _SHADOW_MARGIN]
    return np.stack([np.min(corners, axis=0), np.max(corners, axis=0)])


def lay_out(board: Board, pairs: list[Posed], figure: Figure, width: int, text: float, shadows: bool) -> Page:
    columns = len(board.column_titles)
    left = round(1.5 * text) if figure.labels and any(board.row_titles) else 0
    cell_width = (width - left) // columns
    bounds = [
        [_bounds(board.points(pair.shapes[side], side, index), pair.rotations[side], shadows) for side in (0, 1)]
        for index, pair in enumerate(pairs)
    ]
    notes = notes_of(board, faults_only=not (figure.notes and figure.scores))
    scales = [
        fitting_scales(pair.shapes, (np.ptp(a, axis=0), np.ptp(b, axis=0)), cell_width * 0.97, cell_width * _TALLEST)
        for pair, (a, b) in zip(pairs, bounds, strict=True)
    ]
    if all(pair.size for pair in pairs):
        sizes = np.array([pair.size for pair in pairs])
        scales = list(np.repeat(shared_scales(np.array(scales)[:, 0], sizes)[:, None], 2, axis=1))

    def height_of(cell: Cell) -> float:
        if cell.matrix is not None:
            return min(cell_width * 0.9, width * 0.45)
        return float(np.ptp(bounds[cell.pair][cell.side], axis=0)[1] * scales[cell.pair][cell.side])

    frames: list[dict[Place, Placement]] = [{} for _ in pairs[0].rotations[0]]
    top = round(1.7 * text) if figure.labels and any(board.column_titles) else 0
    for row in range(len(board.row_titles)):
        cells = {place: cell for place, cell in board.cells.items() if place[0] == row}
        height = int(np.ceil(max(map(height_of, cells.values()))))
        for place, cell in cells.items():
            pair, (low, high) = pairs[cell.pair], bounds[cell.pair][cell.side]
            rect, scale = (Rect(left + place[1] * cell_width, top, cell_width, height), scales[cell.pair][cell.side])
            # The shapes of a row stand on one floor; a zoom keeps the middle where it was.
            middle = (low + high) / 2 - pair.pans[cell.side]
            y = rect.bottom - (high - low)[1] / 2 * scale
            origin = rect.centre[0] - middle[0] * scale * pair.zoom, y + middle[1] * scale * pair.zoom
            for frame, rotation in zip(frames, pair.rotations[cell.side], strict=True):
                frame[place] = Placement(cell.shape, rect, rotation, scale * pair.zoom, origin)
        lines = max(bool(figure.scores and cell.caption) + bool(notes.under.get(at)) for at, cell in cells.items())
        top += height + round(text * (0.3, 1.9, 1.9 + CAPTION_LINE)[lines])
    return Page(width, top, text, frames, 0.75 * text, notes)
