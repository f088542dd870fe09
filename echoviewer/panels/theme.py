"""The window's look, at any display scale."""

import polyscope as ps
import polyscope.imgui as im
import polyscope.implot as ip

from echoviewer.views.colours import INK, Colour, rgb

ACCENT, MUTED, RULE = rgb("1f6fb5"), rgb("5f6775"), rgb("d9dce2")
PANEL, WHITE = rgb("f4f5f7"), rgb("ffffff")
BAD, BAD_GROUND = rgb("a3211a"), rgb("fdecea")
CAUTION, CAUTION_GROUND = rgb("7a4d00"), rgb("fff4d9")
_PALE_ACCENT, _HOVER, _CONTROL = rgb("d5e6f6"), rgb("e3ebf5"), rgb("e6e8ed")
FONT_SIZE, TYPE = 18, 17  # pixels: of Polyscope's font, and of ours

_COLOURS = {
    INK: "Text InputTextCursor",
    MUTED: "TextDisabled",
    PANEL: "WindowBg MenuBarBg TableHeaderBg ScrollbarBg TitleBg TitleBgActive",
    WHITE: "PopupBg FrameBg",
    RULE: "Border Separator TableBorderLight TableBorderStrong",
    _CONTROL: "Button",
    _HOVER: "FrameBgHovered FrameBgActive HeaderHovered",
    _PALE_ACCENT: "Header HeaderActive ButtonHovered ButtonActive TextSelectedBg",
    ACCENT: "CheckMark",
    rgb("b3d1ee"): "SliderGrab SliderGrabActive PlotHistogram",
}


def px(length: float) -> float:
    return length * ps.get_ui_scale()


def rgba(colour: Colour, alpha: float = 1.0) -> tuple[float, float, float, float]:
    return colour[0], colour[1], colour[2], alpha


def packed(colour: Colour, alpha: float = 1.0) -> int:
    return im.GetColorU32(rgba(colour, alpha))


def apply_theme() -> None:
    im.StyleColorsLight()
    ip.StyleColorsLight()
    im.GetIO().ConfigInputTextCursorBlink = False  # an idle window draws too few frames for that
    style = im.GetStyle()
    for colour, names in _COLOURS.items():
        for name in names.split():
            style.Colors[getattr(im, f"ImGuiCol_{name}")] = rgba(colour)
    style.Colors[im.ImGuiCol_ModalWindowDimBg] = rgba(INK, 0.3)
    style.FontScaleMain, style.FontScaleDpi = px(TYPE / FONT_SIZE), 1.0
    style.WindowPadding, style.FramePadding = (px(12), px(8)), (px(8), px(4))
    style.ItemSpacing, style.ItemInnerSpacing, style.CellPadding = ((px(6), px(5)), (px(5), px(4)), (px(4), px(2)))
    style.FrameRounding = style.GrabRounding = style.PopupRounding = style.TabRounding = style.ChildRounding = px(4)
    style.WindowRounding, style.WindowBorderSize, style.FrameBorderSize = 0, 0, 1
    style.ScrollbarSize, style.GrabMinSize, style.IndentSpacing = px(11), px(10), px(16)
    style.SeparatorTextBorderSize, style.SeparatorTextPadding, style.TabBarOverlineSize = 1, (0, px(3)), px(2)
    style.DisabledAlpha = 0.5
