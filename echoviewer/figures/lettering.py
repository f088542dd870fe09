"""All of a figure that is not a shape: titles, scores, lines, frames, matrices and the legend. Vectors, in a PDF."""

from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Rectangle

from echoviewer.document.session import Figure
from echoviewer.figures.captions import Line, captions_of
from echoviewer.figures.layout import CAPTION_LINE, CAPTION_ROOM, TITLE_LINE, Page
from echoviewer.figures.styles import Sheet
from echoviewer.figures.type import Type
from echoviewer.views.boards import Board
from echoviewer.views.colours import Colour, ramp
from echoviewer.views.legends import Bar
from echoviewer.views.placement import Rect

Entry = Bar | tuple[Colour, str]
_BAR, _GAP, _LINE, _FOOTNOTE_LINE = 7.0, 1.6, 1.75, 1.25  # in heights of the small type
_SUBTITLE = 1.7  # in heights of the type


@dataclass(frozen=True)
class Stroke:
    """A line with a dot at each end; or a dot alone."""

    path: tuple[tuple[float, float], ...]
    seen: tuple[bool, ...]
    colour: Colour
    bold: bool


@dataclass(frozen=True)
class Frame:
    """A close-up, and the spot that it shows."""

    picture: Rect
    spot: Rect | None  # None if it is outside its cell
    is_seen: bool
    colour: Colour


@dataclass(frozen=True)
class Marks:
    strokes: tuple[Stroke, ...] = ()
    frames: tuple[Frame, ...] = ()
    subtitle: str = ""  # of a video


class Foot:
    """What goes under the grid: a video's subtitle, the legend and the footnotes."""

    def __init__(
        self, entries: list[Entry], footnotes: tuple[str, ...], subtitled: bool, type_: Type, width: int
    ) -> None:
        self._type, self._width = type_, width
        bars: list[Entry] = [entry for entry in entries if isinstance(entry, Bar)]
        swatches = [entry for entry in entries if entry not in bars]
        together, apart = self._lines([*bars, *swatches]), self._lines(bars) + self._lines(swatches)
        self.legend = apart if len(apart) <= len(together) else together
        self.footnotes = [line for note in footnotes for line in type_.wrapped(note, type_.small, 0.96 * width)]
        self.subtitle = _SUBTITLE * type_.size * subtitled
        lines = _LINE * len(self.legend) + _FOOTNOTE_LINE * len(self.footnotes)
        self.height = round(self.subtitle + type_.small * (lines + 0.2))

    def _lines(self, entries: list[Entry]) -> list[tuple[list[Entry], float]]:
        lines: list[tuple[list[Entry], float]] = []
        for entry in entries:
            width = self.entry_width(entry)
            if lines and (longer := lines[-1][1] + _GAP * self._type.small + width) <= 0.98 * self._width:
                lines[-1] = ([*lines[-1][0], entry], longer)
            else:
                lines.append(([entry], width))
        return lines

    def entry_width(self, entry: Entry) -> float:
        size, width = self._type.small, self._type.width
        if isinstance(entry, Bar):
            return sum(width(text, size) for text in (entry.title, entry.low, entry.high)) + (_BAR + 1.4) * size
        return 1.25 * size + width(entry[1], size)


