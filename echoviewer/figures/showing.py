"""The entries of a legend, without those for what does not show."""

from collections.abc import Iterable

import numpy as np

from echomatch_core.arrays import Floats
from echoviewer.figures.lettering import Entry
from echoviewer.figures.render.model import GHOST, GHOST_OPACITY
from echoviewer.views.boards import Board
from echoviewer.views.colours import BACK, Colour


def legend_entries(
    board: Board, glances: Iterable[tuple[Floats, bool]], marks: Iterable[Colour], back: Colour, ghost_on: Colour | None
) -> list[Entry]:
    """From the colours that each cell shows, and whether it shows a back face; and the colours of lines and dots.

    Args:
        ghost_on: the page's colour, if there is a ghost.
    """
    listed = list(glances)
    shown = [*(colours for colours, _ in listed), np.array(list(marks)).reshape(-1, 3)]
    entries: list[Entry] = [bar for legend in board.legends for bar in legend.bars]
    for colour, words in dict.fromkeys(swatch for legend in board.legends for swatch in legend.swatches):
        if colour != BACK and any((np.abs(own - colour).max(axis=1) < 1e-4).any() for own in shown):
            entries.append((colour, words))
    if board.legends and any(shows_back for _, shows_back in listed):
        entries.append((back, "back face"))
    if ghost_on:
        red, green, blue = (page + GHOST_OPACITY * (own - page) for own, page in zip(GHOST, ghost_on, strict=True))
        entries.append(((red, green, blue), "complete shape"))
    return list(dict.fromkeys(entries))
