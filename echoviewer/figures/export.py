"""From a session to a figure's files."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from PIL import Image

from echomatch_core.errors import InputError
from echomatch_core.progress import Progress, silent
from echomatch_core.shapes.cache import Cache
from echomatch_core.storage import replacing
from echoviewer.compute.solved import Result, Solved
from echoviewer.document.files import input_paths, save_session
from echoviewer.document.outputs import check_outputs, is_video, names_frames, numbered
from echoviewer.document.session import WIDEST_FIGURE, Session
from echoviewer.figures import video
from echoviewer.figures.arranging import EmptyGrid
from echoviewer.figures.composing import Composition, compose
from echoviewer.figures.drawing import Drawing
from echoviewer.figures.glb import figure_glb
from echoviewer.figures.handles import handles_of
from echoviewer.figures.motion import film_of
from echoviewer.views.preview import Preview

STILLS, LOOPS = (".png", ".pdf"), (".gif", ".webp")
_WIDEST_LOOP = 960


def preview(
    session: Session, known: Solved | None, cache: Cache, progress: Progress, width: int = 1400, turnable: bool = True
) -> Preview:
    """Unless it is `turnable`, its cells have no points to drag or to click."""
    pixels = _width(session)
    try:
        composition = compose(session, known, cache, progress)
    except EmptyGrid:  # as after a change of layout; the window must list the rows and columns to bring them back
        composition = compose(
            session.changed(figure=session.figure.changed(rows=(), columns=())), known, cache, progress
        )
    drawing = Drawing(composition.board, composition.pairs, session.figure, width, draft=True)
    with drawing.staging.cache.holding():
        picture, cells = np.asarray(drawing.picture(progress)), handles_of(drawing, turnable)
    size = pixels, round(drawing.size[1] * pixels / width)
    has_ghosts = [[ghost is not None for ghost in own] for own in composition.ghosts]
    return Preview(picture, size, cells, composition.names, composition.rows, composition.columns, has_ghosts)


def figure_picture(session: Session, known: Solved | None = None) -> Image.Image:
    return _still(_complete(session, known, Cache(), silent)).picture()


def _complete(session: Session, known: Solved | None, cache: Cache, progress: Progress) -> Composition:
    composition = compose(session, known, cache, progress)
    if (
        session.figure.ghost
        and composition.ghosts
        and not any(g is not None for own in composition.ghosts for g in own)
    ):
        raise InputError(
            "The figure is to have ghosts, and no complete shape is known. Name its file, or turn the ghost off."
        )
    return composition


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
    """Write a picture, a video or a scene, by its name; and its session beside it.

    Args:
        source: the file that the session came from, which is an input, and so is never rewritten.
        as_stored: whether the session is still as that file has it.
        tell: is given each match that is drawn.
    """
    suffix, is_numbered, cache = out.suffix.lower(), names_frames(out), cache or Cache()
    if suffix not in (*STILLS, *LOOPS, ".mp4", ".glb") and not is_numbered:
        raise InputError(
            f"{out}: a figure's name must end in .png or .pdf; a video's in .mp4, .gif or .webp, or be a folder for "
            "its frames; and a scene's in .glb."
        )
    beside = Path(f"{out}.yaml") if suffix else out / "session.yaml"
    records = [] if source and beside.exists() and beside.samefile(source) else [beside]
    if not records and not as_stored:
        raise InputError(f"{source}: would no longer describe {out}, and is an input. Give the figure another name.")
    outputs, count = [out], video.frame_count(session)
    if is_numbered:
        outputs = [*(numbered(out, number + 1) for number in range(count)), *video.beyond(out, count)]
    check_outputs([*outputs, *records], input_paths(session), force)
    if suffix == ".mp4":
        video.encoder()
    if not is_video(out):
        _width(session)

    composition = _complete(session, known, cache, progress)
    for result in dict.fromkeys(cell.result for cell in composition.board.cells.values() if cell.result):
        tell(result)
    if is_video(out):
        more = _write_video(composition, out, cache, progress)
        for record in records:
            save_session(composition.session, record)
        return [out, *records, *more]
    return [out, *records, *_write_file(composition, out, records, force, cache, progress)]


def _write_file(
    composition: Composition, out: Path, records: list[Path], force: bool, cache: Cache, progress: Progress
) -> list[Path]:
    """Returns the files of single cells."""
    session, board, suffix, singles = composition.session, composition.board, out.suffix.lower(), {}
    if session.figure.cells and suffix in STILLS:
        shapes = (place for place, cell in board.cells.items() if cell.matrix is None)
        singles = {place: out.with_name(f"{out.stem}-r{place[0] + 1}c{place[1] + 1}.png") for place in shapes}
        check_outputs(singles.values(), input_paths(session), force)
    with replacing(out) as scratch:
        if suffix in LOOPS:
            film, width = film_of(composition, cache), min(_width(session), _WIDEST_LOOP)
            drawing = Drawing(film.extremes[0].board, composition.pairs, session.figure, width, moments=film.extremes)
            video.write_loop(drawing, film, scratch, progress)
        elif suffix == ".glb":
            scratch.write_bytes(figure_glb(_still(composition)))
        else:
            drawing = _still(composition)
            drawing.save(shot := drawing.shot(progress), scratch)
        for record in records:
            save_session(session, record)
    for place, path in singles.items():
        with replacing(path) as scratch:
            drawing.as_saved(Image.fromarray(shot.cells[place])).save(scratch, dpi=(drawing.dpi, drawing.dpi))
    return list(singles.values())


def _write_video(composition: Composition, out: Path, cache: Cache, progress: Progress) -> list[Path]:
    """Returns the numbered files, if it is those."""
    session, film, is_numbered = composition.session, film_of(composition, cache), names_frames(out)
    figure = session.figure.changed(inches=None, transparent=session.figure.transparent and is_numbered)
    width, height = figure.video_size
    drawing = Drawing(film.extremes[0].board, composition.pairs, figure, width, moments=film.extremes, height=height)
    frames, files = video.Frames(out, session), []
    frames.draw(drawing, film, progress)
    if is_numbered:
        files = frames.deliver(out)
    else:
        frames.encode(out, progress)
    frames.discard()
    return files


def _still(composition: Composition) -> Drawing:
    return Drawing(composition.board, composition.pairs, composition.session.figure, _width(composition.session))


def _width(session: Session) -> int:
    if not 200 <= (pixels := session.figure.pixels) <= WIDEST_FIGURE:
        raise InputError(
            f"The figure would be {pixels:,} pixels wide, and must be 200 to {WIDEST_FIGURE:,}. Change its DPI."
        )
    return pixels
