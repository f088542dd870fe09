"""A run's plots: each validated figure against that of the starting weights, and each stage's loss."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polyscope.imgui as im
import polyscope.implot as ip

from echomatch_core.training.preset import Preset
from echomatch_core.training.validation import TITLES, Curve, validation_curves
from echoviewer.panels import widgets as ui
from echoviewer.panels.theme import BAD, MUTED, packed, px, rgba
from echoviewer.views.colours import SERIES, TRUE_MARK, Colour

_STAGES = {"anchors": "Extractor", "copies": "Tuning", "pairs": "Pair"}
_ACROSS = 2  # plots of losses
_LEAST_HEIGHT = 96  # pixels; below that the panel scrolls


def stage_title(name: str) -> str:
    return _STAGES.get(name, name.capitalize())


def draw_curves(log: Sequence[dict[str, Any]], preset: Preset) -> None:
    curves, stages = validation_curves(log), preset.stages
    if not curves:
        ui.note("Nothing has been validated. To see whether a run helps, hold out a shape or a species.")
    rows = len(curves) + -(-len(stages) // _ACROSS)
    spare = im.GetContentRegionAvail()[1] - len(curves) * im.GetTextLineHeightWithSpacing()
    height = np.clip(spare / rows - im.GetStyle().ItemSpacing[1], px(_LEAST_HEIGHT), px(200))
    ends = np.cumsum([stage.steps for stage in stages.values()]).tolist()
    for curve in curves:
        _validation(curve, ends, height)
    width = ui.share(min(_ACROSS, len(stages)))
    for index, ((name, stage), end) in enumerate(zip(stages.items(), ends, strict=True)):
        if index % _ACROSS:
            im.SameLine()
        points = [(line["step"], line["loss"]) for line in log if "loss" in line and line["stage"] == name]
        _loss(name, np.array(points).reshape(-1, 2), (end - stage.steps, end), (width, height), SERIES[1 + index])


def _limits(values: Sequence[float] | np.ndarray, least: float) -> tuple[float, float]:
    """With a margin, and never so close that noise looks like progress."""
    low, high = min(values), max(values)
    margin = 0.15 * (high - low) + max(0, least - (high - low)) / 2
    return low - margin, high + margin


def _validation(curve: Curve, ends: list[int], height: float) -> None:
    ui.push_type(15)
    ui.text(str(curve), None if not round(curve.gain or 0, 2) else TRUE_MARK if (curve.gain or 0) > 0 else BAD)
    ui.tip("On what is held out, times 100. The level line is where the run started, and upright ones part the stages.")
    ui.pop_type()
    with ui.plot(curve.key, height, "", TITLES[curve.key]) as shown:
        if not shown:
            return
        ip.SetupAxesLimits(-0.02 * ends[-1], 1.05 * ends[-1], *_limits(curve.values, 1), ip.ImPlotCond_Always)
        ip.SetNextLineStyle(rgba(MUTED, 0.35))
        ip.PlotInfLines("##stages", ui.doubles(ends[:-1]))
        if curve.baseline is not None:
            ui.curve("##baseline", (0, 1.05 * ends[-1]), (curve.baseline,) * 2, MUTED, 1.2)
            x, y = ip.PlotToPixels(1.05 * ends[-1], curve.baseline)
            width, above = im.CalcTextSize("start")[0], curve.baseline > np.mean(_limits(curve.values, 1))
            place = x - width - px(4), y if above else y - im.GetTextLineHeight()
            im.GetWindowDrawList().AddText(place, packed(MUTED), "start")
        ip.SetNextMarkerStyle(ip.ImPlotMarker_Circle, px(2.5))
        ui.curve(f"##{curve.key}", curve.steps, curve.values, SERIES[0])


def _loss(name: str, points: np.ndarray, steps: tuple[int, int], size: tuple[float, float], colour: Colour) -> None:
    with ui.plot(f"loss of {name}", size[1], f"{stage_title(name)} loss, by step", "", size[0]) as shown:
        if shown:
            losses = points[:, 1] if len(points) else (0, 1)
            limits = _limits(losses, 0.1 * max(map(abs, losses)) or 1)
            ip.SetupAxesLimits(steps[0], steps[1] + 0.08 * (steps[1] - steps[0]), *limits, ip.ImPlotCond_Always)
            ip.SetupAxisTicks(ip.ImAxis_X1, ui.doubles(steps))
            ui.curve(f"##{name}", points[:, 0], points[:, 1], colour, 1.5)
