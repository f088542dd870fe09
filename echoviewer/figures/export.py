"""From a session to a figure's files."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from PIL import Image

from echomatch_core.errors import InputError
from echomatch_core.progress import Progress, silent, tracked
from echomatch_core.shapes.cache import Cache
from echomatch_core.storage import replacing
from echoviewer.compute.solved import Request, Result, Solved
from echoviewer.compute.solving import solve
from echoviewer.document.files import input_paths, save_session
from echoviewer.document.outputs import check_outputs
from echoviewer.document.session import WIDEST_FIGURE, FigurePair, Session, as_pose
from echoviewer.figures.drawing import Drawing
from echoviewer.figures.grid import composed_grid
from echoviewer.figures.layout import Posed
from echoviewer.figures.styles import LOOKS
from echoviewer.views.boards import Board, current_board, methods_board, views_board
from echoviewer.views.poses import opening_poses, spins
from echoviewer.views.subject import Subject

STILLS, ANIMATIONS = (".png", ".pdf"), (".gif", ".webp")
_FRAMES, _FRAME_MILLISECONDS, _WIDEST_ANIMATION = 48, 80, 960
_PREVIEW_WIDTH = 1400


def compose(
    session: Session, known: Solved | None, cache: Cache, progress: Progress, frames: int = 1
) -> tuple[Board, list[Posed], Session]:
    """The board, its pairs' poses in each frame, and the session with those poses fixed."""
    if session.shown_collection:
        return *composed_grid(session, cache, progress, frames), session
    figure, display = session.figure, session.display
    listed = figure.pairs if figure.layout != "current" else ()
    if not listed and session.inputs is None:
        raise InputError("There is no pair to draw. Open two shapes first.")
    entries = listed or (FigurePair(inputs=session.inputs, poses=display.poses),)  # type: ignore[arg-type]
    if len({(entry.inputs.a, entry.inputs.b) for entry in entries}) > 1 and any(
        c.is_for_one_pair for c in session.columns
    ):
        raise InputError("A grid of several pairs cannot use one pair's map. Give a folder of maps as that column.")

    subjects, posed, fixed = [], [], []
    for entry in entries:
        request = Request.of(session, entry.inputs)
        solved = known if known and known.is_whole and known.request == request else solve(request, cache, progress)
        poses = entry.poses or tuple(map(as_pose, opening_poses(solved, display.up)))
        a, b = (tuple(spin @ np.array(pose) for spin in spins(frames)) for pose in poses)
        posed.append(
            Posed(solved.shapes, (a, b)) if listed else Posed(solved.shapes, (a, b), display.zoom, display.pans)
        )
        subjects.append(
            Subject(
                solved,
                display.changed(picked=None, poses=poses) if listed else display.changed(poses=poses),
                cache,
                figure.notes,
            )
        )
        fixed.append(entry.changed(poses=poses))

    if figure.layout == "current":
        board = current_board(subjects[0])
    else:
        board = methods_board(subjects) if figure.layout == "methods" else views_board(subjects, figure.views)
    if listed:
        return board, posed, session.changed(figure=figure.changed(pairs=tuple(fixed)))
    return board, posed, session.changed(display=display.changed(poses=fixed[0].poses))


def preview(
    session: Session, known: Solved | None, cache: Cache, progress: Progress
) -> tuple[np.ndarray, tuple[int, int]]:
    """A small RGBA picture, and the size in pixels that the figure will have."""
    board, posed, _ = compose(session, known, cache, progress)
    drawing = Drawing(board, posed, session.figure, _PREVIEW_WIDTH, oversample=1)
    return np.asarray(drawing.picture(drawing.cells(progress))), Drawing(
        board, posed, session.figure, _width(session)
    ).size


def figure_picture(session: Session, known: Solved | None = None) -> Image.Image:
    board, posed, _ = compose(session, known, Cache(), silent)
    drawing = Drawing(board, posed, session.figure, _width(session))
    return drawing.picture(drawing.cells(silent))


