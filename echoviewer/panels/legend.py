"""The legend under the shapes."""

import numpy as np
import polyscope.imgui as im

from echoviewer.panels import widgets as ui
from echoviewer.panels.theme import MUTED, packed, px
from echoviewer.views.colours import Colour, ramp
from echoviewer.views.legends import Bar, Legend
from echoviewer.workbench.workbench import Workbench

_BAR_WIDTH, _STEPS = 130, 24


def draw_legend(legend: Legend, bench: Workbench | None = None) -> None:
    """With the `bench`, it is of the open pair."""
    ui.heading(legend.title)
    ui.note(legend.meaning)
    draw_key(legend, bench)


def _fit_button(bench: Workbench) -> None:
    if (subject := bench.pair.subject) and (top := subject.fitted_echo_top) != subject.echo_top:
        im.SameLine(0, px(12))
        if im.SmallButton(f"Fit the scale: 0 to {top:g}###Fit"):
            bench.fit_echo_scale()
        ui.tip("The scale stays as it is, for every pair and setting, until you press this.")


def draw_key(legend: Legend, bench: Workbench | None = None, in_line: bool = False) -> None:
    """Its bars and its swatches."""
    ui.push_type(15)
    for bar in legend.bars:
        draw_bar(bar)
        if bench and bar.title == "echo":
            _fit_button(bench)
        if in_line:
            im.SameLine(0, px(12))
    for index, (colour, words) in enumerate(legend.swatches):
        if index:
            im.SameLine(0, px(12))
            if im.GetContentRegionAvail()[0] < im.CalcTextSize(words)[0] + px(20):
                im.NewLine()
        swatch(colour)
        ui.text(words, wrap=False)
    ui.pop_type()


def swatch(colour: Colour, drop: float = 0) -> None:
    """Before a text on the same line."""
    (x, y), size, pen = im.GetCursorScreenPos(), im.GetTextLineHeight(), im.GetWindowDrawList()
    corners = (x, y + drop + px(1.5)), (x + size - px(3), y + drop + size - px(1.5))
    pen.AddRectFilled(*corners, packed(colour), px(2))
    pen.AddRect(*corners, packed(MUTED, 0.6), px(2))
    im.Dummy((size - px(3), size))
    im.SameLine(0, px(5))


def draw_bar(bar: Bar) -> None:
    ui.text(bar.low, wrap=False)
    im.SameLine()
    (x, y), height, pen = im.GetCursorScreenPos(), im.GetTextLineHeight(), im.GetWindowDrawList()
    edges = np.linspace(x, x + px(_BAR_WIDTH), _STEPS + 1).tolist()
    tints = [packed(tuple(colour)) for colour in ramp(bar.ramp, np.linspace(0, 1, _STEPS + 1)).tolist()]
    for left, right, first, second in zip(edges, edges[1:], tints, tints[1:], strict=False):
        pen.AddRectFilledMultiColor((left, y + px(2)), (right, y + height - px(2)), first, second, second, first)
    pen.AddRect((x, y + px(2)), (edges[-1], y + height - px(2)), packed(MUTED, 0.6))
    im.Dummy((px(_BAR_WIDTH), height))
    im.SameLine()
    ui.text(f"{bar.high}    {bar.title}", wrap=False)
