"""The pair, its scores, and the settings that can be tuned live."""

from pathlib import Path

import numpy as np
import polyscope.imgui as im
import polyscope.implot as ip

from echomatch_core.evaluation.sweep import SIZES
from echomatch_core.geometry.axes import AXES
from echomatch_core.model.config import MAX_NEIGHBOURS
from echoviewer.compute.solved import Result
from echoviewer.document.session import View
from echoviewer.panels import widgets as ui
from echoviewer.panels.finding import draw_findings
from echoviewer.panels.opening import Opening
from echoviewer.panels.theme import MUTED, px, rgba
from echoviewer.views.colours import SERIES
from echoviewer.views.mends import has_mends
from echoviewer.views.subject import Subject
from echoviewer.views.tuning import effect, reach
from echoviewer.views.wording import share_words
from echoviewer.workbench.workbench import Workbench

_KINDS = {
    "euclidean": ("Euclidean", "Nearest through space, as in the paper. It leaks between parts that touch."),
    "geodesic": ("Geodesic", "Nearest along the surface."),
}


def _score_cells(subject: Subject, result: Result, sparse: bool) -> list[str]:
    """Clicked pairs are scored in both directions together."""
    cells = [result.title, " / ".join(share_words(subject.overlap_share(result, side)) for side in (0, 1))]
    if subject.solved.truth:
        side, agreement = (None, subject.share_inside(result)) if sparse else (subject.source, subject.iou(result))
        cells += [ui.figure(100 * agreement), ui.figure(100 * subject.error(result, side))]
        cells.append(share_words(subject.left_out(result, side)))
    return [*cells, ui.figure(result.match.confidence, 2)]


