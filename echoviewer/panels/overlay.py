"""What the canvas and the grid have in common: words and dots over the shapes, and what a drag means."""

import numpy as np
import polyscope.imgui as im

from echomatch_core.arrays import Floats
from echoviewer.panels import widgets as ui
from echoviewer.panels.theme import TYPE, WHITE, packed, px
from echoviewer.views.boards import Link
from echoviewer.views.colours import INK, Colour
from echoviewer.views.poses import TILT, turn

CLICK_SLOP = 5  # pixels that a click may move
_RADIANS_A_PIXEL = 0.01
_SMALLEST_TYPE = 12


def is_clicked() -> bool:
    return bool(im.IsMouseReleased(0) and im.GetIO().MouseDragMaxDistanceSqr[0] < px(CLICK_SLOP) ** 2)


def dragged_spin() -> Floats:
    """(3, 3) what the mouse has turned in this frame."""
    io = im.GetIO()
    across, down = np.array(io.MouseDelta) * _RADIANS_A_PIXEL / px(1)
    return turn(2, -across) if io.KeyCtrl else turn(0, down + TILT) @ turn(1, across) @ turn(0, -TILT)


def zoomed(zoom: float) -> float:
    """By this frame's turn of the wheel."""
    return float(np.clip(zoom * 1.15 ** im.GetIO().MouseWheel, 0.25, 8))


def draw_link(link: Link, ends: Floats, seen: list[bool], labelled: bool = True) -> None:
    pen = im.GetBackgroundDrawList()
    points, strength = ([tuple(end) for end in ends.tolist()], 1.0 if all(seen) else 0.75 if link.bold else 0.3)
    if len(points) == 2:
        pen.AddLine(*points, packed(link.colour, strength), px(1.8 if link.bold else 1.2))
    for point, visible in zip(points, seen, strict=True):
        radius = px(4 if link.bold else 2.5)
        if visible:
            pen.AddCircleFilled(point, radius + px(1), packed(WHITE))
            pen.AddCircleFilled(point, radius, packed(link.colour))
        else:
            pen.AddCircle(point, radius, packed(link.colour, strength), 0, px(1.5))
        if link.label and labelled:
            pen.AddText((point[0] + px(6), point[1] - px(19)), packed(INK), link.label)


def centred(words: str, x: float, y: float, room: float, colour: Colour) -> None:
    """In smaller type if it is too long, and only then shortened."""
    ui.push_type(max(_SMALLEST_TYPE, TYPE * min(1, room / max(im.CalcTextSize(words)[0], 1)) // 1))
    words = ui.elided(words, room)
    width, height = im.CalcTextSize(words)
    im.GetBackgroundDrawList().AddText((round(x - width / 2), round(y - height / 2)), packed(colour), words)
    ui.pop_type()
