"""A collection's shapes, and the matrix of its pairs."""

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import polyscope.imgui as im

from echomatch_core.geometry.axes import AXES
from echoviewer.panels import widgets as ui
from echoviewer.panels.legend import draw_bar
from echoviewer.panels.opening import Opening
from echoviewer.panels.picture import Picture
from echoviewer.panels.theme import CAUTION, MUTED, packed, px
from echoviewer.views.colours import INK
from echoviewer.views.pair_table import BARS, ROUTES, pair_colours
from echoviewer.views.placement import Rect
from echoviewer.views.wording import share_words
from echoviewer.workbench.workbench import Workbench

if TYPE_CHECKING:
    from echomatch_core.collection.collection import Collection

_MOST_NUMBERED = 12  # shapes, whose matrix has room for figures


class MembersPanel:
    def __init__(self, bench: Workbench, opening: Opening) -> None:
        self._bench, self._opening = bench, opening

    def draw(self) -> None:
        state, width = self._bench.many, ui.share(3)
        display, collection = state.many.display, state.collection
        if ui.button("Add…", "One more mesh, or a folder of them. Only the new ones are matched.", width):
            self._opening.more_shapes()
        im.SameLine()
        if ui.button("Undo", "The last change of the shapes or the landmarks (Ctrl+Z).", width, enabled=state.can_undo):
            return state.undo()
        im.SameLine()
        if ui.button("Stop", "What has been matched is kept, and F5 goes on.", width, enabled=state.worker.busy):
            state.stop()
        files = state.many.members.files
        if collection:
            counts = f"{len(collection.links):,} pairs matched, {len(collection.dropped)} dropped"
            ui.text(f"{len(files)} shapes; {counts}.")
        else:
            ui.text(f"{len(files)} shapes." + " They are being matched…" * state.worker.busy)
        self._pose()
        ui.heading("Shapes")
        ui.note("Click a row to see that shape alone.")
        names = state.subject.names if state.subject and state.has_shapes else [Path(name).stem for name in files]
        with ui.child("members"), ui.table("members", {"": 26, "name": 0, "note": 96, "remove": 22}) as shown:
            for index, name in enumerate(names if shown else ()):
                im.TableNextRow()
                im.TableNextColumn()
                ui.text(str(index + 1), MUTED)
                im.TableNextColumn()
                if ui.selectable(name, f"shape {index}", display.only == index, files[index]):
                    state.display(view="shapes", only=None if display.only == index else index)
                im.TableNextColumn()
                if collection:
                    self._note(collection, index)
                im.TableNextColumn()
                if im.SmallButton(f"×##{index}"):
                    state.remove(index)
                ui.tip("Take it out of the collection. Its file stays.")

    def _note(self, collection: "Collection", index: int) -> None:
        group = collection.group_of(index)
        if len(group) == 1:
            ui.text("with none", CAUTION)
        elif len(collection.groups) > 1:
            ui.text(f"group {collection.groups.index(group) + 1}", MUTED)

    def _pose(self) -> None:
        state, display = self._bench.many, self._bench.many.many.display
        hint = "Which way is up in the file that the others are laid on."
        up = ui.choice("Up axis", display.up, {None: "Found", **{axis: axis for axis in AXES}}, hint, px(78))
        im.SameLine()
        fronts = ui.checkbox("Fronts", display.fronts, "Turn round a scan that would be seen from behind.")
        im.SameLine()
        if ui.button("Reset##grid", "The opening view (R).", -1) or (up, fronts) != (display.up, display.fronts):
            state.display(up=up, fronts=fronts)
            state.reset_pose()


class PairsPanel:
    def __init__(self, bench: Workbench) -> None:
        self._bench, self._picture = bench, Picture("pairs")
        self._colours: tuple[object, np.ndarray] | None = None
        self.rect: Rect | None = None

    def draw(self) -> None:
        state = self._bench.many
        if (collection := state.collection) is None:
            return ui.note("The matrix of pairs appears when the shapes are matched.")
        ui.note("Click a cell to open that pair. A fix or a hypothesis that you choose there improves the collection.")
        count, (x, y), margin = len(collection), im.GetCursorScreenPos(), px(20)
        side = int(im.GetContentRegionAvail()[0] - margin - 2)
        if self._colours is None or self._colours[0] != (collection, side):
            cells = np.arange(side) * count // side
            self._colours = (collection, side), pair_colours(collection)[np.ix_(cells, cells)]
        self.rect = rect = Rect(x + margin, y + margin, side, side)
        self._picture.draw(self._colours[1], rect)
        if im.IsItemHovered():
            j, i = (
                min(count - 1, int(max(0, at - start) * count / side))
                for at, start in zip(im.GetIO().MousePos, (rect.x, rect.y), strict=True)
            )
            if i != j:
                ui.tooltip(_about(collection, i, j))
                if im.IsMouseClicked(0):
                    state.open_pair(min(i, j), max(i, j))
        self._figures(collection, rect)
        ui.push_type(15)
        for bar in BARS:
            draw_bar(bar)
        ui.pop_type()
        if dropped := collection.dropped:
            ui.heading("Dropped: the others contradict them")
        for i, j in dropped:
            if ui.selectable(f"{collection.names[i]} and {collection.names[j]}", f"dropped {i} {j}", False, "Open it."):
                state.open_pair(i, j)

    def _figures(self, collection: "Collection", rect: Rect) -> None:
        count, pen = len(collection), im.GetWindowDrawList()
        step = rect.width / count

        def write(words: str, x: float, y: float) -> None:
            width, height = im.CalcTextSize(words)
            pen.AddText((round(x - width / 2), round(y - height / 2)), packed(INK), words)

        ui.push_type(13)
        for index in range(0, count, count // 16 + 1):
            write(str(index + 1), rect.x + (index + 0.5) * step, rect.y - px(10))
            write(str(index + 1), rect.x - px(11), rect.y + (index + 0.5) * step)
        for i, j in np.argwhere(~np.eye(count, dtype=bool)).tolist() if count <= _MOST_NUMBERED else ():
            shared = (collection.overlaps[i, j] + collection.overlaps[j, i]) / 2
            words = f"{shared:.0%}" if i < j else f"{collection.confidences[i, j]:.2f}"
            write(words, rect.x + (j + 0.5) * step, rect.y + (i + 0.5) * step)
        ui.pop_type()


def _about(collection: "Collection", i: int, j: int) -> str:
    shares = " and ".join(share_words(collection.overlaps[pair]) for pair in ((i, j), (j, i)))
    return (
        f"{collection.names[i]} and {collection.names[j]}\nOverlap: about {shares}\n"
        f"Confidence: {collection.confidences[i, j]:.2f}\n{ROUTES[collection.route(i, j)]}"
    )
