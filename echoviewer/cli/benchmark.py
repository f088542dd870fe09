import os
import random
import sys
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Exit, Option

from echomatch_core.errors import InputError
from echoviewer.cli import options
from echoviewer.cli.console import print_table, progress_bars

if TYPE_CHECKING:
    from echomatch_core.benchmark.costs import Cost, Line
    from echoviewer.benchmark.rows import Row

_OF_THE_MODEL = ("stages", "unsimplified")
_BY_SIZE = ("python", "commands", "window", "dataset", "collection", "crowd", "figures")
_IN_A_WINDOW = ("window", "dataset", "crowd")
_PARTS = (*_OF_THE_MODEL, *_BY_SIZE, "cloud")
_SIZES, _FEWEST, _MOST = (3000, 30_000, 600_000), 900, 600_000


def benchmark(
    parts: Annotated[
        str | None, Option(metavar="A,B", help=f"Of {', '.join(_PARTS)}. Without it: the stages alone.")
    ] = None,
    sizes: Annotated[
        str | None, Option(metavar="N,N", help="The vertices of each shape. Without it: 3000,30000,600000.")
    ] = None,
    full: Annotated[bool, Option("--full", help="All the parts, with a cloud of 5 million.")] = False,
    seed: Annotated[int | None, Option(min=0, help="Of the generated shapes. Without it: new ones each time.")] = None,
    vertices: Annotated[int, Option(min=600, help="Of the stages' animal; its cuts have 60% and 46%.")] = 5000,
    repeats: Annotated[int, Option(min=1, help="Of what is repeated, the median of so many runs is shown.")] = 5,
    cloud: Annotated[
        int | None, Option(min=20_000, max=5_000_000, metavar="POINTS", help="Also time a cloud, up to that size.")
    ] = None,
    dataset: Annotated[Path | None, Option(metavar="DIR", help="Also time the evaluation of this split.")] = None,
    device: options.Device = None,
) -> None:
    """Time the model's stages, and each feature through Python, the commands and the window, beside its target."""
    from tempfile import TemporaryDirectory

    chosen = _PARTS if full else _parts(parts) if parts else _BY_SIZE if sizes else ("stages",)
    counts = _sizes(sizes) if sizes else _SIZES
    options.use_device(device)
    if sys.platform == "linux" and not os.environ.get("DISPLAY") and set(chosen) & set(_IN_A_WINDOW):
        print("There is no display, so the window is not timed. Run this under xvfb-run.", file=sys.stderr)
        chosen = tuple(part for part in chosen if part not in _IN_A_WINDOW)
    if set(chosen) & set(_OF_THE_MODEL):
        _time_the_model(chosen, vertices, repeats, device)
    with TemporaryDirectory() as scratch:
        seed = random.randrange(1000, 100_000) if seed is None else seed
        cloud = cloud or (5_000_000 if "cloud" in chosen else None)
        is_whole = _time_the_waits(_waits(Path(scratch), chosen, counts, seed, repeats, cloud, dataset), seed)
    if not (full or parts or sizes):
        print("--full times the rest too: Python, the commands and the window, at three sizes. --parts chooses.")
    if not is_whole:
        raise Exit(1)


def _parts(text: str) -> tuple[str, ...]:
    named = [name.strip() for name in text.split(",")]
    if unknown := [name for name in named if name not in _PARTS]:
        raise InputError(f"--parts: there is no part '{unknown[0]}'. Choose from {', '.join(_PARTS)}.")
    return tuple(part for part in _PARTS if part in named)


def _sizes(text: str) -> tuple[int, ...]:
    words = [word.strip() for word in text.split(",")]
    if bad := [word for word in words if not (word.isdecimal() and _FEWEST <= int(word) <= _MOST)]:
        raise InputError(f"--sizes: '{bad[0]}' is not a count from {_FEWEST} to {_MOST}. Write them as 3000,30000.")
    return tuple(dict.fromkeys(map(int, words)))


