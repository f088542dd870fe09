"""How each match was found, how likely it is to be right, and its other hypotheses."""

import math

import numpy as np
import polyscope.imgui as im

from echoviewer.compute.solved import Result
from echoviewer.panels import widgets as ui
from echoviewer.panels.theme import ACCENT, CAUTION, MUTED, px
from echoviewer.views.subject import Subject
from echoviewer.views.wording import how_found, transform_text
from echoviewer.workbench.workbench import Workbench

_KINDS = (
    "Rigid: A is only moved, turned and scaled. Bent: it is deformed onto B. By a known body plan: both were "
    "recognised as people or four-legged animals. The scale is B's units for each unit of A."
)


def draw_findings(bench: Workbench, subject: Subject) -> None:
    results = subject.solved.results
    for index, result in enumerate(results):
        if (finding := result.match.finding) is None:
            continue
        ui.heading("How it was found" if len(results) == 1 else f"How {ui.elided(result.label, px(230))} found it")
        ui.text(how_found(finding))
        ui.tip(_KINDS)
        if result.improving:
            ui.text("A first hypothesis, which is still being improved…", ACCENT)
        elif math.isfinite(chance := result.match.confidence):
            ui.text(f"The chance that it is right is {chance:.0%}.", CAUTION if result.match.warning else None)
            ui.tip("Its confidence. It needs no truth, and is calibrated on simulated scans.")
        if finding.rivals or finding.rank:
            _hypotheses(bench, index, result, finding.rank, finding.rivals)
        if result.match.transform is not None:
            _transform(bench, index, result, whole=len(results) == 1)


def _hypotheses(bench: Workbench, index: int, result: Result, rank: int, rivals: int) -> None:
    others = "1 other hypothesis is" if rivals == 1 else f"{rivals} other hypotheses are"
    im.AlignTextToFramePadding()
    ui.text(f"Hypothesis {rank + 1} of {max(rank, rivals) + 1}" if rank else f"{others} nearly as good.", CAUTION)
    if result.hypotheses > 1:
        im.SameLine(im.GetWindowWidth() - px(80))
        hint = "Show the next hypothesis: a symmetry, or front for back. Ctrl+Z steps back."
        if ui.button(f"Next (N)##{index}", hint, -1):
            bench.editing.next_hypothesis(index)


def _transform(bench: Workbench, index: int, result: Result, whole: bool) -> None:
    """Of several columns, its numbers are in the tooltip."""
    assert result.match.transform is not None
    matrix = result.match.transform
    matrix = np.where(np.abs(matrix) < 1e-7 * np.abs(matrix[:3, :3]).max(), 0, matrix)
    rows = [[f"{value: .4g}" for value in row] for row in matrix.tolist()]
    im.AlignTextToFramePadding()
    ui.text("Transform from A's frame to B's", MUTED)
    im.SameLine(im.GetWindowWidth() - px(80))
    if ui.button(f"Copy##{index}", "\n".join(["With all its digits.", *("   ".join(row) for row in rows)]), -1):
        im.SetClipboardText(transform_text(result.match))
        bench.tell("Copied the 4 × 4 transform")
    if whole:
        ui.push_type(14)
        im.PushStyleVar(im.ImGuiStyleVar_CellPadding, (px(4), 0))
        with ui.table("transform", dict.fromkeys("xyzt", 0), im.ImGuiTableFlags_BordersOuter) as shown:
            for row in rows if shown else ():
                ui.table_row(row)
        im.PopStyleVar()
        ui.pop_type()