class MatchPanel:
    def __init__(self, bench: Workbench, opening: Opening) -> None:
        self._bench, self._opening = bench, opening
        self.showing_views = False
        self._view_before: View = "colour"

    def draw(self) -> None:
        subject = self._bench.pair.subject
        self._pair(subject)
        if subject and subject.solved.results:
            draw_findings(self._bench, subject)
            self._scores(subject)
            self._neighbourhood(subject)
            self._pose()

    def _pair(self, subject: Subject | None) -> None:
        bench, width = self._bench, ui.share(4)
        if ui.button("Open…", "Two meshes (Ctrl+O). Files can also be dropped on the window.", width):
            self._opening.shapes()
        im.SameLine()
        if ui.button("Truth…", "The true map from A to B, or clicked pairs (Ctrl+T).", width, enabled=bool(subject)):
            self._opening.truth()
        im.SameLine()
        if ui.button("Swap", "Exchange A and B (S).", width, enabled=bench.pair.is_current):
            bench.pair.swap()
        im.SameLine()
        if ui.button("Demo", "A generated animal, cut in two ways.", width):
            bench.pair.open_demo()
        if subject is None:
            ui.note("Opening…" if bench.pair.worker.busy else "Nothing is open yet.")
            return
        for name, shape, copy in zip("AB", subject.solved.shapes, subject.solved.copies, strict=True):
            count = f"{len(shape):,} {'points' if shape.is_cloud else 'vertices'}"
            room = im.GetContentRegionAvail()[0] - im.CalcTextSize(count)[0] - px(36)
            ui.text(f"{name}   {ui.elided(Path(shape.name).name, room)}", wrap=False)
            ui.tip(shape.name)
            im.SameLine()
            ui.text(count, MUTED, wrap=False)
            if copy.notes:
                ui.note(f"Working copy: {'; '.join(copy.notes)}.")
        if any(map(has_mends, subject.solved.copies)):
            shown = subject.display.view == "mends"
            if ui.button("Show mends", "Paint what was smoothed, welded, cut or set aside.", lit=shown):
                bench.show("colour" if shown else "mends")

    def _scores(self, subject: Subject) -> None:
        ui.heading("Overlap and map")
        hint = "The probability above which a vertex is in the overlap."
        if (moved := ui.slider("Threshold", subject.display.threshold, 0.01, 0.99, "%.2f", hint)) is not None:
            self._bench.pair.display(threshold=moved)
        truth = subject.solved.truth
        sparse = truth is not None and truth.a.overlap is None and truth.b.overlap is None
        widths = {"": 0, "overlap": 72}
        widths |= {"inside" if sparse else "IoU": 36, "error": 32, "left out": 46} if truth else {}
        widths |= {"conf." if truth else "confidence": 30 if truth else 70}
        ui.push_type(15)
        with ui.table("scores", widths) as shown:
            if shown:
                ui.table_row(list(widths), muted=True)
                for result in subject.solved.results:
                    ui.table_row(_score_cells(subject, result, sparse), wrap_first=True)
        ui.pop_type()
        ui.tip(
            "Overlap: the shares of A and of B. IoU: with the true overlap, on both shapes. "
            "Inside: clicked points that lie in the overlap. Error: the mean geodesic error × 100. "
            "Left out: the true pairs that have no match, and so are not in that error. "
            "Confidence: the chance that the match is right. It needs no truth."
        )
        if ui.button("Worst region", "Mark where the match is most wrong, or with no truth, least sure (W)."):
            self._bench.jump_to_worst()
        if any(result.views for result in subject.solved.results):
            im.SameLine()
            if ui.button("DINOv2's views", "The pictures that the features came from.", lit=self.showing_views):
                self.showing_views = not self.showing_views

    def _neighbourhood(self, subject: Subject) -> None:
        ui.heading("Echo")
        bench, echo = self._bench, self._bench.session.echo
        tuned = [(result, result.tuning) for result in subject.solved.results if result.tuning and result.live]
        if not tuned:
            ui.note("Tuning the echo needs an EchoMatch checkpoint. Add one under Compare.")
            return
        own, hint = tuned[0][1], "How many of the working copy's nearest vertices count as home ([ and ])."
        if size := ui.slider("Neighbours ℓ", echo.neighbours or own.neighbours, 1, MAX_NEIGHBOURS, "%d", hint, True):
            bench.pair.tune(neighbours=size)
        is_pointed_at = im.IsItemHovered()
        hint = "Of the soft maps: lower is sharper."
        if tau := ui.slider("Temperature", echo.temperature or own.temperature, 0.003, 0.5, "%.3f", hint, True):
            bench.pair.tune(temperature=tau)
        if is_pointed_at or im.IsItemHovered():
            bench.pair.warm_up()
        ui.label("Nearness")
        if (kind := ui.segments(echo.neighbourhood, _KINDS)) != echo.neighbourhood:
            bench.pair.tune(neighbourhood=kind)
        if fixed := [result.label for result, tuning in tuned if not tuning.head_follows]:
            ui.note(f"{', '.join(fixed)}: ℓ is built into the head, so the slider moves only the raw echo.")
        self._effect(subject, tuned[0][0])
        self._sweep(subject, echo.neighbours or own.neighbours)

    def _effect(self, subject: Subject, result: Result) -> None:
        """Of the first column that has an echo."""
        key = (result.match, subject.display.threshold)
        size, found = subject.cache.get(("effect", key), lambda: (reach(subject, result), effect(subject, result)))
        whose = f"{result.label}: " * (len(subject.solved.results) > 1)
        said = f"{whose}ℓ covers {size[0]:.1%} of A: a radius of about {size[1]:.2g}. " if size else whose
        if result.usual is None:
            said += f"Mean echo {found.echo[0]:.2f}." if np.isfinite(found.echo[0]) else ""
        else:
            said += (
                f"Against its own ℓ of {result.usual.tuning.neighbours}: mean echo {ui.figure(found.echo[1], 2)} → "
                f"{ui.figure(found.echo[0], 2)}, overlap {found.overlap[1]:.1%} → {found.overlap[0]:.1%}, with "
                f"{found.gained:,} vertices gained and {found.lost:,} lost."
            )
        ui.note(said)
        ui.tip("These settings move the echo and the overlap, and never the map. The mean is over the usual overlap.")

    def _sweep(self, subject: Subject, size: int) -> None:
        bench, lit = self._bench, subject.display.view == "tuned"
        if ui.button("Show", "Draw a neighbourhood on each shape, and the vertices gained and lost (G).", lit=lit):
            self._view_before = self._view_before if lit else subject.display.view
            bench.show(self._view_before if lit else "tuned")
        im.SameLine()
        if ui.button("Reset", "The checkpoints' own ℓ and temperature."):
            bench.pair.tune(neighbours=None, temperature=None, neighbourhood="euclidean")
        im.SameLine()
        width = ui.share(2)
        if ui.button(
            "Sweep pair", "Plot mIoU against ℓ. It needs the truth.", width, enabled=bool(subject.solved.truth)
        ):
            bench.sweep(over_dataset=False)
        im.SameLine()
        if ui.button("Sweep dataset", "The same over the open dataset.", width, enabled=bool(bench.session.dataset)):
            bench.sweep(over_dataset=True)
        if not bench.sweeps:
            return
        with ui.plot("sweep", px(135), ui.elided(f"ℓ, on {bench.swept}", px(330)), "mIoU") as shown:
            if shown:
                ip.SetupAxisScale(ip.ImAxis_X1, ip.ImPlotScale_Log10)
                ip.SetupAxisTicks(ip.ImAxis_X1, ui.doubles(SIZES[::2]), [str(size) for size in SIZES[::2]])
                lowest = min(min(*sweep.raw, *sweep.refined) for sweep in bench.sweeps.values())
                ip.SetupAxesLimits(0.85, 1400, max(0, lowest - 5), 100, ip.ImPlotCond_Always)
                for colour, (name, sweep) in zip(SERIES, bench.sweeps.items(), strict=False):
                    ui.curve(f"##raw {name}", sweep.sizes, sweep.raw, colour, 1.2, 0.5)
                    ui.curve(f"##{name}", sweep.sizes, sweep.refined, colour)
                ip.SetNextLineStyle(rgba(MUTED))
                ip.PlotInfLines("##now", ui.doubles([size]))
                if ip.IsPlotHovered() and im.IsMouseClicked(0):
                    bench.pair.tune(neighbours=int(np.clip(round(ip.GetPlotMousePos()[0]), 1, MAX_NEIGHBOURS)))
        ui.note("Bold: refined. Thin: the raw echo at its best threshold.")

    def _pose(self) -> None:
        ui.heading("Pose")
        pair, display = self._bench.pair, self._bench.session.display
        hint = "Which way is up in the files. 'Found' goes by a floor, by the body, or else by the outline."
        up = ui.choice("Up axis", display.up, {None: "Found", **{axis: axis for axis in AXES}}, hint, px(78))
        im.SameLine()
        pair.display(
            together=ui.checkbox("Together", display.together, "A drag turns both shapes. Shift does the opposite.")
        )
        im.SameLine()
        if ui.button("Reset##pose", "The opening view (R).", -1) or up != display.up:
            pair.display(up=up)
            pair.reset_pose()
