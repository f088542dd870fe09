from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from echoviewer.cli import options
from echoviewer.cli.console import print_table, progress_bars

if TYPE_CHECKING:
    from echomatch_core.benchmark.costs import Cost, Line


def benchmark(
    vertices: Annotated[int, Option(min=600, help="Of the generated animal; its cuts have 60% and 46%.")] = 5000,
    repeats: Annotated[int, Option(min=1, help="The median of so many runs is shown.")] = 5,
    full: Annotated[bool, Option("--full", help="Also the window, large meshes and a cloud of 5 million.")] = False,
    cloud: Annotated[
        int | None, Option(min=20_000, max=5_000_000, metavar="POINTS", help="Also time a cloud, up to that size.")
    ] = None,
    dataset: Annotated[Path | None, Option(metavar="DIR", help="Also time the evaluation of this split.")] = None,
    device: options.Device = None,
) -> None:
    """Print time and peak memory by stage, beside the paper's dense formulation in the same run."""
    from tempfile import TemporaryDirectory

    import torch

    from echomatch_core.benchmark.meter import Meter
    from echomatch_core.benchmark.stages import PaperPair, echo_line, matching_lines, training_line
    from echomatch_core.datasets.demo import sized_pair
    from echomatch_core.model.devices import choose_device
    from echoviewer.benchmark import waits

    options.use_device(device)
    meter = Meter(choose_device(device), repeats)
    lines: list[Line] = []
    with TemporaryDirectory() as scratch, progress_bars() as progress:
        own, folder = PaperPair(sized_pair(round(0.6 * vertices), round(0.46 * vertices)), meter.device), Path(scratch)
        parts = [
            lambda: matching_lines(own, meter),
            lambda: [training_line(own, meter)],
            lambda: waits.live_lines(folder, meter),
        ]
        if full:
            parts += [lambda: waits.window_lines(folder), lambda: [waits.large_line(folder, 600_000)]]
            parts += [lambda: [echo_line(count, meter) for count in (2500, 5000, 10_000, 25_000)]]
        if cloud or full:
            parts += [lambda: waits.cloud_lines(folder, cloud or 5_000_000)]
        if dataset:
            parts += [lambda: [waits.evaluation_line(dataset, name) for name in ("psmal-xyz", "default")]]
        for done, part in enumerate(parts):
            progress("Measuring", done, len(parts))
            lines += part()
    sizes = " against ".join(f"{len(mesh):,}" for mesh in own.meshes)
    print(f"{sizes} vertices, on {meter.device.type} with {torch.get_num_threads()} threads; medians of {repeats}.")
    print("The baseline is the paper's dense formulation. Memory is the peak; for a command, of its whole process.")
    print_table(["", "ms", "MB", "dense, ms", "dense, MB", "times as fast"], list(map(_cells, lines)))


def _cells(line: "Line") -> list[str]:
    def both(cost: "Cost | None") -> list[str]:
        return [
            f"{1000 * cost.seconds:,.0f}" if cost else "-",
            "-" if not cost or cost.memory is None else f"{cost.memory / 1e6:,.0f}",
        ]

    ratio = f"{line.dense.seconds / line.ours.seconds:.1f}" if line.dense else "-"
    return [line.work, *both(line.ours), *both(line.dense), ratio]
