"""ImGui's widgets in the forms that the panels use. Each takes its tooltip, and each block is sure to be closed."""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TypeVar

import numpy as np
import polyscope.imgui as im
import polyscope.implot as ip

from echoviewer.panels.theme import ACCENT, FONT_SIZE, MUTED, PANEL, RULE, WHITE, packed, px, rgba
from echoviewer.views.colours import INK, Colour
from echoviewer.views.placement import Rect

T = TypeVar("T")
_type_scales: list[float] = []
_escape_taken: list[int] = []  # the last frame in which Esc closed a list or a menu
_LABEL_WIDTH = 104
_FIXED = im.ImGuiWindowFlags_NoTitleBar | im.ImGuiWindowFlags_NoResize | im.ImGuiWindowFlags_NoMove
_FIXED |= im.ImGuiWindowFlags_NoSavedSettings | im.ImGuiWindowFlags_NoFocusOnAppearing | im.ImGuiWindowFlags_NoNav


def push_type(size: float) -> None:
    """The bindings ignore the size that is given to PushFont, but it does take up a new scale."""
    _type_scales.append(im.GetStyle().FontScaleMain)
    im.GetStyle().FontScaleMain = px(size / FONT_SIZE)
    im.PushFont()


def pop_type() -> None:
    im.GetStyle().FontScaleMain = _type_scales.pop()
    im.PopFont()


@contextmanager
def pane(name: str, rect: Rect, ground: Colour = PANEL, scrolls: bool = False) -> Iterator[None]:
    im.SetNextWindowPos((rect.x, rect.y))
    im.SetNextWindowSize((rect.width, rect.height))
    im.PushStyleColor(im.ImGuiCol_WindowBg, rgba(ground))
    im.Begin(name, _FIXED | (0 if scrolls else im.ImGuiWindowFlags_NoScrollbar | im.ImGuiWindowFlags_NoScrollWithMouse))
    im.PopStyleColor()
    try:
        yield
    finally:
        im.End()


@contextmanager
def child(name: str, height: float = 0, framed: bool = False) -> Iterator[None]:
    im.BeginChild(name, (0, height), im.ImGuiChildFlags_FrameStyle if framed else 0, im.ImGuiWindowFlags_NoNav)
    try:
        yield
    finally:
        im.EndChild()


@contextmanager
def disabled(off: bool) -> Iterator[None]:
    im.BeginDisabled(off)
    try:
        yield
    finally:
        im.EndDisabled()


@contextmanager
def table(name: str, widths: Mapping[str, float], flags: int = 0, height: float = 0) -> Iterator[bool]:
    """A column of width 0 takes the room that is left."""
    if not im.BeginTable(name, len(widths), flags, (0, height)):
        yield False
        return
    try:
        for title, width in widths.items():
            kind = im.ImGuiTableColumnFlags_WidthFixed if width else im.ImGuiTableColumnFlags_WidthStretch
            im.TableSetupColumn(title, kind, px(width))
        yield True
    finally:
        im.EndTable()


def table_row(cells: Sequence[str], muted: bool = False, wrap_first: bool = False) -> None:
    im.TableNextRow()
    for index, cell in enumerate(cells):
        im.TableNextColumn()
        wrap = wrap_first and not index
        text(cell if wrap else elided(cell, im.GetContentRegionAvail()[0]), MUTED if muted else None, wrap)


@contextmanager
def plot(
    name: str, height: float, x_label: str, y_label: str, width: float = -1, legend: bool = False
) -> Iterator[bool]:
    flags = ip.ImPlotFlags_NoTitle | ip.ImPlotFlags_NoMenus | ip.ImPlotFlags_NoBoxSelect | ip.ImPlotFlags_NoMouseText
    push_type(14)
    ip.PushStyleVar(ip.ImPlotStyleVar_PlotPadding, (px(4), px(4)))
    ip.PushStyleVar(ip.ImPlotStyleVar_LabelPadding, (px(3), px(1)))
    ip.PushStyleColor(ip.ImPlotCol_PlotBg, rgba(WHITE))
    shown = ip.BeginPlot(
        name, (width, height), flags | ip.ImPlotFlags_NoFrame | (0 if legend else ip.ImPlotFlags_NoLegend)
    )
    try:
        if shown:
            ip.SetupAxes(x_label, y_label, ip.ImPlotAxisFlags_NoHighlight, ip.ImPlotAxisFlags_NoHighlight)
            ip.SetupLegend(ip.ImPlotLocation_SouthEast)
        yield shown
    finally:
        if shown:
            ip.EndPlot()
        ip.PopStyleColor()
        ip.PopStyleVar(2)
        pop_type()


