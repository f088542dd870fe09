"""The figure's preview, in place of the shapes. A drag turns them, and a click adds a close-up."""

import numpy as np
import polyscope.imgui as im
from scipy.spatial.transform import Rotation

from echomatch_core.arrays import Floats
from echoviewer.document.session import Session
from echoviewer.panels import widgets as ui
from echoviewer.panels.overlay import CLICK_SLOP
from echoviewer.panels.picture import Picture
from echoviewer.panels.theme import MUTED, RULE, px
from echoviewer.views.placement import Rect
from echoviewer.views.poses import turn
from echoviewer.views.preview import Handle, Preview
from echoviewer.workbench import figure_editing as editing
from echoviewer.workbench.export_jobs import DrawFigure
from echoviewer.workbench.workbench import Workbench

_RADIANS_A_PIXEL = 0.008


class PreviewPane:
    def __init__(self, bench: Workbench) -> None:
        self._bench, self._picture = bench, Picture("preview")
        self._asked: object = None
        self._held: tuple[Preview, Handle, Floats] | None = None  # and where the button went down
        self._sketch: tuple[Preview, tuple[float, ...], np.ndarray] | None = None  # it stays until the next preview

    def ask(self) -> bool:
        """For a new preview, if the last one is out of date. Returns whether there can be one."""
        bench = self._bench
        wanted: tuple[Session, object] = (bench.session, bench.pair.solved)
        is_ready = bench.pair.is_current or bench.many.is_current
        if wanted != self._asked and is_ready and (im.GetIO().WantTextInput or not im.IsAnyItemActive()):
            self._asked = wanted
            bench.exporting.submit(DrawFigure(bench.session, bench.pair.solved, None))
        return is_ready

    def draw(self, area: Rect) -> None:
        is_ready, exporting = self.ask(), self._bench.exporting
        with ui.pane("preview", area, RULE):
            if (preview := exporting.preview) is None or not is_ready:
                ui.text("Drawing the preview…" if is_ready else "Waiting for the match…", MUTED)
                return
            ui.text(f"Preview: {preview.size[0]:,} pixels wide, about {preview.size[1]:,} high.")
            im.SameLine()
            ui.text("Drawing…" if exporting.worker.busy else "Drag to turn. Click a spot for a close-up.", MUTED)
            if self._sketch and self._sketch[0] is not preview:
                self._sketch = None
            picture = self._sketch[2] if self._sketch else preview.picture
            rect = self._picture.draw(picture, area.inset(px(14), px(34), px(14), px(14)))
            im.SetCursorScreenPos((rect.x, rect.y))
            im.InvisibleButton("##preview", (rect.width, rect.height))
            self._follow_mouse(preview, rect)

    def _follow_mouse(self, preview: Preview, rect: Rect) -> None:
        bench, io = self._bench, im.GetIO()
        mouse = np.array(io.MousePos)
        x, y = (mouse - (rect.x, rect.y)) * preview.picture.shape[1] / rect.width
        if im.IsItemActivated() and self._sketch is None and (cell := preview.cell_at(x, y)):
            self._held = preview, cell, mouse
        if self._held is None:
            return
        preview, cell, start = self._held
        across, down = (mouse - start) * _RADIANS_A_PIXEL / px(1)
        spin = turn(2, -across) if io.KeyCtrl else turn(0, down) @ Rotation.from_rotvec(across * cell.up).as_matrix()
        spins = editing.dragged(bench.session, preview, cell, spin, bench.session.display.together == io.KeyShift)
        is_drag = self._sketch is not None or np.abs(mouse - start).max() > px(CLICK_SLOP)
        if is_drag and (self._sketch is None or self._sketch[1] != (across, down)):
            self._sketch = preview, (across, down), preview.sketched(spins)
        if im.IsItemActive():
            return
        self._held = None
        if is_drag:
            bench.pair.session, self._asked = editing.turned(bench.session, preview, cell, spins), None
        elif (vertex := cell.vertex_at(x, y)) is not None:
            figure = editing.with_inset(bench.session.figure, preview, cell, vertex)
            bench.pair.session = bench.session.changed(figure=figure)
