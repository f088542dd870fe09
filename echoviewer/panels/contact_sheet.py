"""The worst pairs, in place of the open one."""

from pathlib import Path

import polyscope.imgui as im

from echomatch_core.evaluation.diagnosis import CAUSES
from echomatch_core.evaluation.worst import WORST, WorstPair
from echoviewer.document.inputs import Inputs
from echoviewer.figures.contact_sheet import heading
from echoviewer.panels import widgets as ui
from echoviewer.panels.chooser import Question
from echoviewer.panels.legend import draw_key
from echoviewer.panels.opening import Opening
from echoviewer.panels.picture import Picture
from echoviewer.panels.theme import ACCENT, BAD, MUTED, RULE, WHITE, packed, px
from echoviewer.views.colours import INK, Colour
from echoviewer.views.controls import in_window_words
from echoviewer.views.placement import Rect
from echoviewer.workbench.contact_sheet import Tile
from echoviewer.workbench.export_jobs import DrawFigure
from echoviewer.workbench.workbench import Workbench

_ACROSS, _FOOT, _LINE = 4, 42, 19  # pairs; pixels


class ContactSheetPane:
    def __init__(self, bench: Workbench, opening: Opening) -> None:
        self._bench, self._opening = bench, opening
        self._pictures = [Picture(f"contact sheet {index}") for index in range(WORST)]

    def draw(self, area: Rect) -> bool:
        """Returns whether a pair was opened."""
        bench, pairs, opened = self._bench, self._bench.failures.worst(), False
        with ui.pane("contact sheet", area, WHITE):
            if not pairs:
                ui.note("No pair has been scored yet." if not bench.failures.filter else "No pair fits the filter.")
                return False
            sheet, grid = bench.failures.sheet(bench.session), area.inset(px(6), px(6), px(6), px(_FOOT))
            tiles, width, height = bench.sheet.tiles(sheet), grid.width / _ACROSS, grid.height * _ACROSS / WORST
            for index, (pair, tile) in enumerate(zip(pairs, tiles, strict=True)):
                row, column = divmod(index, _ACROSS)
                rect = Rect(grid.x + column * width, grid.y + row * height, width, height).inset(*[px(3)] * 4)
                if opened := self._tile(index, pair, tile, rect) or opened:
                    bench.open_pair(Inputs(a=pair.a, b=pair.b))
                    break
            im.SetCursorScreenPos((grid.x + px(3), grid.bottom + px(6)))
            if ui.button("Save as a figure…", "PNG or PDF, in the look that is chosen under Export."):

                def save(path: Path) -> None:
                    bench.exporting.submit(DrawFigure(sheet, None, path if path.suffix else path.with_suffix(".png")))

                self._opening.ask(Question("Save the contact sheet", save, (".png", ".pdf"), save_as="worst.png"))
            if legend := next((tile.legend for tile in tiles if tile and tile.legend), None):
                im.SetCursorScreenPos((im.GetItemRectMax()[0] + px(16), grid.bottom + px(11)))
                draw_key(legend, in_line=True)
        return opened

    def _tile(self, index: int, pair: WorstPair, tile: Tile | None, rect: Rect) -> bool:
        names, room = [Path(name).stem for name in (pair.a, pair.b)], rect.inset(1, px(2 * _LINE), 1, px(_LINE + 2))
        im.SetCursorScreenPos((rect.x, rect.y))
        clicked = im.InvisibleButton(f"##sheet {index}", (rect.width, rect.height))
        is_pointed_at = im.IsItemHovered()
        ui.tip("\n".join([" and ".join(names), *CAUSES.get(pair.cause, ()), "Click to open it."]))
        if tile and tile.picture is not None:
            self._pictures[index].draw(tile.picture, room.inset(px(2), 0, px(2)), framed=False)
        elif tile:
            _centred("It cannot be drawn.", room, BAD)
            if is_pointed_at:
                ui.tooltip(in_window_words(tile.fault))
        else:
            _centred("…", room, MUTED)
        top = Rect(rect.x, rect.y + px(2), rect.width, px(_LINE))
        _centred(f"{index + 1}. {pair.cause or 'no failure'}", top, INK)
        _centred(heading("", pair.iou, pair.error), Rect(top.x, top.bottom - px(2), top.width, top.height), MUTED, 14)
        for side, name in enumerate(names):
            half = Rect(rect.x + side * rect.width / 2, room.bottom, rect.width / 2, px(_LINE))
            _centred(name, half, MUTED, 14)
        frame = packed(ACCENT if is_pointed_at else RULE)
        im.GetWindowDrawList().AddRect((rect.x, rect.y), (rect.right, rect.bottom), frame, px(4))
        return bool(clicked)


def _centred(words: str, rect: Rect, colour: Colour, size: float = 15) -> None:
    ui.push_type(size)
    words = ui.elided(words, rect.width - px(6))
    width, height = im.CalcTextSize(words)
    im.SetCursorScreenPos((round(rect.centre[0] - width / 2), round(rect.centre[1] - height / 2)))
    ui.text(words, colour, wrap=False)
    ui.pop_type()
