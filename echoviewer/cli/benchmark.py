from typing import Annotated

from typer import Option

from echoviewer.cli import options
from echoviewer.cli.console import print_table


def benchmark(
    vertices: Annotated[int, Option(min=600, help="Of the generated animal; each cut has about half.")] = 5000,
    repeats: Annotated[int, Option(min=1, help="The median of so many runs is shown.")] = 5,
    device: options.Device = None,
) -> None:
    """Time the tiled echo beside the paper's dense product, and a whole match."""
    from echomatch_core.evaluation.benchmark import run_benchmark

    heading, timings = run_benchmark(vertices, repeats, device)
    print(heading)
    rows = [
        [
            t.work,
            f"{1000 * t.seconds:.0f}",
            *((f"{1000 * t.dense:.0f}", f"{t.dense / t.seconds:.1f}") if t.dense else "--"),
        ]
        for t in timings
    ]
    print_table(["", "ms", "dense, ms", "times as fast"], rows)
