"""The type and the page that a figure can have, and its light."""

from dataclasses import dataclass

from echoviewer.document.figure import LookName, Style
from echoviewer.figures.render.studio import Look


@dataclass(frozen=True)
class Sheet:
    description: str
    font: str  # one that Matplotlib brings, so that a figure is the same on every machine
    text: float  # size, relative to the usual
    ink: str
    page: str
    shadow: float
    lit: bool = True


STYLES: dict[Style, Sheet] = {
    "paper": Sheet("Serif type that suits Times", "STIXGeneral", 1.0, "#111111", "#ffffff", 1.0),
    "flat": Sheet(
        "No light or shadow: each colour is exactly the legend's", "STIXGeneral", 1.0, "#111111", "#ffffff", 0, False
    ),
    "slides": Sheet("Large sans-serif type", "DejaVu Sans", 1.15, "#1f2430", "#ffffff", 1.0),
    "dark": Sheet("Light type on a dark page", "DejaVu Sans", 1.15, "#f0f1f4", "#23262f", 1.8),
}

LOOKS: dict[LookName, Look] = {
    "soft": Look("A large lamp, and a satin surface", 0.7, 18, 0.5, 0.17, 0.12, 14, 0.5, 0.5),
    "glossy": Look("A smaller lamp, and a glazed surface", 0.64, 12, 0.44, 0.24, 0.6, 70, 0.5, 0.5),
    "matte": Look("An overcast sky on clay, which keeps colours truest", 0.3, 38, 0.84, 0.18, 0, 1, 0.25, 0.75),
    "sunny": Look("Crisp shadows", 0.76, 4, 0.44, 0.18, 0.1, 22, 0.48, 0.36),
}
