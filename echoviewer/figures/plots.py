"""Plots for one column of a paper, and the files of a report."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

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
        # Given in full, since Matplotlib would leave out a name that starts with an underscore.
        legend = axes.legend(axes.lines, [" "] * len(axes.lines), loc="lower right")
        for text, line in zip(legend.get_texts(), axes.lines, strict=True):
            text.set_text(str(line.get_label()))
        with replacing(path) as scratch:
            figure.savefig(scratch, dpi=400)


def plot_pck(report: Report, path: Path) -> None:
    with _plot(path, "Geodesic error × 100", "Correct matches (%)") as axes:
        axes.set_xlim(0, 100 * PCK_THRESHOLDS[-1])
        for index, name in enumerate(name for name in report.methods if report.scores(name)):
            label = f"{name} (AUC {report.figures(name)['auc']:.1f})"
            style = _DASHES[(index + index // 4) % 4]
            axes.plot(100 * PCK_THRESHOLDS, 100 * pck(report.scores(name)), style, color=SERIES[index % 4], label=label)


def plot_sweeps(sweeps: Mapping[str, Sweep], path: Path) -> None:
    with _plot(path, "Neighbourhood size l", "mIoU × 100") as axes:
        axes.set_xscale("log", base=2)
        axes.set_xticks(SIZES[::2], [str(size) for size in SIZES[::2]])
        for index, (name, sweep) in enumerate(sweeps.items()):
            colour = SERIES[index % 4]
            axes.plot(sweep.sizes, sweep.refined, "o-", color=colour, markersize=2.5, label=f"{name}, refined")
            axes.plot(sweep.sizes, sweep.raw, "--", color=colour, label=f"{name}, raw echo at its best threshold")


def write_report(report: Report, out: Path) -> list[Path]:
    check_report_folder(out)
    report.write(out)
    plot_pck(report, out / "pck.pdf")
    return [out / name for name in REPORT_FILES]
