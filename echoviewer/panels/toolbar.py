"""The row of views above the shapes."""

import polyscope.imgui as im

from echoviewer.document.session import View
from echoviewer.panels import widgets as ui
from echoviewer.panels.theme import px
from echoviewer.views.boards import shown_view
from echoviewer.views.catalogue import TITLES, obstacle
from echoviewer.workbench.workbench import Workbench

# Each view's button and key.
BUTTONS: dict[View, tuple[str, str]] = {
    "colour": ("Colour", "1"),
    "checker": ("Checker", "2"),
    "lines": ("Lines", "3"),
    "bent": ("Bent", "B"),
    "echo": ("Echo", "4"),
    "overlap": ("Overlap", "5"),
    "both": ("Echo + overlap", "6"),
    "hits": ("Hits", "7"),
    "error": ("Error", "8"),
    "features": ("Features", "9"),
    "fmap": ("Matrix", "0"),
    "difference": ("Difference", "D"),
}
_GROUPS_START_AT = ("echo", "hits", "features", "difference")


def reverse_direction(bench: Workbench) -> None:
    bench.pair.display(source="b" if bench.session.display.source == "a" else "a")


def draw_toolbar(bench: Workbench, shapes_shown: bool) -> bool:
    """Whether a view was chosen."""
    subject, chosen = bench.pair.subject, False
    ready = subject if subject and subject.solved.results else None
    current = shown_view(ready) if ready and shapes_shown else None
    direction = "A → B" if bench.session.display.source == "a" else "B → A"
    if ui.button(
        f"{direction}###direction", "Whose map is shown. Click to reverse it (T).", px(66), enabled=bool(ready)
    ):
        reverse_direction(bench)
    for view, (title, key) in BUTTONS.items():
        im.SameLine(0, px(11 if view in ("colour", *_GROUPS_START_AT) else 3))
        reason = obstacle(view, ready.solved) if ready else "Open two shapes first."
        if ui.button(title, reason or f"{TITLES[view]} ({key})", lit=view == current, enabled=not reason):
            bench.show(view)
            chosen = True
    return chosen
