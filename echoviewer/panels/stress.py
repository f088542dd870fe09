"""The columns' stress curves, in place of the open pair."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import polyscope.imgui as im
import polyscope.implot as ip

from echomatch_core.evaluation.stress import PLOTTED, Point, curves
from echomatch_core.evaluation.stress_plan import HARMS
from echoviewer.panels import widgets as ui
from echoviewer.panels.chooser import Question
from echoviewer.panels.opening import Opening
from echoviewer.panels.theme import BAD, WHITE, px, rgba
from echoviewer.views.colours import SERIES
from echoviewer.views.controls import in_window_words
from echoviewer.views.placement import Rect
from echoviewer.workbench.export_jobs import WriteStress
from echoviewer.workbench.workbench import Workbench


class StressPane:
    def __init__(self, bench: Workbench, opening: Opening) -> None:
        self._bench, self._opening, self._stress = bench, opening, bench.stress

    def draw(self, area: Rect) -> None:
        with ui.pane("stress", area, WHITE):
            points, kind = self._stress.points(self._bench.session), HARMS[self._stress.harm]
            self._controls(points)
            if not points:
                waiting = "The curves will grow a level at a time." if self._stress.worker.busy else "Press Run."
                ui.note(f"{kind.meaning} Each method under Compare is scored at five levels of that. {waiting}")
                return
            bars = ", and bars the spread among runs and draws" * any(point.repeats > 1 for point in points)
            ui.note(f"{kind.meaning} {points[0].samples} samples. Bands are 95% intervals{bars}.")
            if faults := [fault for point in points for fault in point.faults]:
                ui.text(f"{len(faults)} scores are of samples that failed.", BAD)
                ui.tip(in_window_words(faults[0]))
            height = (im.GetContentRegionAvail()[1] - im.GetStyle().ItemSpacing[1]) / len(PLOTTED)
            for metric in PLOTTED:
                _plot(curves(points, self._stress.harm, metric), self._stress.harm, metric, height)

    def _controls(self, points: list[Point]) -> None:
        stress, session = self._stress, self._bench.session
        titles = {harm: harm.capitalize() for harm in HARMS}
        stress.harm = ui.choice("##harm", stress.harm, titles, "What is done to the shapes.", px(130))
        _beside("Pairs")
        stress.pairs = ui.integer("##pairs", stress.pairs, 1, 99_999, "So many of the dataset's, at random.", px(56))
        _beside("Draws")
        stress.draws = ui.integer("##draws", stress.draws, 1, 100, "Do the harm so many times, at random.", px(56))
        im.SameLine(0, px(16))
        if stress.worker.busy:
            if ui.button("Stop##stress", "The scores so far are kept, and Run goes on from them.", px(80)):
                stress.worker.stop()
        elif ui.button("Run##stress", "With the present columns and settings.", px(80), lit=not points):
            stress.start(session)
        im.SameLine()
        if ui.button("Save…##stress", "The plots as PDF or PNG, and their figures as CSV.", enabled=bool(points)):

            def save(path: Path) -> None:
                self._bench.exporting.submit(
                    WriteStress(tuple(points), path if path.suffix else path.with_suffix(".pdf"))
                )

            self._opening.ask(Question("Save the stress curves", save, (".pdf", ".png"), save_as=f"{stress.harm}.pdf"))


def _beside(words: str) -> None:
    im.SameLine(0, px(16))
    ui.text(words, wrap=False)
    im.SameLine()


def _plot(by_method: Mapping[str, np.ndarray], harm: str, metric: str, height: float) -> None:
    kind, tops = HARMS[harm], np.concatenate([own[3] for own in by_method.values()])
    with ui.plot(metric, height, kind.axis, PLOTTED[metric], legend=True) as shown:
        if not shown:
            return
        (low, high), top = sorted(kind.levels[::4]), 100 if metric == "miou" else np.nanmax(tops, initial=1)
        ip.SetupAxis(ip.ImAxis_X1, kind.axis, ip.ImPlotAxisFlags_Invert if kind.worst < kind.levels[0] else 0)
        ip.SetupAxesLimits(1.02 * low - 0.02 * high, 1.02 * high - 0.02 * low, 0, 1.04 * top, ip.ImPlotCond_Always)
        ip.SetupAxisTicks(ip.ImAxis_X1, ui.doubles(kind.levels), [f"{level:g}" for level in kind.levels])
        ip.SetupLegend(ip.ImPlotLocation_East, ip.ImPlotLegendFlags_Outside)
        places, words = [], []
        for index, (colour, (name, own)) in enumerate(zip(SERIES, by_method.items(), strict=False)):
            levels, means, lows, highs, spreads = map(ui.doubles, own)
            label = f"{ui.elided(name, px(170))}###{index}"
            ip.SetNextFillStyle(rgba(colour), 0.16)
            ip.PlotShaded(label, levels, lows, highs)
            ip.SetNextErrorBarStyle(rgba(colour))
            ip.PlotErrorBars(label, levels, means, spreads)
            ip.SetNextMarkerStyle(ip.ImPlotMarker_Circle, px(3))
            ui.curve(label, levels, means, colour)
            places += list(zip(levels, means, strict=True))
            words += [f"{name}: {mean:.2f}, from {low:.2f} to {high:.2f}" for mean, low, high in own[1:4].T]
        ui.pointed_at(np.array(places), words)
