"""A match in the window, or as a picture, in one call."""

import subprocess
import sys
import tempfile
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image

from echomatch_core.datasets.truth import Truth
from echomatch_core.errors import InputError
from echomatch_core.matching.match import Match
from echomatch_core.matching.matcher import Matcher
from echomatch_core.schema import validated
from echomatch_core.shapes.crop import crop
from echomatch_core.shapes.files import load_shape, save_off
from echomatch_core.shapes.shape import Shape
from echoviewer.compute.solving import solved_from
from echoviewer.document.files import save_session
from echoviewer.document.inputs import Inputs, pack_mask
from echoviewer.document.session import Column, Display, Session, View
from echoviewer.figures.export import figure_picture
from echoviewer.views.catalogue import obstacle

MatchOrMap = Match | ArrayLike | tuple[ArrayLike, ArrayLike]


def show(a: Shape | str | Path, b: Shape | str | Path, match_or_map: MatchOrMap | None = None) -> None:
    """Open the window on two shapes, and return when it is closed. With no display, write a picture instead.

    The window is a process of its own, so a script needs no `__main__` guard and may call this again.

    Args:
        match_or_map: a `Match`; `a_to_b`, or `(a_to_b, b_to_a)`, 0-based with -1 for no match; or None for `default`.
    """
    first, second = (shape if isinstance(shape, Shape) else load_shape(shape) for shape in (a, b))
    with tempfile.TemporaryDirectory(prefix="echoviewer-") as name:
        save_session(_session_of(first, second, match_or_map, Path(name)), file := Path(name) / "match.yaml")
        if status := subprocess.run([sys.executable, "-m", "echoviewer", "view", str(file)]).returncode:
            raise InputError(f"show(): the window ended with status {status}, for the reason that is printed above.")


def _session_of(a: Shape, b: Shape, given: MatchOrMap | None, folder: Path) -> Session:
    """With all that is only in memory written into the folder."""
    crops = (pack_mask(shape.cropped) if shape.cropped is not None else "" for shape in (a, b))
    files = _file_of(a, folder / "a.off"), _file_of(b, folder / "b.off")
    session = Session(inputs=Inputs(a=files[0], b=files[1], crop_a=next(crops), crop_b=next(crops)))
    if given is None:
        return session
    match = _as_match(a, b, given)
    if isinstance(given, Match):
        match.save(folder / "match.npz", features=True)
        column = Column(map=str(folder / "match.npz"))
    else:
        np.save(folder / "map.npy", match.a_to_b)
        np.save(back := folder / "back.npy", match.b_to_a)
        column = Column(map=str(folder / "map.npy"), map_back=str(back) if match.b.has_overlap else None, base=0)
    return session.changed(columns=(column,), display=Display(threshold=match.threshold))


def _file_of(shape: Shape, spare: Path) -> str:
    """Its own, beside which a benchmark's truth is found, if that still holds it."""
    with suppress(InputError):
        stored = load_shape(shape.name)
        if (stored if shape.cropped is None else crop(stored, shape.cropped)).digest == shape.digest:
            return shape.name
    save_off(shape, spare)
    return str(spare)


def _the_map(given: MatchOrMap, a: Shape, b: Shape) -> MatchOrMap:
    return given


def _as_match(a: Shape, b: Shape, given: MatchOrMap) -> Match:
    if not isinstance(given, Match):
        return Matcher(partial(_the_map, given)).match(a, b)
    if (len(given.a.nearest), len(given.b.nearest)) != (len(a), len(b)):
        raise InputError(f"The match is not of {a.name} and {b.name}, in that order: its arrays have other lengths.")
    return given


def picture(
    a: Shape, b: Shape, match: MatchOrMap, view: View = "colour", truth: Truth | None = None, **figure: Any
) -> Image.Image:
    """The figure of a match, which a notebook shows and `.save` writes. It needs no display.

    Args:
        match: or a map, as for `show`.
        view: "colour", "checker", "lines", "bent", "echo", "overlap", "both", "hits" or "error".
        figure: a session's figure settings, such as `width=2400`, `style="slides"` or `transparent=True`;
            and its display's `palette`, `checks` and `lines`.
    """
    match = _as_match(a, b, match)
    shown = {key: figure.pop(key) for key in ("palette", "checks", "lines") if key in figure}
    if figure.get("texture"):
        figure["texture"], view = str(figure["texture"]), "checker" if view == "colour" else view
    settings = {
        "inputs": Inputs(a=a.name, b=b.name),
        "columns": [Column(map="match")],
        "display": {"view": view, "threshold": match.threshold} | shown,
        "figure": {"width": 1400} | figure,
    }
    session = validated(Session, settings, "picture()")
    solved = solved_from(session, (a, b), match, truth)
    if reason := obstacle(view, solved):
        raise InputError(f"picture(view={view!r}): {reason}")
    return figure_picture(session, solved)
