"""A sweep's plot and its table: over the neighbourhood's size, or over harms."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import NullFormatter

from echomatch_core.errors import InputError
from echomatch_core.evaluation.stress import PLOTTED, Point, curves
from echomatch_core.evaluation.stress_plan import HARMS
from echomatch_core.evaluation.sweep import SIZES, Sweep
from echomatch_core.io.tables import csv_text
from echomatch_core.storage import write_text
from echoviewer.figures.plots import legend_below, line_style, one_plot, page

_ACROSS = 3  # harms
_PANEL = (2.3, 1.65)  # inches
_ERROR_TICKS = (0.1, 0.2, 0.5, 1, 2, 3, 5, 10, 20, 50, 100)


def sweep_files(plot: Path) -> list[Path]:
    if plot.suffix.lower() not in (".pdf", ".png"):
        raise InputError(f"{plot}: the plot's name must end in .pdf or .png.")
    return [plot, plot.with_suffix(".csv")]


def write_sizes(sweeps: Mapping[str, Sweep], plot: Path) -> list[Path]:
    with one_plot(plot, "Neighbourhood size l", "mIoU × 100") as axes:
        axes.set_xscale("log", base=2)
        axes.set_xticks(SIZES[::2], [str(size) for size in SIZES[::2]])
        for index, (name, sweep) in enumerate(sweeps.items()):
            colour = line_style(index)["color"]
            axes.plot(sweep.sizes, sweep.refined, "o-", color=colour, markersize=2.5, label=f"{name}, refined")
            axes.plot(sweep.sizes, sweep.raw, "--", color=colour, label=f"{name}, raw echo at its best threshold")
    rows = [
        {"checkpoint": name, "l": size, "miou": own.refined[i], "raw_echo_miou": own.raw[i]}
        for name, own in sweeps.items()
        for i, size in enumerate(SIZES)
    ]
    write_text(sweep_files(plot)[1], csv_text(rows))
    return sweep_files(plot)


def write_stress(points: Sequence[Point], plot: Path) -> list[Path]:
    """One harm has its two scores side by side. Several have a column each."""
    harms = list(dict.fromkeys(point.harm for point in points))
    across = 2 if len(harms) in (1, 4) else min(_ACROSS, len(harms))
    down = 1 if len(harms) == 1 else 2 * -(-len(harms) // across)
    with page(plot, (6.5, 2.4) if down == 1 else (across * _PANEL[0], down * _PANEL[1])) as figure:
        firsts: dict[str, Axes] = {}
        for index, harm in enumerate(harms):
            for row, metric in enumerate(PLOTTED):
                place = row if down == 1 else (2 * (index // across) + row) * across + index % across
                axes = figure.add_subplot(down, across, place + 1, sharey=firsts.get(metric))
                firsts.setdefault(metric, axes)
                _draw(axes, curves(points, harm, metric), harm)
                axes.set_xlabel(HARMS[harm].axis if row or down == 1 else "")
                axes.set_ylabel(PLOTTED[metric] if not index % across else "")
        firsts["miou"].set_ylim(0, 100)
        _scale_errors(firsts["geodesic_error"], [point.estimates["geodesic_error"].low for point in points])
        legend_below(figure, firsts["miou"].lines)
    write_text(sweep_files(plot)[1], csv_text([point.cells for point in points]))
    return sweep_files(plot)


def _draw(axes: Axes, by_method: Mapping[str, np.ndarray], harm: str) -> None:
    """The band is the interval, and a bar the spread among repeats."""
    for index, (name, (levels, means, lows, highs, spreads)) in enumerate(by_method.items()):
        style = line_style(index)
        axes.fill_between(levels, lows, highs, color=style["color"], alpha=0.3 / len(by_method) ** 0.5, linewidth=0)
        axes.vlines(levels, means - spreads, means + spreads, color=style["color"], linewidth=1)
        axes.plot(levels, means, marker="os^Dv"[index % 5], markersize=2.5, label=name, **style)
    axes.xaxis.set_inverted(HARMS[harm].worst < HARMS[harm].levels[0])  # so that harm always grows to the right


def _scale_errors(axes: Axes, lows: Sequence[float]) -> None:
    """Logarithmic where the methods lie far apart."""
    least = min(filter(np.isfinite, lows), default=0)
    if 0 < 5 * least < axes.get_ylim()[1]:
        axes.set_yscale("log")
        limits = axes.get_ylim()
        axes.set_yticks(_ERROR_TICKS, [f"{tick:g}" for tick in _ERROR_TICKS])
        axes.yaxis.set_minor_formatter(NullFormatter())
        axes.set_ylim(limits)
    else:
        axes.set_ylim(bottom=0)
