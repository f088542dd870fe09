"""A match as a picture, in one call."""

from typing import Any

from PIL import Image

from echomatch_core.datasets.truth import Truth
from echomatch_core.errors import InputError
from echomatch_core.matching.match import Match
from echomatch_core.schema import validated
from echomatch_core.shapes.shape import Shape
from echoviewer.compute.solving import solved_from
from echoviewer.document.session import Column, Inputs, Session, View
from echoviewer.figures.export import figure_picture
from echoviewer.views.catalogue import obstacle


def picture(
    a: Shape, b: Shape, match: Match, view: View = "colour", truth: Truth | None = None, **figure: Any
) -> Image.Image:
    """The figure of a match, which a notebook shows and `.save` writes. It needs no display.

    Args:
        view: "colour", "checker", "lines", "echo", "overlap", "both", "hits" or "error".
        figure: a session's figure settings, such as `width=2400`, `style="slides"` or `transparent=True`.
    """
    if (len(match.a.nearest), len(match.b.nearest)) != (len(a), len(b)):
        raise InputError(f"The match is not of {a.name} and {b.name}, in that order: its arrays have other lengths.")
    settings = {
        "inputs": Inputs(a=a.name, b=b.name),
        "columns": [Column(map="match")],
        "display": {"view": view, "threshold": match.threshold},
        "figure": {"width": 1400} | figure,
    }
    session = validated(Session, settings, "picture()")
    solved = solved_from(session, (a, b), match, truth)
    if reason := obstacle(view, solved):
        raise InputError(f"picture(view={view!r}): {reason}")
    return figure_picture(session, solved)
