"""The clicked vertex: its numbers, and how far from home its echo returns."""

from functools import partial

import numpy as np
import polyscope.imgui as im
import polyscope.implot as ip

from echomatch_core.arrays import Floats
from echomatch_core.geometry.geodesics import distances_from
from echomatch_core.geometry.mesh import surface_area
from echomatch_core.maps.embedding import RoundTrip
from echomatch_core.shapes.shape import Shape
from echoviewer.compute.solved import Result
from echoviewer.panels import widgets as ui
from echoviewer.panels.legend import swatch
from echoviewer.panels.theme import MUTED, rgba
from echoviewer.views.boards import shown_columns
from echoviewer.views.colours import SERIES
from echoviewer.views.subject import Subject

_DISTANCES = np.geomspace(0.5, 200, 120)


def draw_numbers(subject: Subject) -> None:
    if subject.picked is None:
        ui.heading("Click to echo")
        ui.note(
            "Click a vertex on either shape to follow it there and back.\n"
            "Drag to turn, or Shift+drag to turn one shape.\n"
            "Right-drag to move, and scroll to zoom."
        )
        return
    side, vertex = subject.picked
    ui.heading(f"Vertex {vertex} of {'AB'[side]}")
    ui.push_type(15)
    with ui.table("numbers", {"": 0, "match": 42, "echo": 38, "overlap": 48, "error": 36}) as shown:
        if shown:
            ui.table_row(("", "match", "echo", "overlap", "error"), muted=True)
            for result in shown_columns(subject, "error"):
                own, error = result.side(side), 100 * subject.vertex_error(result, side, vertex)
                match = str(own.nearest[vertex]) if own.nearest[vertex] >= 0 else "–"
                im.TableNextRow()
                im.TableNextColumn()
                swatch(SERIES[subject.solved.results.index(result)])
                ui.text(ui.elided(result.label, im.GetContentRegionAvail()[0]), wrap=False)
                for cell in (
                    match,
                    ui.figure(np.nan if own.echo is None else own.echo[vertex], 2),
                    ui.figure(own.overlap[vertex], 2),
                    ui.figure(error),
                ):
                    im.TableNextColumn()
                    ui.text(cell, wrap=False)
    if len(results := shown_columns(subject, "error")) == 1 and (reason := _reason(subject, results[0], side, vertex)):
        ui.text(reason, MUTED)
    if (truth := subject.solved.side_truth(side)) and len(subject.solved.results) < 4:
        true = truth.targets[truth.sources == vertex]
        outside = truth.overlap is not None and not truth.overlap[vertex]
        ui.text(
            f"True match: {true[0]}" if len(true) else "It has no true partner." if outside else "No truth here.", MUTED
        )
    ui.pop_type()


def _reason(subject: Subject, result: Result, side: int, vertex: int) -> str:
    """What a method that registers the shapes goes by, beside the echo."""
    own, other = result.side(side), "BA"[side]
    if subject.is_set_aside(result, side, vertex):
        return "It lies on the floor, which is left unmatched."
    if own.bent is None or own.nearest[vertex] < 0:
        return ""
    landing = (
        subject.solved.shapes[1 - side].vertices[own.nearest[vertex]] if own.points is None else own.points[vertex]
    )
    gap = np.linalg.norm(own.bent[vertex] - landing)
    return f"Laid on {other}, it is {gap:.2g} from its match."


def draw_returns(subject: Subject) -> None:
    trips = [(result, trip) for result in shown_columns(subject, "error") if (trip := subject.trip(result))]
    if subject.picked is None or not trips:
        return
    with ui.plot("returns", im.GetContentRegionAvail()[1], "distance from home × 100", "returned") as shown:
        if shown:
            ip.SetupAxisScale(ip.ImAxis_X1, ip.ImPlotScale_Log10)
            ip.SetupAxesLimits(_DISTANCES[0], _DISTANCES[-1], 0, 1.04, ip.ImPlotCond_Always)
            ip.SetupAxisTicks(ip.ImAxis_Y1, ui.doubles([0, 0.5, 1]))
            for result, trip in trips:
                assert result.match.embeddings is not None and result.tuning is not None
                colour = SERIES[subject.solved.results.index(result)]
                mesh, geodesic = (
                    result.match.embeddings[subject.picked[0]].working.shape,
                    result.tuning.neighbourhood == "geodesic",
                )
                within, radius = subject.cache.get(("returns", trip), partial(_returned_within, mesh, trip, geodesic))
                ip.SetNextFillStyle(rgba(colour, 0.14))
                ip.PlotShaded(
                    "##near", ui.doubles([_DISTANCES[0], max(radius, _DISTANCES[0])]), ui.doubles([1.04, 1.04])
                )
                ui.curve(f"##{result.label}", _DISTANCES, within, colour)
    ui.tip(
        "The probability that has returned within each distance, over the root of the area. "
        "The band is the neighbourhood."
    )


def _returned_within(mesh: Shape, trip: RoundTrip, geodesic: bool) -> tuple[Floats, float]:
    straight = np.linalg.norm(mesh.vertices - mesh.vertices[trip.home], axis=1)
    distances = (
        100 * (distances_from(mesh, np.array([trip.home]))[0] if geodesic else straight) / np.sqrt(surface_area(mesh))
    )
    return trip.back @ (distances[:, None] <= _DISTANCES), float(distances[trip.neighbours].max())
