"""The Export tab's pages for a figure's grid, its light, its extras and its video."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, get_args

import polyscope.imgui as im

from echomatch_core.shapes.files import MESH_SUFFIXES
from echoviewer.document.figure import NUMBERS, Motion, Palette
from echoviewer.document.inputs import SideName
from echoviewer.document.session import Figure, View
from echoviewer.figures.styles import LOOKS, STYLES
from echoviewer.panels import widgets as ui
from echoviewer.panels.chooser import Question
from echoviewer.panels.legend import swatch
from echoviewer.panels.opening import Opening
from echoviewer.panels.theme import MUTED, px
from echoviewer.views.colours import CLOSE_UPS, hex_code, rgb
from echoviewer.views.preview import Preview
from echoviewer.workbench import figure_editing as editing
from echoviewer.workbench.workbench import Workbench

_PICTURES = (".png", ".jpg", ".jpeg", ".webp", ".bmp", ".tif", ".tiff")
_PALETTES = dict(zip(get_args(Palette), ("Spectrum", "Pastel", "Vivid", "Dusk", "XYZ as RGB"), strict=True))
_MOTIONS: dict[Motion, tuple[str, str]] = {
    "turntable": ("Turntable", "Every shape turns once on its floor."),
    "morph": ("Morph", "The map's source bends into the pose of its target, and back."),
    "trip": ("Round trip", "A vertex goes to the other shape and returns. Click one in another tab to choose it."),
    "sweep": ("Sweep", "The echo and the overlap, as the neighbourhood grows from 1 vertex to 512."),
}
_VIDEO_WIDTHS = {1280: "720p", 1920: "1080p", 3840: "4K"}
_SMALL_BUTTON = 26


class FigureSettings:
    def __init__(self, bench: Workbench, opening: Opening) -> None:
        self._bench, self._opening = bench, opening

    @property
    def figure(self) -> Figure:
        return self._bench.session.figure

    def _take(self, figure: Figure) -> None:
        self._bench.pair.session = self._bench.session.changed(figure=figure)

    def change(self, **values: Any) -> None:
        self._take(self.figure.changed(**values))

    def _with_preview(self, draw: Callable[[Preview], None]) -> None:
        if preview := self._bench.exporting.preview:
            draw(preview)
        else:
            ui.note("Drawing the preview…")

    def grid(self) -> None:
        self._with_preview(lambda preview: self._headings(preview, "columns"))
        self._with_preview(lambda preview: self._headings(preview, "rows"))

    def _headings(self, preview: Preview, axis: editing.Axis) -> None:
        ui.heading(axis.capitalize())
        listed, own = editing.headings(self.figure, preview, axis), {one.name: one for one in getattr(preview, axis)}
        shown, size = sum(not heading.hidden for heading in listed), px(_SMALL_BUTTON)
        for index, heading in enumerate(listed):
            key, kind = f"##{axis} {index}", axis[:-1]
            usual = heading.name if axis == "rows" else own[heading.name].title or heading.name
            with ui.disabled(heading.hidden):
                hint = f"{heading.name}\nType its {'label' if axis == 'rows' else 'heading'}. A space leaves it blank."
                title = ui.text_field(key, heading.title or "", usual, hint, -3 * size - px(14)) or None
                if title != heading.title:
                    self._take(editing.with_heading(self.figure, preview, axis, index, title=title))
            im.SameLine(0, px(4))
            if heading.hidden:
                if ui.button(f"Restore{key}", f"Bring this {kind} back.", -1):
                    self._take(editing.with_heading(self.figure, preview, axis, index, hidden=False))
                continue
            for arrow, to, words in (("↑", index - 1, "earlier"), ("↓", index + 1, "later")):
                if ui.button(arrow + key, f"Move this {kind} {words}.", size, enabled=0 <= to < len(listed)):
                    self._take(editing.moved(self.figure, preview, axis, index, to))
                im.SameLine(0, px(4))
            if ui.button(f"×{key}", f"Delete this {kind}.", -1, enabled=shown > 1):
                self._take(editing.with_heading(self.figure, preview, axis, index, hidden=True))

    def light(self) -> None:
        figure, display = self.figure, self._bench.session.display
        with ui.disabled(not STYLES[figure.style].lit):
            self.change(
                look=ui.segments(
                    figure.look, {name: (name.capitalize(), own.description) for name, own in LOOKS.items()}
                )
            )
            azimuth, elevation = map(round, figure.light)
            if (
                moved := ui.slider("Lamp, around", azimuth, -180, 180, "%d°", "From the camera, to the right.")
            ) is not None:
                self.change(light=(moved, elevation))
            if (moved := ui.slider("Lamp, height", elevation, 10, 90, "%d°", "Above the floor.")) is not None:
                self.change(light=(azimuth, moved))
        self._bench.pair.display(
            palette=ui.choice("Palette", display.palette, _PALETTES, "Of the colours that a map carries.")
        )
        ui.label("Back faces")
        changed, colour = im.ColorEdit3("##back", rgb(figure.back[1:]), im.ImGuiColorEditFlags_DisplayHex)
        ui.tip("The inside of a cut shape. Click the swatch to choose.")
        if changed:
            self.change(back=hex_code(colour))
        self.change(shadow=ui.checkbox("Shadow", figure.shadow, "On the floor."))
        im.SameLine(im.GetWindowWidth() / 3)
        self.change(
            outline=ui.checkbox("Outline", figure.outline, "A line along each cut border, with its teeth evened out.")
        )

    def extras(self) -> None:
        ui.heading("Close-ups")
        self._with_preview(self._insets)
        ui.heading("Ghost")
        hint = "The fused surface." if self._bench.many.is_shown else "What each piece was cut from."
        self.change(ghost=ui.checkbox("The complete shape behind each piece", self.figure.ghost, hint))
        if self._bench.many.is_shown:
            return
        if self.figure.ghost:
            self._with_preview(self._bodies)
        self._pattern()

    def _insets(self, preview: Preview) -> None:
        spots = editing.insets(self.figure, preview)
        for index, spot in enumerate(spots):
            earlier = sum(not preview.has_ghosts or own.pair == spot.pair for own in spots[:index])
            swatch(CLOSE_UPS[earlier % len(CLOSE_UPS)], drop=px(4))
            im.SetNextItemWidth(-px(_SMALL_BUTTON + 8))
            moved, reach = im.SliderFloat(
                f"##inset {index}", spot.reach, 0.02, 0.6, "size %.2f", im.ImGuiSliderFlags_AlwaysClamp
            )
            ui.tip(f"{spot.pair or preview.names[0]}: vertex {spot.vertex}")
            im.SameLine()
            if (is_gone := ui.button(f"×##inset {index}", "Remove this close-up.", -1)) or moved:
                others = (
                    own.changed(reach=reach) if own is spot else own
                    for own in self.figure.insets
                    if own is not spot or not is_gone
                )
                self.change(insets=tuple(others))
        if not spots:
            ui.note("Click a spot in the preview, and every column gets a close-up of the corresponding place.")

    def _bodies(self, preview: Preview) -> None:
        for index, (name, found) in enumerate(zip(preview.names, preview.has_ghosts, strict=False)):
            if len(preview.names) > 1:
                ui.text(ui.elided(name, im.GetContentRegionAvail()[0]), MUTED)
            for side, has_ghost in zip(get_args(SideName), found, strict=True):
                self._body(f"{side.upper()}##body {index}", name, side, has_ghost)

    def _body(self, key: str, pair: str, side: SideName, has_ghost: bool) -> None:
        def take(file: Path | None) -> None:
            self._take(editing.with_body(self.figure, pair, side, str(file) if file else None))

        file = next((own.file for own in self.figure.bodies if own.side == side and own.pair in (None, pair)), None)
        hint = "Its complete shape. One in another frame or pose is matched with the piece, and bent onto it."
        if ui.button(f"File for {key.replace('##', '…##')}", hint, px(104)):
            self._opening.ask(Question(f"Open the complete shape of {side.upper()}", take, MESH_SUFFIXES))
        im.SameLine()
        if file and ui.button(f"×##{key}", "Forget this file.", px(_SMALL_BUTTON)):
            take(None)
        if file:
            im.SameLine()
        words = Path(file).name if file else "found" if has_ghost else "not known: choose its file"
        ui.text(ui.elided(words, im.GetContentRegionAvail()[0]), MUTED)

    def _pattern(self) -> None:
        ui.heading("Checker and lines")
        bench, texture = self._bench, self.figure.texture
        kind = "squares" if texture is None else "numbers" if texture == NUMBERS else "picture"
        kinds = {
            "squares": ("Squares", "A checkerboard."),
            "numbers": ("Numbered grid", "Upright on the target, as it is posed."),
            "picture": (
                "Your picture…",
                texture if kind == "picture" and texture else "A PNG or a JPEG, carried as a texture.",
            ),
        }
        width = ui.share(3)
        for option, (title, hint) in kinds.items():
            if ui.button(title, hint, width, lit=option == kind):
                if option == "picture":
                    self._opening.ask(Question("Open a picture", lambda file: self._texture(str(file)), _PICTURES))
                else:
                    self._texture(NUMBERS if option == "numbers" else None)
            im.SameLine() if option != "picture" else None
        display = bench.session.display
        if checks := ui.slider(
            "Checks", display.checks, 2, 80, "%.0f", "More make the pattern smaller.", logarithmic=True
        ):
            self._texture(texture)
            bench.pair.display(checks=checks)
        if lines := ui.slider(
            "Lines", display.lines, 1, 500, "%d", "All of them in sight at both ends.", logarithmic=True
        ):
            self._show("lines")
            bench.pair.display(lines=lines)

    def _texture(self, texture: str | None) -> None:
        self.change(texture=texture)
        inputs = self._bench.session.inputs
        if self._bench.session.display.view != "carried" or not inputs or inputs.attribute != "texture":
            self._show("checker")

    def _show(self, view: View) -> None:
        """So that a setting's effect is seen."""
        if self.figure.layout != "views":
            self._bench.show(view)
        elif view not in self.figure.views:
            self.change(views=(*self.figure.views, view))

    def video(self) -> None:
        figure = self.figure
        if self._bench.many.is_shown:
            self.change(motion="turntable")
        else:
            self.change(motion=ui.segments(figure.motion, _MOTIONS))
        ui.note(_MOTIONS[self.figure.motion][1])
        if seconds := ui.slider("Seconds", figure.seconds, 1, 30, "%.1f", "At 30 frames a second."):
            self.change(seconds=round(seconds, 1))
        widths = {figure.video_width: f"{figure.video_width} pixels wide"} | _VIDEO_WIDTHS
        self.change(video_width=ui.choice("Size", figure.video_width, dict(sorted(widths.items())), "16 to 9."))
