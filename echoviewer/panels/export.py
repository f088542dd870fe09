"""Figures, with a preview in place of the shapes; and data for other programs."""

from collections.abc import Container
from pathlib import Path
from typing import Any

import polyscope.imgui as im

from echoviewer.document.outputs import free_name
from echoviewer.document.session import WIDEST_FIGURE, FigurePair, View
from echoviewer.exports.kinds import COLLECTION_KINDS, KINDS, USUAL_KINDS, lack
from echoviewer.figures.styles import STYLES
from echoviewer.panels import widgets as ui
from echoviewer.panels.chooser import Question
from echoviewer.panels.figure_settings import FigureSettings
from echoviewer.panels.opening import Opening
from echoviewer.panels.preview import PreviewPane
from echoviewer.panels.theme import MUTED
from echoviewer.panels.toolbar import BUTTONS
from echoviewer.views.controls import in_window_words
from echoviewer.views.placement import Rect
from echoviewer.workbench.export_jobs import DrawFigure, WriteData
from echoviewer.workbench.workbench import Workbench

_LAYOUTS = {
    "current": ("As shown", "The view that the window shows."),
    "methods": ("By method", "A row for each pair, and a column for the truth and for each method."),
    "views": ("By view", "Two rows for each pair, and a column for each chosen view."),
    "sheet": ("Sheet", "Three pairs to a row, each under its label."),
}
_GRID_VIEWS: tuple[View, ...] = ("colour", "checker", "lines", "bent", "echo", "overlap", "hits", "error", "features")
_WIDTHS = {None: "In pixels", 3.25: "One column, 3.25 in", 6.875: "Two columns, 6.875 in", 5.5: "Text width, 5.5 in"}
_FLAGS = {
    "labels": ("Labels", "Titles of the columns and rows."),
    "scores": ("Scores", "IoU and error under each shape."),
    "notes": ("Notes", "Each column's refinement, confidence and warning."),
    "bold": ("Best in bold", "The best score of each row."),
    "legend": ("Legend", "Colour bars and swatches."),
    "transparent": ("Transparent", "A clear background, with no halo."),
    "cells": ("Cells too", "Also write each cell as its own PNG, for LaTeX."),
}
_KIND_TITLES = {
    "map": "Maps",
    "barycentric": "Barycentric",
    "mask": "Masks",
    "ply": "PLY",
    "glb": "GLB",
    "transform": "Transform",
    "features": "Features",
    "match": "Whole match",
}
_PAGES = {
    "Page": "The figure's size and words; and data for other programs",
    "Grid": "Reorder, rename and delete rows and columns",
    "Light": "The look, the lamp and the colours",
    "Extras": "Close-ups, ghosts, textures and lines",
    "Video": "For a talk",
}
_STILLS = {
    ".png": ("Save PNG…", ""),
    ".pdf": ("Save PDF…", "Its words stay text."),
    ".glb": ("To Blender…", "One GLB of the whole figure, with its camera and its lights."),
}
_VIDEOS = {
    ".mp4": ("Save MP4…", "H.264."),
    "": ("Save frames…", "A folder of numbered PNG files."),
    ".gif": ("Save GIF…", "A small loop of four seconds, as a .gif or a .webp."),
}
_MOST_PAIRS = 12


