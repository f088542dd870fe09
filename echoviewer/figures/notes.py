"""What a figure says of its matches beside their scores: each one's confidence, and any warning or fault."""

from dataclasses import dataclass, field

from echoviewer.compute.solved import Result
from echoviewer.views.boards import Board, Place
from echoviewer.views.wording import confidence_words


@dataclass(frozen=True)
class Notes:
    under: dict[Place, str] = field(default_factory=dict)  # the first cell of each match
    footnotes: tuple[str, ...] = ()


def notes_of(board: Board, faults_only: bool = False) -> Notes:
    """A fault is always noted, since its column is blank."""
    firsts: dict[Result, Place] = {}
    for place, cell in sorted(board.cells.items()):
        if cell.result and (cell.result.fault or not faults_only):
            firsts.setdefault(cell.result, place)
    numbers: dict[str, int] = {}
    under = {}
    for result, place in firsts.items():
        is_titled = board.column_titles[place[1]].startswith(result.title)
        words = ["failed"] if result.fault else [confidence_words(result.match)]
        words += ["refined"] * (result.title != result.label and not is_titled)
        if doubt := result.fault or result.match.warning:
            words.append(f"see note {numbers.setdefault(doubt, len(numbers) + 1)}")
        under[place] = ", ".join(filter(None, words))
    return Notes(under, tuple(f"{number}. {doubt}" for doubt, number in numbers.items()))