def curve(label: str, xs: object, ys: object, colour: Colour, weight: float = 2, alpha: float = 1) -> None:
    ip.SetNextLineStyle(rgba(colour, alpha), px(weight))
    ip.PlotLine(label, doubles(xs), doubles(ys))


def scatter(points: np.ndarray, marked: np.ndarray, names: Sequence[str]) -> int | None:
    """Within a plot: (p, 2) points, of which some are marked. Returns the one that is clicked."""
    for rows, colour, size in ((~marked, ACCENT, 3), (marked, INK, 5)):
        ip.SetNextMarkerStyle(ip.ImPlotMarker_Circle, px(size), rgba(colour, 0.55), 1, rgba(colour))
        ip.PlotScatter(f"##{size}", doubles(points[rows, 0]), doubles(points[rows, 1]))
    found = pointed_at(points, names)
    return found if im.IsMouseClicked(0) else None


def pointed_at(points: np.ndarray, names: Sequence[str]) -> int | None:
    """Within a plot: which of the (p, 2) points is under the pointer. Its name is shown."""
    if len(points) and ip.IsPlotHovered():
        gaps = np.linalg.norm(np.array([ip.PlotToPixels(*point) for point in points]) - im.GetIO().MousePos, axis=1)
        if gaps[nearest := int(np.nan_to_num(gaps, nan=np.inf).argmin())] < px(10):
            tooltip(names[nearest])
            return nearest
    return None


def doubles(values: object) -> np.ndarray:
    return np.array(values, dtype=np.float64, order="C")


def tip(words: str) -> None:
    if words and im.IsItemHovered(im.ImGuiHoveredFlags_ForTooltip | im.ImGuiHoveredFlags_AllowWhenDisabled):
        tooltip(words)


def tooltip(words: str) -> None:
    im.BeginTooltip()
    im.PushTextWrapPos(px(380))
    im.TextUnformatted(words)
    im.PopTextWrapPos()
    im.EndTooltip()


def text(words: str, colour: Colour | None = None, wrap: bool = True) -> None:
    im.PushTextWrapPos(0 if wrap else -1)
    if colour:
        im.PushStyleColor(im.ImGuiCol_Text, rgba(colour))
    im.TextUnformatted(words)
    if colour:
        im.PopStyleColor()
    im.PopTextWrapPos()


def note(words: str) -> None:
    push_type(15)
    text(words, MUTED)
    pop_type()


def heading(words: str) -> None:
    im.PushStyleColor(im.ImGuiCol_Text, rgba(ACCENT))
    im.SeparatorText(words)
    im.PopStyleColor()