class ExportPanel:
    def __init__(self, bench: Workbench, opening: Opening) -> None:
        self._bench, self._opening = bench, opening
        self.previewing = True
        self._preview, self._settings, self._page = PreviewPane(bench), FigureSettings(bench, opening), "Page"
        self._change = self._settings.change
        self._kinds, self._base = set(USUAL_KINDS), 0
        self._collection_kinds = {"landmarks", "fused"}

    def draw(self) -> None:
        if not (self._bench.pair.solved and self._bench.pair.solved.results):
            ui.note("Open two shapes to export figures and data.")
            return
        self._layout()
        if self._pages(_FLAGS):
            self._data()

    def _pages(self, flags: dict[str, tuple[str, str]]) -> bool:
        """Whether it is the first page, under which the data goes."""
        self._page, settings = ui.tabs(self._page, _PAGES), self._settings
        if self._page in ("Grid", "Extras"):  # they list what the preview has found
            self._preview.ask()
        pages = {"Grid": settings.grid, "Light": settings.light, "Extras": settings.extras, "Video": settings.video}
        pages.get(self._page, lambda: self._look(flags))()
        im.Spacing()
        self._saving(_VIDEOS if self._page == "Video" else _STILLS)
        return self._page not in pages

    def draw_for_collection(self) -> None:
        state = self._bench.many
        if not state.is_current:
            ui.note("Figures and data can be exported when the shapes are matched.")
            return
        flags = {name: _FLAGS[name] for name in ("legend", "transparent", "cells")}
        if not self._pages({"scores": ("Names", "Under each shape.")} | flags):
            return
        ui.heading("Data")
        off = set() if state.many.landmarks else {"landmarks"}
        boxes = {kind: (f"{kind.capitalize()}##kind", hint) for kind, hint in COLLECTION_KINDS.items()}
        self._collection_kinds = _grid_of_boxes(boxes, self._collection_kinds, 2, off)
        kinds = tuple(kind for kind in COLLECTION_KINDS if kind in self._collection_kinds - off)
        self._choose_base()
        if ui.button("Save data…", "Into a folder.", ui.share(2), enabled=bool(kinds)):
            self._opening.collection_data(kinds, self._base)
        self._save_session()

    def _choose_base(self) -> None:
        titles = {0: "0, as in NumPy", 1: "1, as in MATLAB"}
        self._base = ui.choice("First vertex", self._base, titles, "Each file says so too.")

    def _save_session(self) -> None:
        im.SameLine()
        if ui.button("Save session…", "Files, checkpoints, poses, views and settings (Ctrl+S).", -1):
            self._opening.save_session()

    def _layout(self) -> None:
        session, figure = self._bench.session, self._bench.session.figure
        self._change(layout=ui.segments(figure.layout, _LAYOUTS))
        if figure.layout == "views":
            chosen = _grid_of_boxes(
                {view: (f"{BUTTONS[view][0]}##grid", "") for view in _GRID_VIEWS}, set(figure.views), 4
            )
            kept = (view for view in figure.views if view in chosen or view not in _GRID_VIEWS)
            self._change(views=(*kept, *(chosen - set(figure.views))) or figure.views)
        if figure.layout != "current" and session.inputs:
            hint = "As it is posed now. Then open the next pair, from the dataset's table or from files."
            if ui.button("Add this pair", hint, ui.share(3), enabled=len(figure.pairs) < _MOST_PAIRS):
                others = [pair for pair in figure.pairs if pair.inputs != session.inputs]
                self._change(pairs=(*others, FigurePair(inputs=session.inputs, poses=session.display.poses)))
            im.SameLine()
            if ui.button("Drop last", "Take the last pair out of the grid.", ui.share(2), enabled=bool(figure.pairs)):
                self._change(pairs=figure.pairs[:-1])
            im.SameLine()
            ui.text(f"{len(figure.pairs)} in the grid" if figure.pairs else "the open pair", MUTED)

    def _look(self, flags: dict[str, tuple[str, str]]) -> None:
        figure = self._bench.session.figure
        styles = {style: style.capitalize() for style in STYLES}
        self._change(style=ui.choice("Style", figure.style, styles, STYLES[figure.style].description))
        widths = _WIDTHS if figure.inches in _WIDTHS else _WIDTHS | {figure.inches: f"{figure.inches:g} in"}
        self._change(inches=ui.choice("Width", figure.inches, widths, "In pixels, the type is as on two columns."))
        if figure.inches:
            self._change(
                dpi=ui.integer("DPI", figure.dpi, 72, int(WIDEST_FIGURE / figure.inches), "Dots for each inch.")
            )
        else:
            self._change(width=ui.integer("Pixels", figure.width, 200, WIDEST_FIGURE, "Across, up to 7,680."))
        if points := ui.slider("Type", figure.points, 4, 24, "%.1f point", "Of the headings."):
            self._change(points=round(points, 1))
        chosen = _grid_of_boxes(flags, {name for name in flags if getattr(figure, name)}, 3)
        self._change(**{name: name in chosen for name in flags})
        im.SameLine(im.GetWindowWidth() / 3)
        self.previewing = ui.checkbox("Preview", self.previewing, "Untick it to zoom and to move the shapes.")

    def _saving(self, kinds: dict[str, tuple[str, str]]) -> None:
        width, exporting = ui.share(len(kinds)), self._bench.exporting
        for index, (suffix, (title, hint)) in enumerate(kinds.items()):
            if index:
                im.SameLine()
            if ui.button(title, f"{hint} Its session is saved beside it.".strip(), width, lit=index == 0):
                self.save_figure(suffix)
        if exporting.is_filming and ui.button(
            "Stop the video", "Saving it again goes on from its finished frames.", -1
        ):
            exporting.stop()

    def save_figure(self, suffix: str) -> None:
        """With no suffix, as a folder of frames."""

        def save(path: Path) -> None:
            out = path if path.suffix or not suffix else path.with_suffix(suffix)
            self._bench.exporting.submit(DrawFigure(self._bench.session, self._bench.pair.solved, out))

        name = free_name(Path(f"figure{suffix}" if suffix else "frames")).name
        self._opening.ask(Question("Save the figure", save, (suffix,), folders=not suffix, save_as=name))

    def _data(self) -> None:
        ui.heading("Data")
        bench, solved = self._bench, self._bench.pair.solved
        assert solved is not None
        column = min(bench.session.display.only or 0, len(solved.results) - 1)
        lacking = {
            kind: in_window_words(f"This column {why}") for kind in KINDS if (why := lack(kind, solved.results[column]))
        }
        boxes = {kind: (_KIND_TITLES[kind], lacking.get(kind, hint)) for kind, hint in KINDS.items()}
        self._kinds = _grid_of_boxes(boxes, self._kinds, 3, off=lacking.keys())
        kinds = tuple(kind for kind in KINDS if kind in self._kinds - lacking.keys())
        self._choose_base()
        hint = f"Of {solved.results[column].label}, in the files' own vertex order. Flip to export another column."
        if ui.button("Save data…", hint, ui.share(2), enabled=bool(kinds) and solved.is_whole):

            def save(folder: Path) -> None:
                bench.exporting.submit(WriteData(bench.session, solved, column, folder, kinds, self._base))

            self._opening.ask(Question("Save the data in a folder", save, folders=True, save_as="export"))
        self._save_session()

    def draw_preview(self, area: Rect) -> None:
        self._preview.draw(area)


def _grid_of_boxes(
    options: dict[Any, tuple[str, str]], ticked: set[Any], across: int, off: Container[Any] = ()
) -> set[Any]:
    chosen = set()
    for index, (option, (title, hint)) in enumerate(options.items()):
        if index % across:
            im.SameLine(index % across * im.GetWindowWidth() / across)
        with ui.disabled(option in off):
            if ui.checkbox(title, option in ticked, hint):
                chosen.add(option)
    return chosen
