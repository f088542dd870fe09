"""What is made of a whole collection: its fused surface, and its variation."""

from typing import TYPE_CHECKING

import numpy as np
import polyscope.imgui as im
import polyscope.implot as ip

from echoviewer.panels import widgets as ui
from echoviewer.panels.opening import Opening
from echoviewer.panels.theme import px
from echoviewer.workbench.workbench import Workbench

if TYPE_CHECKING:
    from echomatch_core.collection.variation import Variation

_COLOURS = {
    True: ("Scans that saw it", "How many of the scans have each place."),
    False: ("Shared colours", "Those of the grid."),
}
_SLIDERS, _SWING = 4, 3.0


class FusedPanel:
    def __init__(self, bench: Workbench, opening: Opening) -> None:
        self._bench, self._opening = bench, opening

    def draw(self) -> None:
        state = self._bench.many
        ui.note("The scans of a group, bent into the pose of one of them and merged into one surface.")
        if (collection := state.collection) is None or not collection.groups:
            return
        display, posed = state.many.display, collection.pose_of(state.many.display.fused_as)
        titles = {index: collection.names[index] for group in collection.groups for index in group}
        hint = "The surface has that shape's pose, frame and units."
        if (chosen := ui.choice("Pose of", posed, titles, hint)) != posed:
            state.display(fused_as=chosen)
        state.display(counts=ui.segments(display.counts, _COLOURS))
        if display.view == "fused" and (surface := state.derived) is not None and not state.fault:
            ui.text(f"{len(surface):,} vertices, of which {np.mean(surface.seen > 1):.0%} were seen more than once.")
            if ui.button("Export…##fused", "As PLY, with each vertex's count of scans.", ui.share(3)):
                self._opening.collection_data(("fused",))


class VariationPanel:
    def __init__(self, bench: Workbench, opening: Opening) -> None:
        self._bench, self._opening = bench, opening
        self._axes = (0, 1)
        self._found: tuple[object, Variation] | None = None  # it stays while a specimen is looked at

    def draw(self) -> None:
        state = self._bench.many
        ui.note("For specimens of a kind: their mean, and the main ways in which they differ from it.")
        if state.many.display.view == "variation" and state.derived is not None and not state.fault:
            self._found = state.collection, state.derived
        if self._found is None or (collection := state.collection) is None or self._found[0] is not collection:
            return
        found, modes = self._found[1], state.many.display.modes
        if left_out := [collection.names[i] for i in range(len(collection)) if i not in found.specimens]:
            ui.note(f"Left out, since they lack half of the mean: {', '.join(left_out[:6])}{'…' * (len(left_out) > 6)}")
        values = [*modes, *[0.0] * len(found.modes)][: min(_SLIDERS, len(found.modes))]
        for mode, value in enumerate(values):
            name, hint = (
                f"PC{mode + 1}, {found.shares[mode]:.0%}",
                "Its share of the variance, and standard deviations.",
            )
            if (moved := ui.slider(name, value, -_SWING, _SWING, "%+.1f SD", hint)) is not None:
                state.display(view="variation", modes=(*values[:mode], moved, *values[mode + 1 :]))
        if ui.button("The mean", "Put the sliders back.", ui.share(2)):
            state.display(view="variation", modes=())
        im.SameLine()
        if ui.button("Export…##variation", "The scores as CSV, and the mean and the modes as meshes.", -1):
            self._opening.collection_data(("variation",))
        ui.heading("Specimens: click one to open it")
        titles, width = {mode: f"PC{mode + 1}" for mode in range(len(found.modes))}, ui.share(2)
        across = ui.choice("##across", min(self._axes[0], len(titles) - 1), titles, "Across", width)
        im.SameLine()
        self._axes = across, ui.choice("##up", min(self._axes[1], len(titles) - 1), titles, "Up", width)
        points, only = found.scores[:, self._axes], state.many.display.only
        with ui.plot(
            "specimens", min(px(340), im.GetContentRegionAvail()[1]), titles[across], titles[self._axes[1]]
        ) as shown:
            if shown:
                reach = 1.15 * np.abs(points).max() + 1e-9
                ip.SetupAxesLimits(-reach, reach, -reach, reach, ip.ImPlotCond_Always)
                is_open = (np.array(found.specimens) == only) & (state.many.display.view == "shapes")
                names = [collection.names[index] for index in found.specimens]
                if (clicked := ui.scatter(points, is_open, names)) is not None:
                    state.display(view="shapes", only=found.specimens[clicked])
