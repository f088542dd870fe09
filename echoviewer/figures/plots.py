"""Plots for one column of a paper, and the files of a report."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.legend import Legend
from matplotlib.transforms import Bbox

from echomatch_core.evaluation.metrics import PCK_THRESHOLDS, pck
from echomatch_core.evaluation.report import REPORT_FILES, Report, check_report_folder
from echomatch_core.evaluation.sweep import SIZES, Sweep
from echomatch_core.storage import replacing
from echoviewer.figures.drawing import plain_settings
from echoviewer.views.colours import SERIES

_DASHES = ("-", "--", "-.", ":")  # so that curves can be told apart in grey
_LOOK: dict = {
    "font.family": "STIXGeneral",
    "font.size": 9,
    "text.parse_math": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.linewidth": 0.6,
    "axes.grid": True,
    "grid.color": "#e3e3e3",
    "grid.linewidth": 0.5,
    "legend.frameon": False,
    "legend.fontsize": 8,
    "lines.linewidth": 1.3,
}


@contextmanager
def _plot(path: Path, x_label: str, y_label: str) -> Iterator[Axes]:
    with matplotlib.rc_context(plain_settings() | _LOOK):
        figure = Figure(figsize=(3.25, 2.4), layout="constrained")
        axes = figure.add_subplot(xlabel=x_label, ylabel=y_label, ylim=(0, 100))
        yield axes
        _place_legend(figure, axes)
        with replacing(path) as scratch:
            figure.savefig(scratch, dpi=400)


def _place_legend(figure: Figure, axes: Axes) -> None:
    """In a corner that no curve crosses; or else under the plot, which keeps its size."""

    def named(legend: Legend) -> Bbox:
        """Only now, since Matplotlib would leave out a name that starts with an underscore."""
        for text, line in zip(legend.get_texts(), axes.lines, strict=True):
            text.set_text(str(line.get_label()))
        figure.draw_without_rendering()
        return legend.get_window_extent()

    blanks = [" "] * len(axes.lines)
    for corner in ("lower right", "upper left"):
        legend = axes.legend(axes.lines, blanks, loc=corner)
        legend.set_in_layout(False)
        box, curves = named(legend), (line.get_transform().transform_path(line.get_path()) for line in axes.lines)
        is_crossed = any(curve.intersects_bbox(box.padded(2), filled=False) for curve in curves)
        if not is_crossed and axes.bbox.count_contains(box.corners()) == 4:
            return
        legend.remove()
    across = 2 if 2.1 * box.width < figure.bbox.width else 1
    box = named(figure.legend(axes.lines, blanks, loc="outside lower center", ncols=across, columnspacing=1))
    width, height = figure.get_size_inches()
    figure.set_size_inches(max(width, box.width / figure.dpi + 0.1), height + box.height / figure.dpi)


def plot_pck(report: Report, path: Path) -> None:
    with _plot(path, "Geodesic error × 100", "Correct matches (%)") as axes:
        axes.set_xlim(0, 100 * PCK_THRESHOLDS[-1])
        for index, name in enumerate(name for name in report.methods if report.scores(name)):
            label = f"{name} (AUC {report.figures(name)['auc']:.1f})"
            style = _DASHES[(index + index // 4) % 4]
            axes.plot(
                100 * PCK_THRESHOLDS,
                100 * pck(report.scores(name)),
                style,
                color=SERIES[index % len(SERIES)],
                label=label,
            )


def plot_sweeps(sweeps: Mapping[str, Sweep], path: Path) -> None:
    with _plot(path, "Neighbourhood size l", "mIoU × 100") as axes:
        axes.set_xscale("log", base=2)
        axes.set_xticks(SIZES[::2], [str(size) for size in SIZES[::2]])
        for index, (name, sweep) in enumerate(sweeps.items()):
            colour = SERIES[index % len(SERIES)]
            axes.plot(sweep.sizes, sweep.refined, "o-", color=colour, markersize=2.5, label=f"{name}, refined")
            axes.plot(sweep.sizes, sweep.raw, "--", color=colour, label=f"{name}, raw echo at its best threshold")


def write_report(report: Report, out: Path) -> list[Path]:
    check_report_folder(out)
    report.write(out)
    plot_pck(report, out / "pck.pdf")
    return [out / name for name in REPORT_FILES]
