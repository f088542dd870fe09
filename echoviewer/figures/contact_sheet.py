"""A contact sheet: many pairs of one method on one page, each under its cause of failure and its scores."""

import math
from collections.abc import Sequence
from pathlib import Path

from echomatch_core.errors import InputError
from echomatch_core.evaluation.worst import WorstPair
from echoviewer.document.inputs import Inputs
from echoviewer.document.session import Column, FigurePair, Session, View
from echoviewer.views.boards import Board, Cell, shown_columns, shown_view
from echoviewer.views.legends import legend
from echoviewer.views.paintings import paint
from echoviewer.views.subject import Subject

SHEET_VIEWS: tuple[View, ...] = ("hits", "colour", "checker", "echo", "overlap", "error", "features", "quality")
_ACROSS = 3  # pairs


def sheet_session(session: Session, column: Column, pairs: Sequence[WorstPair]) -> Session:
    """The sheet of those pairs as they were scored, with none of the user's fixes, in the session's view and look."""
    if not pairs:
        raise InputError("No pair has been scored, so there is no contact sheet.")
    listed = tuple(FigurePair(inputs=Inputs(a=pair.a, b=pair.b), label=pair.cause) for pair in pairs)
    figure = session.figure.changed(layout="sheet", pairs=listed, rows=(), columns=(), insets=(), bodies=())
    display = session.display.changed(
        view=session.display.view if session.display.view in SHEET_VIEWS else "hits",
        **{key: getattr(Session().display, key) for key in ("only", "compared", "picked", "poses", "zoom", "pans")},
    )
    first = listed[0].inputs
    return Session(
        inputs=first, columns=(column,), dataset=session.dataset, echo=session.echo, display=display, figure=figure
    )


def heading(cause: str, iou: float, error: float) -> str:
    """The scores are times 100."""
    scores = [f"{name} {value:.1f}" for name, value in (("IoU", iou), ("error", error)) if math.isfinite(value)]
    return ": ".join(filter(None, (cause[:1].upper() + cause[1:], ", ".join(scores))))


def sheet_board(subjects: Sequence[Subject], labels: Sequence[str]) -> Board:
    """Of the first method, or the one that is shown alone."""
    view = view if (view := shown_view(subjects[0])) in SHEET_VIEWS else "colour"
    across, cells, headings = min(_ACROSS, len(subjects)), {}, {}
    for pair, (subject, label) in enumerate(zip(subjects, labels, strict=True)):
        result, (row, column) = shown_columns(subject, "error")[0], divmod(pair, across)
        headings[row, 2 * column] = heading(label, 100 * subject.iou(result), 100 * subject.error(result)), 2
        for side, shape in enumerate(subject.solved.shapes):
            painting, failed = paint(view, subject, result, side), result if result.fault else None
            name = Path(shape.name).stem
            cells[row, 2 * column + side] = Cell(side, shape, painting, name, pair=pair, result=failed, view=view)
    rows = -(-len(subjects) // across)
    return Board(cells, ("",) * 2 * across, ("",) * rows, (legend(view, subjects[0]),), headings=headings)
