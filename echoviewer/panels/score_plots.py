"""A dataset's plots: each sample's score against its overlap or its confidence, and the PCK curves."""

import numpy as np
import polyscope.implot as ip

from echomatch_core.evaluation.metrics import PCK_THRESHOLDS, pck
from echomatch_core.evaluation.worst import Ranking
from echoviewer.panels import widgets as ui
from echoviewer.panels.theme import px
from echoviewer.views.colours import SERIES
from echoviewer.workbench.failures import Failures
from echoviewer.workbench.workbench import Workbench

SCORES: dict[Ranking, str] = {"iou": "IoU", "error": "Error"}
_AGAINST = {"true_share": ("true overlap, % of A", 100), "confidence": ("confidence", 1)}


def draw_pck(failures: Failures, height: float) -> None:
    report = failures.report
    with ui.plot("pck", height, "geodesic error × 100", "% of matches", legend=True) as shown:
        if shown and report:
            ip.SetupLegend(ip.ImPlotLocation_East, ip.ImPlotLegendFlags_Outside)
            ip.SetupAxesLimits(0, 25.6, 0, 102, ip.ImPlotCond_Always)
            for colour, name in zip(SERIES, report.methods, strict=False):
                if scores := failures.kept("scores", name, make=lambda name=name: report.scores(name)):  # type: ignore[misc]
                    shares = failures.kept("pck", name, make=lambda scores=scores: pck(scores))  # type: ignore[misc]
                    label = f"{ui.elided(report.title(name), px(110))}###{name}"
                    ui.curve(label, 100 * PCK_THRESHOLDS, 100 * shares, colour)


def draw_scores(bench: Workbench, against: str) -> None:
    """A click on a point opens its pair."""
    score, (title, top) = bench.failures.ranking, _AGAINST[against]
    entries = [own for own in bench.failures.entries() if np.isfinite([own.value(against), own.value(score)]).all()]
    if not entries and not bench.failures.worker.busy:
        ui.note(f"No listed sample has both a score and a {title.partition(',')[0]}.")
        return
    points = np.array([(own.value(against), own.value(score)) for own in entries]).reshape(-1, 2)
    highest = 100 if score == "iou" else max(points[:, 1].max(initial=0), 1)
    with ui.plot(f"{score} by {against}", -1, title, SCORES[score]) as shown:
        if shown:
            ip.SetupAxesLimits(-0.02 * top, 1.03 * top, -0.03 * highest, 1.05 * highest, ip.ImPlotCond_Always)
            is_open = np.array([bench.is_open(own) for own in entries], dtype=bool)
            names = [f"{own.name}\n{own.failure}".strip() for own in entries]
            if (clicked := ui.scatter(points, is_open, names)) is not None:
                bench.open_entry(entries[clicked])
