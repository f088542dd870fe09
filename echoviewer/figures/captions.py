"""The words under each cell: its scores, and what is noted of its match."""

from collections import defaultdict
from dataclasses import dataclass

from echoviewer.document.session import Figure
from echoviewer.figures.notes import notes_of
from echoviewer.figures.type import Type
from echoviewer.views.boards import Board, Place

Line = tuple[tuple[str, bool], ...]  # runs of words, and whether each is bold


@dataclass(frozen=True)
class Captions:
    under: dict[Place, list[Line]]
    footnotes: tuple[str, ...]


def captions_of(board: Board, figure: Figure, type_: Type, room: float) -> Captions:
    """Where lines run down from a cell, its words go under the cell that they reach, so that no line crosses them."""
    notes = notes_of(board, faults_only=not (figure.notes and figure.scores))
    below = {min(own.start[0], own.end[0]): max(own.start[0], own.end[0]) for own in board.links if own.end}
    below = {upper: lower for upper, lower in below.items() if upper[0] != lower[0]}
    scores: dict[Place, list[tuple[str, tuple[str, ...]]]] = defaultdict(list)
    remarks: dict[Place, list[tuple[str, tuple[str, ...]]]] = defaultdict(list)
    for place, cell in sorted(board.cells.items()):
        side = f"{'AB'[cell.side]}: " * (place in below or place in below.values())
        lines = (cell.caption * figure.scores).splitlines()
        scores[below.get(place, place)] += [(side + line, cell.bold) for line in lines]
        remarks[below.get(place, place)] += [(line, ()) for line in notes.under.get(place, "").splitlines()]

    under: dict[Place, list[Line]] = defaultdict(list)
    for kind in (scores, remarks):
        widest = max((type_.width(text, type_.small) for own in kind.values() for text, _ in own), default=0)
        for place, own in kind.items():
            for text, bold in own:
                under[place] += [_runs(line, bold) for line in (text.split(", ") if widest > room else [text])]
    return Captions(dict(under), notes.footnotes)


def _runs(text: str, bold: tuple[str, ...]) -> Line:
    for words in bold:
        before, found, after = text.partition(words)
        if found:
            return (*_runs(before, bold), (found, True), *_runs(after, bold))
    return ((text, False),) * bool(text)