def _time_the_model(chosen: tuple[str, ...], vertices: int, repeats: int, device: str | None) -> None:
    import torch

    from echomatch_core.benchmark.meter import Meter
    from echomatch_core.benchmark.stages import PaperPair, echo_line, matching_lines, training_line, unsimplified_line
    from echomatch_core.datasets.demo import sized_pair
    from echomatch_core.model.devices import choose_device

    meter, lines, sizes = Meter(choose_device(device), repeats), list["Line"](), "The model"
    if "stages" in chosen:
        own = PaperPair(sized_pair(round(0.6 * vertices), round(0.46 * vertices)), meter.device)
        lines += [*matching_lines(own, meter), training_line(own, meter)]
        sizes = " against ".join(f"{len(mesh):,}" for mesh in own.meshes) + " vertices"
    if "unsimplified" in chosen:
        echo_line(_FEWEST, meter)  # or the first line would include what is done only once
        lines += [echo_line(count, meter) for count in (2500, 5000, 10_000, 25_000)] + [unsimplified_line(meter)]
    print(f"{sizes}, on {meter.device.type} with {torch.get_num_threads()} threads; medians of {repeats}.")
    print("The baseline is the paper's dense formulation. Memory is the peak beyond what was held before.")
    print_table(["", "ms", "MB", "dense, ms", "dense, MB", "times as fast", "target"], list(map(_cells, lines)))
    sys.stdout.flush()


def _cells(line: "Line") -> list[str]:
    def both(cost: "Cost | None") -> list[str]:
        return [
            f"{1000 * cost.seconds:,.0f}" if cost else "-",
            "-" if not cost or cost.memory is None else f"{cost.memory / 1e6:,.0f}",
        ]

    ratio = f"{line.dense.seconds / line.ours.seconds:.1f}" if line.dense else "-"
    return [line.work, *both(line.ours), *both(line.dense), ratio, line.target or "-"]


def _waits(
    folder: Path,
    chosen: tuple[str, ...],
    counts: tuple[int, ...],
    seed: int,
    repeats: int,
    cloud: int | None,
    dataset: Path | None,
) -> "dict[str, Callable[[], Iterable[Row]]]":
    from echoviewer.benchmark.material import Material
    from echoviewer.benchmark.parts import Parts, cloud_rows, compiled_rows, evaluation_rows
    from echoviewer.benchmark.running import Runner

    waits: dict[str, Callable[[], Iterable[Row]]] = {}
    if set(chosen) & set(_BY_SIZE):
        waits["compiling"] = partial(compiled_rows, Material(folder / "first", _SIZES[0], seed + 1))
    for count in counts:
        parts = Parts(Material(folder / str(count), count, seed), repeats)
        waits |= {f"{part}, {count:,} vertices": getattr(parts, part) for part in chosen if part in _BY_SIZE}
    if cloud:
        waits["cloud"] = partial(cloud_rows, Material(folder / "cloud", 2500, seed), cloud)
    if dataset:
        waits[str(dataset)] = partial(evaluation_rows, dataset, Runner(folder))
    return waits


def _time_the_waits(waits: "dict[str, Callable[[], Iterable[Row]]]", seed: int) -> bool:
    """Whether all could be timed. One that fails does not stop the rest."""
    from echoviewer.benchmark.rows import TITLES

    rows, is_whole = list["Row"](), True
    with progress_bars() as progress:
        for done, (name, wait) in enumerate(waits.items()):
            progress("Measuring", done, len(waits))
            try:
                rows.extend(wait())
            except InputError as error:
                print(f"error: {name}: {error}", file=sys.stderr)
                is_whole = False
    if rows:
        print(
            f"Shapes of --seed {seed}, on {os.cpu_count()} cores; the targets are for two. Memory is a command's peak."
        )
        print_table(TITLES, [row.cells for row in rows])
    return is_whole