class Lettering:
    """Draws in pixels, with y down."""

    def __init__(self, axes: Axes, page: Page, figure: Figure, sheet: Sheet, type_: Type) -> None:
        self._axes, self._page, self._figure, self._sheet, self._type = axes, page, figure, sheet, type_
        self._point = 72 / axes.figure.dpi

    def draw(self, board: Board, marks: Marks, foot: Foot) -> None:
        slots, text = self._page.slots, self._type.size
        for place, cell in board.cells.items():
            if cell.matrix is not None:
                rect = slots[place].rect
                x, half = rect.centre[0], rect.height / 2
                self._picture(ramp("matrix", 0.5 + cell.matrix), x - half, rect.y + 2, 2 * half, 2 * half - 4)
        room = CAPTION_ROOM * next(iter(slots.values())).whole.width
        for place, lines in captions_of(board, self._figure, self._type, room).under.items():
            for index, line in enumerate(lines):
                rect = slots[place].whole
                y = rect.bottom + (0.5 + CAPTION_LINE * index) * text
                self._line(line, slots[place].rect.centre[0], y, self._type.small, room)
        self._titles(board)
        for frame in marks.frames:
            self._close_up(frame)
        for stroke in marks.strokes:
            self._stroke(stroke)
        self._foot(foot, marks.subtitle)

    def _titles(self, board: Board) -> None:
        slots, text = self._page.slots, self._type.size
        titles, size = self._page.column_titles
        most = max(map(len, titles))
        for column, x in {column: slot.rect.centre[0] for (_, column), slot in slots.items()}.items():
            for index, line in enumerate(titles[column]):
                self._write(line, x, text * (0.75 + TITLE_LINE * (index + (most - len(titles[column])) / 2)), size)
        titles, size = self._page.row_titles
        is_turned = any(len(line) > 1 for lines in titles for line in lines)
        for row, y in {row: slot.whole.centre[1] for (row, _), slot in slots.items()}.items():
            for index, line in enumerate(titles[row]):
                self._write(line, self._page.left + text * (0.65 + TITLE_LINE * index), y, size, turned=is_turned)
        for place, (words, cells) in board.headings.items() if self._figure.labels else ():
            rect = slots[place].whole
            self._line(
                ((words, False),),
                rect.x + cells * rect.width / 2,
                rect.y - 0.75 * text,
                text,
                0.97 * cells * rect.width,
            )

    def _stroke(self, stroke: Stroke) -> None:
        weight, colour = self._type.size * self._point, stroke.colour
        strength, width = 1.0 if all(stroke.seen) else 0.75, weight * (0.07 if stroke.bold else 0.05)
        if stroke.bold:  # it may be black, and the page dark
            self._axes.plot(*np.array(stroke.path).T, color="white", linewidth=2 * width, alpha=0.8)
        self._axes.plot(*np.array(stroke.path).T, color=colour, linewidth=width, alpha=strength, solid_capstyle="round")
        for (x, y), seen in zip((stroke.path[0], stroke.path[-1]), stroke.seen, strict=False):
            face, edge = (colour, "white") if seen else ("none", colour)
            size = weight * (0.36 if stroke.bold else 0.22)
            self._axes.plot(x, y, "o", ms=size, mfc=face, mec=edge, mew=0.04 * weight, alpha=1 if seen else strength)

    def _close_up(self, frame: Frame) -> None:
        """The spot's frame is dashed if that is out of sight."""
        line, picture = 0.085 * self._type.size * self._point, frame.picture
        for rect, style in ((picture, "-"), (frame.spot, "-" if frame.is_seen else (0, (2, 1.2)))):
            if rect:
                options = {"fill": False, "edgecolor": frame.colour, "linewidth": line, "linestyle": style}
                self._axes.add_patch(Rectangle((rect.x, rect.y), rect.width, rect.height, **options))  # type: ignore[arg-type]

    def _foot(self, foot: Foot, subtitle: str) -> None:
        width, small = self._page.width, self._type.small
        self._line(((subtitle, False),), width / 2, self._page.bottom + 0.45 * foot.subtitle, self._type.size, width)
        top = self._page.bottom + foot.subtitle
        for index, (entries, length) in enumerate(foot.legend):
            x, y = (width - length) / 2, top + small * _LINE * (index + 0.55)
            for entry in entries:
                self._entry(entry, x, y)
                x += foot.entry_width(entry) + _GAP * small
        for index, line in enumerate(foot.footnotes):
            y = top + small * (_LINE * len(foot.legend) + _FOOTNOTE_LINE * (index + 0.5))
            self._line(((line, False),), width / 2, y, small, width)

    def _entry(self, entry: Entry, x: float, y: float) -> None:
        size = self._type.small
        if not isinstance(entry, Bar):
            self._box(x, y - 0.4 * size, 0.8 * size, 0.8 * size, entry[0])
            self._write(entry[1], x + 1.25 * size, y, size, "left")
            return
        for text, gap in ((entry.title, 0.7), (entry.low, 0.35)):
            self._write(text, x, y, size, "left")
            x += self._type.width(text, size) + gap * size
        self._picture(ramp(entry.ramp, np.linspace(0, 1, 256)[None]), x, y - 0.33 * size, _BAR * size, 0.66 * size)
        self._write(entry.high, x + (_BAR + 0.35) * size, y, size, "left")

    def _picture(self, colours: np.ndarray, x: float, y: float, width: float, height: float) -> None:
        self._axes.imshow(colours, extent=(x, x + width, y + height, y), aspect="auto", interpolation="nearest")
        self._box(x, y, width, height, "none")

    def _box(self, x: float, y: float, width: float, height: float, fill: Colour | str) -> None:
        line = 0.03 * self._type.small * self._point
        self._axes.add_patch(Rectangle((x, y), width, height, facecolor=fill, edgecolor="#77797e", linewidth=line))

    def _line(self, runs: Line, middle: float, y: float, size: float, room: float) -> None:
        """Smaller, if it would not fit the room."""
        widths = np.array([self._type.width(text, size, bold) for text, bold in runs])
        shrink = room / max(widths.sum(), room)
        starts = middle + shrink * (widths.cumsum() - widths - widths.sum() / 2)
        for (text, bold), x in zip(runs, starts, strict=True):
            self._write(text, x, y, size * shrink, "left", bold)

    def _write(
        self,
        text: str,
        x: float,
        y: float,
        size: float,
        align: str = "center",
        bold: bool = False,
        turned: bool = False,
    ) -> None:
        """With the middle of its capitals at y. It is never read as mathematics: a label may hold a $."""
        if text:
            place = (x + 0.33 * size, y) if turned else (x, y + 0.33 * size)
            self._axes.text(
                *place,
                text,
                ha=align,
                va="baseline",
                rotation=90 * turned,
                rotation_mode="anchor",
                parse_math=False,
                color=self._sheet.ink,
                fontproperties=self._type.font(size * self._point, bold),
            )
