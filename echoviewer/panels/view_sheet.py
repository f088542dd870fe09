"""The pictures that DINOv2 was shown of the two shapes, in the shapes' place."""

from pathlib import Path

import numpy as np
import polyscope.imgui as im

from echoviewer.compute.solved import Result
from echoviewer.panels import widgets as ui
from echoviewer.panels.picture import Picture
from echoviewer.panels.theme import px
from echoviewer.views.boards import shown_columns
from echoviewer.views.placement import Rect
from echoviewer.views.subject import Subject


class ViewSheet:
    def __init__(self) -> None:
        self._pictures = Picture("views of A"), Picture("views of B")
        self._sheets: tuple[Result | None, list[np.ndarray]] = (None, [])

    def draw(self, subject: Subject, area: Rect) -> None:
        result = next(r for r in (*shown_columns(subject, "error"), *subject.solved.results) if r.views)
        if self._sheets[0] is not result:
            self._sheets = result, [_sheet(views) for views in result.views or ()]
        with ui.pane("views", area):
            for side, (shape, views) in enumerate(zip(subject.solved.shapes, result.views or (), strict=True)):
                half = Rect(area.x, area.y + side * area.height / 2, area.width, area.height / 2)
                im.SetCursorScreenPos((half.x + px(14), half.y + px(8)))
                ui.text(f"{'AB'[side]}:  {Path(shape.name).name}, as {result.label} saw it from {len(views)} cameras")
                self._pictures[side].draw(self._sheets[1][side], half.inset(px(14), px(32), px(14), px(8)))


def _sheet(views: np.ndarray) -> np.ndarray:
    """In rows, about three times as wide as high."""
    rows = max(1, round((len(views) / 3) ** 0.5))
    padded = np.pad(views, ((0, -len(views) % rows), (0, 0), (0, 0), (0, 0)), constant_values=255)
    return np.vstack([np.hstack(list(row)) for row in np.split(padded, rows)])
