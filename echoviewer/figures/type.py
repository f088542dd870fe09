"""Measuring and breaking a figure's words. Sizes are in pixels."""

from dataclasses import dataclass
from functools import lru_cache

from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path

SMALL = 0.86  # the type of scores and of the legend


@dataclass(frozen=True)
class Type:
    family: str
    size: float

    @property
    def small(self) -> float:
        return SMALL * self.size

    def font(self, size: float, bold: bool = False) -> FontProperties:
        return FontProperties(family=[self.family, "DejaVu Sans"], size=size, weight="bold" if bold else "normal")

    def width(self, text: str, size: float, bold: bool = False) -> float:
        return size * _width(self, text, bold)

    def wrapped(self, text: str, size: float, room: float) -> list[str]:
        """At its own line breaks, and between words."""
        lines: list[str] = []
        for paragraph in text.splitlines():
            for index, word in enumerate(paragraph.split()):
                if index and self.width(longer := f"{lines[-1]} {word}", size) <= room:
                    lines[-1] = longer
                else:
                    lines.append(word)
        return lines

    def headings(self, titles: list[str], rooms: list[float]) -> tuple[list[list[str]], float]:
        """The lines of each, and the one size at which all fit. They shrink a little before they break."""
        broken = [self.wrapped(title, self.small, room) for title, room in zip(titles, rooms, strict=True)]
        fits = [room / self.width(line, 1) for lines, room in zip(broken, rooms, strict=True) for line in lines]
        return broken, min([self.size, *fits])


@lru_cache(4096)
def _width(own: Type, text: str, bold: bool) -> float:
    """Of type of size 1, with any spaces at its ends."""

    def measured(words: str) -> float:
        return float(text_to_path.get_text_width_height_descent(words, own.font(100, bold), ismath=False)[0])

    return max(measured(f"|{text}|") - measured("||"), 1e-3) / 100
