"""Plots for one column of a paper, and the files of a report."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.legend import Legend
from matplotlib.lines import Line2D
from matplotlib.transforms import Bbox

from echomatch_core.evaluation.metrics import PCK_THRESHOLDS, pck
from echomatch_core.evaluation.report import REPORT_FILES, Report, check_report_folder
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


def line_style(index: int) -> dict[str, Any]:
    return {"color": SERIES[index % len(SERIES)], "linestyle": _DASHES[(index + index // 4 + index // 8) % 4]}


@contextmanager
def page(path: Path, inches: tuple[float, float]) -> Iterator[Figure]:
    with matplotlib.rc_context(plain_settings() | _LOOK):
        figure = Figure(figsize=inches, layout="constrained")
        yield figure
        with replacing(path) as scratch:
            figure.savefig(scratch, dpi=400)


@contextmanager
def one_plot(path: Path, x_label: str, y_label: str) -> Iterator[Axes]:
    """Its legend is in a corner that no curve crosses, or else below."""
    with page(path, (3.25, 2.4)) as figure:
        axes = figure.add_subplot(xlabel=x_label, ylabel=y_label, ylim=(0, 100))
        yield axes
        for corner in ("lower right", "upper left"):
            legend = axes.legend(axes.lines, [" "] * len(axes.lines), loc=corner)
            legend.set_in_layout(False)
            box = _named(figure, legend, axes.lines)
            curves = (line.get_transform().transform_path(line.get_path()) for line in axes.lines)
            is_crossed = any(curve.intersects_bbox(box.padded(2), filled=False) for curve in curves)
            if not is_crossed and axes.bbox.count_contains(box.corners()) == 4:
                return
            legend.remove()
        legend_below(figure, axes.lines)


def legend_below(figure: Figure, lines: Sequence[Line2D]) -> None:
    """In as many columns as fit. The figure grows, and its plots keep their size."""

    blanks = [" "] * len(lines)
    single = figure.legend(lines, blanks)
    across = max(1, int(figure.bbox.width / (1.05 * _named(figure, single, lines).width)))
    single.remove()
    box = _named(figure, figure.legend(lines, blanks, loc="outside lower center", ncols=across, columnspacing=1), lines)
    width, height = figure.get_size_inches()
    figure.set_size_inches(max(width, box.width / figure.dpi + 0.1), height + box.height / figure.dpi)


def _named(figure: Figure, legend: Legend, lines: Sequence[Line2D]) -> Bbox:
    """Only now, since Matplotlib would leave out a name that starts with an underscore."""
    for text, line in zip(legend.get_texts(), lines, strict=True):
        text.set_text(str(line.get_label()))
    figure.draw_without_rendering()
    return legend.get_window_extent()


def plot_pck(report: Report, path: Path) -> None:
    with one_plot(path, "Geodesic error × 100", "Correct matches (%)") as axes:
        axes.set_xlim(0, 100 * PCK_THRESHOLDS[-1])
        for index, name in enumerate(name for name in report.methods if report.scores(name)):
            label = f"{name} (AUC {report.figures(name)['auc']:.1f})"
            axes.plot(100 * PCK_THRESHOLDS, 100 * pck(report.scores(name)), label=label, **line_style(index))


def write_report(report: Report, out: Path) -> list[Path]:
    check_report_folder(out)
    report.write(out)
    plot_pck(report, out / "pck.pdf")
    return [out / name for name in REPORT_FILES]
