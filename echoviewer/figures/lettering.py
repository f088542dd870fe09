"""All of a figure that is not a shape: titles, scores, lines, matrices and the legend. Vectors, in a PDF."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.font_manager import FontProperties
from matplotlib.patches import Rectangle
from matplotlib.textpath import text_to_path

from echoviewer.document.session import Figure
from echoviewer.figures.layout import CAPTION_LINE, Page
from echoviewer.figures.styles import Look
from echoviewer.views.boards import Board, Place
from echoviewer.views.colours import Colour, ramp
from echoviewer.views.legends import Bar
from echoviewer.views.links import placed_links
from echoviewer.views.placement import Placement

Entry = Bar | tuple[Colour, str]
_SMALL = 0.86  # the type of scores and of the legend
_BAR, _GAP, _LINE, _FOOTNOTE_LINE = 7.0, 1.6, 1.75, 1.25  # in heights of that type


class Lettering:
    """Draws in pixels, with y down."""

    def __init__(self, board: Board, page: Page, figure: Figure, look: Look) -> None:
        self._board, self._page, self._figure, self._look = board, page, figure, look
        self._small = page.text * _SMALL
        self._legend_lines = self._wrapped_legend() if figure.legend else []
        self._footnotes = [line for note in page.notes.footnotes for line in self._wrapped(note)]
        lines = _LINE * len(self._legend_lines) + _FOOTNOTE_LINE * len(self._footnotes)
        self.height = page.height + round(self._small * (lines + 0.2))

    def draw(self, axes: Axes, frame: dict[Place, Placement]) -> None:
        self._axes, self._point = axes, 72 / axes.figure.dpi
        for place, cell in self._board.cells.items():
            rect = frame[place].rect
            if cell.matrix is not None:
                x, half = rect.centre[0], rect.height / 2
                self._picture(ramp("matrix", 0.5 + cell.matrix), x - half, rect.y + 2, 2 * half, 2 * half - 4)
            lines = filter(None, (cell.caption * self._figure.scores, self._page.notes.under.get(place)))
            for index, line in enumerate(lines):
                y = rect.bottom + (0.45 + CAPTION_LINE * index) * self._page.text
                self._write(line, rect.centre[0], y, self._small, rect.width)
        if self._figure.labels and any(self._board.column_titles):
            self._titles(frame)
        self._links(frame)
        for index, (entries, width) in enumerate(self._legend_lines):
            x, y = (self._page.width - width) / 2, self._page.height + self._small * _LINE * (index + 0.55)
            for entry in entries:
                self._entry(entry, x, y)
                x += self._entry_width(entry) + _GAP * self._small
        for index, line in enumerate(self._footnotes):
            y = self._page.height + self._small * (_LINE * len(self._legend_lines) + _FOOTNOTE_LINE * (index + 0.5))
            self._write(line, self._page.width / 2, y, self._small, self._page.width)

    def _wrapped(self, text: str) -> list[str]:
        lines: list[str] = []
        for word in text.split():
            if lines and self._width(longer := f"{lines[-1]} {word}", self._small) <= 0.96 * self._page.width:
                lines[-1] = longer
            else:
                lines.append(word)
        return lines

    def _titles(self, frame: dict[Place, Placement]) -> None:
        columns = {column: placement.rect for (_, column), placement in frame.items()}
        titles, room = self._board.column_titles, 0.96 * next(iter(columns.values())).width
        size = min(self._page.text * min(1, room / self._width(title, self._page.text)) for title in titles if title)
        for column, rect in columns.items():
            self._write(titles[column], rect.centre[0], self._page.title_y, size)
        for row, rect in {row: placement.rect for (row, _), placement in frame.items()}.items():
            self._write(self._board.row_titles[row], 0.6 * self._page.text, rect.centre[1], self._page.text)

    def _links(self, frame: dict[Place, Placement]) -> None:
        weight = self._page.text * self._point
        for link, ends, seen in placed_links(self._board, frame):
            strength = 1.0 if all(seen) else 0.75 if link.bold else 0.3
            width = weight * (0.07 if link.bold else 0.045)
            self._axes.plot(*ends.T, color=link.colour, linewidth=width, alpha=strength, solid_capstyle="round")
            for (x, y), visible in zip(ends, seen, strict=True):
                face, edge = (link.colour, "white") if visible else ("none", link.colour)
                size = weight * (0.36 if link.bold else 0.22)
                self._axes.plot(
                    x, y, "o", ms=size, mfc=face, mec=edge, mew=0.04 * weight, alpha=1 if visible else strength
                )

    def _wrapped_legend(self) -> list[tuple[list[Entry], float]]:
        legends = self._board.legends
        bars: list[Entry] = [bar for legend in legends for bar in legend.bars]
        swatches = sorted((s for legend in legends for s in legend.swatches), key=lambda s: s[1] == "back face")
        together, apart = self._lines([*bars, *swatches]), self._lines(bars) + self._lines([*swatches])
        return apart if len(apart) <= len(together) else together

    def _lines(self, entries: list[Entry]) -> list[tuple[list[Entry], float]]:
        lines: list[tuple[list[Entry], float]] = []
        for entry in dict.fromkeys(entries):
            width = self._entry_width(entry)
            if lines and (longer := lines[-1][1] + _GAP * self._small + width) <= 0.98 * self._page.width:
                lines[-1] = ([*lines[-1][0], entry], longer)
            else:
                lines.append(([entry], width))
        return lines

    def _entry_width(self, entry: Entry) -> float:
        size = self._small
        if isinstance(entry, Bar):
            return sum(self._width(text, size) for text in (entry.title, entry.low, entry.high)) + (_BAR + 1.4) * size
        return 1.25 * size + self._width(entry[1], size)

    def _entry(self, entry: Entry, x: float, y: float) -> None:
        size = self._small
        if not isinstance(entry, Bar):
            self._frame(x, y - 0.4 * size, 0.8 * size, 0.8 * size, entry[0])
            self._write(entry[1], x + 1.25 * size, y, size, align="left")
            return
        for text, gap in ((entry.title, 0.7), (entry.low, 0.35)):
            self._write(text, x, y, size, align="left")
            x += self._width(text, size) + gap * size
        self._picture(ramp(entry.ramp, np.linspace(0, 1, 256)[None]), x, y - 0.33 * size, _BAR * size, 0.66 * size)
        self._write(entry.high, x + (_BAR + 0.35) * size, y, size, align="left")

    def _picture(self, colours: np.ndarray, x: float, y: float, width: float, height: float) -> None:
        self._axes.imshow(colours, extent=(x, x + width, y + height, y), aspect="auto", interpolation="nearest")
        self._frame(x, y, width, height, "none")

    def _frame(self, x: float, y: float, width: float, height: float, fill: Colour | str) -> None:
        line = 0.03 * self._small * self._point
        self._axes.add_patch(Rectangle((x, y), width, height, facecolor=fill, edgecolor="#77797e", linewidth=line))

    def _width(self, text: str, size: float) -> float:
        font = FontProperties(family=self._look.font, size=size)
        return float(text_to_path.get_text_width_height_descent(text, font, ismath=False)[0])

    def _write(self, text: str, x: float, y: float, size: float, room: float = np.inf, align: str = "center") -> None:
        """With the middle of its capitals at y. It is never read as mathematics: a label may hold a $."""
        if text:
            size *= min(1, 0.97 * room / max(self._width(text, size), 1))
            font = {"family": self._look.font, "fontsize": size * self._point, "color": self._look.ink}
            self._axes.text(x, y + 0.33 * size, text, ha=align, va="baseline", parse_math=False, fontdict=font)
