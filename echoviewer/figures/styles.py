"""The looks that a figure can have."""

from dataclasses import dataclass

from echoviewer.document.session import Style


@dataclass(frozen=True)
class Look:
    description: str
    font: str  # one that Matplotlib brings, so that a figure is the same on every machine
    text: float  # size, relative to the usual
    ink: str
    page: str
    shadow: float
    lit: bool = True


LOOKS: dict[Style, Look] = {
    "paper": Look(
        "Serif type that suits Times, soft light and a shadow", "STIXGeneral", 1.0, "#111111", "#ffffff", 1.0
    ),
    "flat": Look(
        "No light or shadow: each colour is exactly the legend's", "STIXGeneral", 1.0, "#111111", "#ffffff", 0, False
    ),
    "slides": Look("Large sans-serif type", "DejaVu Sans", 1.15, "#1f2430", "#ffffff", 1.0),
    "dark": Look("Light type on a dark page", "DejaVu Sans", 1.15, "#f0f1f4", "#1b1e26", 1.8),
}
