"""A functional map, as a heat map in a cell of the canvas."""

from functools import cache

import numpy as np
import polyscope.implot as ip

from echomatch_core.arrays import Floats
from echoviewer.panels import widgets as ui
from echoviewer.panels.theme import WHITE, px, rgba
from echoviewer.views.colours import ramp
from echoviewer.views.placement import Rect


@cache
def _colour_map() -> int:
    return ip.AddColormap(
        "matrix", [rgba(tuple(colour)) for colour in ramp("matrix", np.linspace(0, 1, 9)).tolist()], False
    )


def draw_matrix(name: str, matrix: Floats, rect: Rect) -> None:
    side, size = min(rect.width, rect.height), len(matrix)
    square = Rect(rect.centre[0] - side / 2, rect.centre[1] - side / 2, side, side)
    ip.PushColormap(_colour_map())
    with ui.pane(name, square, WHITE), ui.plot(name, side - px(16), "", "") as shown:
        if shown:
            ip.SetupAxis(ip.ImAxis_Y1, "", ip.ImPlotAxisFlags_Invert | ip.ImPlotAxisFlags_NoGridLines)
            ip.SetupAxis(ip.ImAxis_X1, "", ip.ImPlotAxisFlags_NoGridLines)
            ip.SetupAxesLimits(0, size, 0, size, ip.ImPlotCond_Always)
            values = np.asfortranarray(matrix[::-1], dtype=np.float64)
            ip.PlotHeatmap("##map", values, -0.5, 0.5, "", (0, 0), (size, size), ip.ImPlotHeatmapFlags_ColMajor)
    ip.PopColormap()