def export_figure(
    session: Session,
    out: Path,
    force: bool = False,
    known: Solved | None = None,
    progress: Progress = silent,
    source: Path | None = None,
    as_stored: bool = True,
    cache: Cache | None = None,
    tell: Callable[[Result], None] = lambda result: None,
) -> list[Path]:
    """Write a PNG, a PDF or a turntable, and its session beside it.

    Args:
        source: the file that the session came from, which is an input, and so is never rewritten.
        as_stored: whether the session is still as that file has it.
        tell: is given each match that is drawn.
    """
    suffix, figure, beside = out.suffix.lower(), session.figure, Path(f"{out}.yaml")
    if suffix not in (*STILLS, *ANIMATIONS):
        raise InputError(f"{out}: a figure's name must end in .png or .pdf, or for a turntable in .gif or .webp.")
    records = [] if source and beside.exists() and beside.samefile(source) else [beside]
    if not records and not as_stored:
        raise InputError(f"{source}: would no longer describe {out}, and is an input. Give the figure another name.")
    check_outputs([out, *records], input_paths(session), force)
    width = min(_width(session), _WIDEST_ANIMATION) if suffix in ANIMATIONS else _width(session)
    board, posed, session = compose(session, known, cache or Cache(), progress, _FRAMES if suffix in ANIMATIONS else 1)
    for result in dict.fromkeys(cell.result for cell in board.cells.values() if cell.result):
        tell(result)
    singles = {}
    if figure.cells and suffix in STILLS:
        singles = {place: out.with_name(f"{out.stem}-r{place[0] + 1}c{place[1] + 1}.png") for place in board.cells}
        check_outputs(singles.values(), input_paths(session), force)

    drawing = Drawing(board, posed, figure, width, oversample=2 if suffix in ANIMATIONS else 3)
    cells = {} if suffix in ANIMATIONS else drawing.cells(progress)
    with replacing(out) as scratch:
        if suffix == ".pdf":
            drawing.write_pdf(cells, scratch)
        elif suffix == ".png":
            _write_png(drawing.picture(cells), scratch, session, drawing.dpi)
        else:
            _write_turntable(drawing, scratch, session, progress)
        for record in records:
            save_session(session, record)
    singles = {place: path for place, path in singles.items() if place in cells}
    for place, path in singles.items():
        with replacing(path) as scratch:
            _write_png(cells[place], scratch, session, drawing.dpi)
    return [out, *records, *singles.values()]


def _width(session: Session) -> int:
    if not 200 <= (pixels := session.figure.pixels) <= WIDEST_FIGURE:
        raise InputError(
            f"The figure would be {pixels:,} pixels wide, and must be 200 to {WIDEST_FIGURE:,}. Change its DPI."
        )
    return pixels


def _on_page(picture: Image.Image, session: Session) -> Image.Image:
    page = Image.new("RGBA", picture.size, LOOKS[session.figure.style].page)
    return Image.alpha_composite(page, picture).convert("RGB")


def _write_png(picture: Image.Image, path: Path, session: Session, dpi: float) -> None:
    (picture if session.figure.transparent else _on_page(picture, session)).save(path, dpi=(dpi, dpi))


def _write_turntable(drawing: Drawing, path: Path, session: Session, progress: Progress) -> None:
    frames = [drawing.picture(drawing.cells(silent, i), i) for i in tracked(range(_FRAMES), "Drawing frames", progress)]
    if path.suffix.lower() == ".gif":  # it has no partial transparency; one palette keeps it from flickering
        frames = [_on_page(frame, session) for frame in frames]
        sample = Image.fromarray(np.concatenate([np.asarray(frame) for frame in frames[::6]]))
        palette = sample.quantize(255, Image.Quantize.MAXCOVERAGE, kmeans=4)
        frames = [frame.quantize(palette=palette) for frame in frames]
    frames[0].save(path, save_all=True, append_images=frames[1:], duration=_FRAME_MILLISECONDS, loop=0, quality=90)