def elided(words: str, width: float) -> str:
    """Shortened in the middle until it fits."""
    keep = len(words)
    shown = words
    while keep > 4 and im.CalcTextSize(shown)[0] > width:
        keep -= max(1, keep // 12)
        shown = f"{words[: keep // 2]}…{words[-(keep - keep // 2) :]}"
    return shown


def figure(value: float, digits: int = 1) -> str:
    return f"{value:.{digits}f}" if math.isfinite(value) else "–"


def button(label: str, hint: str = "", width: float = 0, lit: bool = False, enabled: bool = True) -> bool:
    if lit:
        for part in (im.ImGuiCol_Button, im.ImGuiCol_ButtonHovered, im.ImGuiCol_ButtonActive, im.ImGuiCol_Border):
            im.PushStyleColor(part, rgba(ACCENT))
        im.PushStyleColor(im.ImGuiCol_Text, rgba(WHITE))
    with disabled(not enabled):
        pressed = im.Button(label, (width, 0))
    if lit:
        im.PopStyleColor(5)
    tip(hint)
    return pressed


def share(parts: int) -> float:
    """The width of each of so many widgets that fill the rest of a line."""
    return (im.GetContentRegionAvail()[0] - (parts - 1) * im.GetStyle().ItemSpacing[0]) / parts


def label(words: str, width: float = -1) -> None:
    """To the left of the next widget; nothing, if the words start with ##."""
    if title := words.partition("##")[0]:
        start = im.GetCursorPosX()
        im.AlignTextToFramePadding()
        im.TextUnformatted(title)
        im.SameLine()
        im.SetCursorPosX(max(im.GetCursorPosX(), start + px(_LABEL_WIDTH)))
    im.SetNextItemWidth(width)


def selectable(words: str, name: str, chosen: bool, hint: str) -> bool:
    """A row that shows the user's words as they are, even with ## in them."""
    start, room = im.GetCursorPosX(), im.GetContentRegionAvail()[0]
    clicked = im.Selectable(f"##{name}", chosen)
    tip(hint)
    im.SameLine()
    im.SetCursorPosX(start)
    text(elided(words, room), wrap=False)
    return bool(clicked)


def checkbox(name: str, value: bool, hint: str) -> bool:
    value = im.Checkbox(name, value)[1]
    tip(hint)
    return value


def slider(
    name: str, value: float, low: float, high: float, form: str, hint: str, logarithmic: bool = False
) -> float | None:
    """The new value, if it has moved. A whole-number `form` makes it an integer."""
    label(name)
    flags = im.ImGuiSliderFlags_AlwaysClamp | (im.ImGuiSliderFlags_Logarithmic if logarithmic else 0)
    moved, value = (im.SliderInt if "%d" in form else im.SliderFloat)(f"##{name}", value, low, high, form, flags)
    tip(f"{hint} Ctrl+click to type.")
    return value if moved else None


def escaped() -> bool:
    """Whether Esc was pressed, and has not already closed a list or a menu."""
    return bool(im.IsKeyPressed(im.ImGuiKey_Escape)) and _escape_taken != [im.GetFrameCount()]


def close_on_escape() -> None:
    """Within a drop-down or a menu."""
    if escaped():
        _escape_taken[:] = [im.GetFrameCount()]
        im.CloseCurrentPopup()


def choice(name: str, value: T, titles: Mapping[T, str], hint: str, width: float = -1) -> T:
    label(name, width)
    if im.BeginCombo(f"##{name.removeprefix('##')}", titles.get(value, ""), im.ImGuiComboFlags_HeightLarge):
        for option, title in titles.items():
            if im.Selectable(title, option == value):
                value = option
        close_on_escape()
        im.EndCombo()
    tip(hint)
    return value


def segments(value: T, options: Mapping[T, tuple[str, str]]) -> T:
    """A row of buttons, of which one is lit. Each option has a title and a tooltip."""
    width, chosen = share(len(options)), value
    for index, (option, (title, hint)) in enumerate(options.items()):
        if index:
            im.SameLine()
        if button(title, hint, width, lit=option == value):
            chosen = option
    return chosen


def integer(name: str, value: int, low: int, high: int, hint: str, width: float = -1) -> int:
    label(name, width)
    value = im.InputInt(f"##{name.removeprefix('##')}", value, 0, 0)[1]
    tip(hint)
    return min(max(value, low), high)


def positive(name: str, value: float, hint: str, width: float = -1) -> float:
    """The number stays as it was while what is typed is not above zero."""
    label(name, width)
    typed = im.InputDouble(f"##{name.removeprefix('##')}", value, 0, 0, "%g")[1]
    tip(hint)
    return typed if 0 < typed < math.inf else value


def text_field(name: str, value: str, example: str, hint: str, width: float = -1) -> str:
    label(name, width)
    value = im.InputTextWithHint(f"##{name.removeprefix('##')}", example, value, 0, 4096)[1]
    tip(hint)
    return value


def tabs(value: str, hints: Mapping[str, str]) -> str:
    """A row of titles across the pane, with a line under the chosen one."""
    spare = (im.GetContentRegionAvail()[0] - sum(im.CalcTextSize(name)[0] for name in hints)) / len(hints)
    pen, chosen = im.GetWindowDrawList(), value
    im.PushStyleVar(im.ImGuiStyleVar_FrameBorderSize, 0)
    im.PushStyleVar(im.ImGuiStyleVar_FramePadding, (0, px(4)))
    im.PushStyleColor(im.ImGuiCol_Button, rgba(PANEL))
    for index, (name, hint) in enumerate(hints.items()):
        if index:
            im.SameLine(0, 0)
        im.PushStyleColor(im.ImGuiCol_Text, rgba(ACCENT if name == value else INK))
        chosen = name if im.Button(name, (im.CalcTextSize(name)[0] + spare, 0)) else chosen
        im.PopStyleColor()
        tip(hint)
        (left, _), (right, bottom) = im.GetItemRectMin(), im.GetItemRectMax()
        weight, colour = (px(2.5), ACCENT) if name == value else (1, RULE)
        pen.AddRectFilled((left, bottom + px(3) - weight), (right, bottom + px(3)), packed(colour))
    im.PopStyleColor()
    im.PopStyleVar(2)
    im.Dummy((0, px(2)))
    return chosen
