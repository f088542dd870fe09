"""The benchmark of what a user waits for, with `default`. Whole commands run once, each in a process of its own."""

import os
import subprocess
import sys
import time
from collections.abc import Iterator
from itertools import cycle
from pathlib import Path
from typing import TYPE_CHECKING

import psutil

from echomatch_core.benchmark.clouds import scanned_cloud
from echomatch_core.benchmark.costs import Cost, Line, watched
from echomatch_core.datasets.demo import sized_pair
from echomatch_core.errors import InputError
from echomatch_core.io.writing import ply_bytes
from echomatch_core.shapes.files import save_off
from echomatch_core.shapes.remeshing import simplified, subdivided
from echomatch_core.shapes.shape import Shape
from echomatch_core.storage import write_bytes
from echoviewer.document.inputs import Inputs
from echoviewer.document.session import Session
from echoviewer.views.surfaces import painted_surface
from echoviewer.workbench.workbench import Workbench

if TYPE_CHECKING:
    from echomatch_core.benchmark.meter import Meter


def _saved(shapes: tuple[Shape, Shape], folder: Path) -> list[str]:
    for shape, name in zip(shapes, "ab", strict=True):
        save_off(shape, folder / f"{name}.off")
    return [str(folder / f"{name}.off") for name in "ab"]


def live_lines(folder: Path, meter: "Meter") -> Iterator[Line]:
    """From the user's act to the coloured meshes, without the trip to the worker and the frame itself."""
    pair = sized_pair(2500, 2500)
    a, b = _saved((pair.a, pair.b), folder)
    bench = Workbench(Session(inputs=Inputs(a=a, b=b)), inline=True)
    vertices, sizes = cycle(range(0, len(pair.a), 37)), cycle(range(127, 0, -3))

    def shown() -> None:
        bench.pair.poll()
        for cell in bench.pair.board.cells.values() if bench.pair.board else ():
            painted_surface(cell.shape, cell.painting)

    def slide() -> None:
        bench.pair.tune(neighbours=next(sizes))
        shown()

    def click() -> None:
        bench.pick(0, next(vertices))
        shown()

    shown()
    yield meter.line("A move of the l slider, up to 128", slide)
    yield meter.line("A click to its echo", click)


def window_lines(folder: Path) -> Iterator[Line]:
    """On a new pair of 2,500 vertices. There are none without a display."""
    if sys.platform == "linux" and not (os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")):
        return
    pair = sized_pair(2500, 2499)
    command = [sys.executable, "-m", "echoviewer.cli.timed_window", *_saved((pair.a, pair.b), folder)]
    environment = os.environ | {"ECHOVIEWER_CACHE": str(folder / "empty"), "XDG_CONFIG_HOME": str(folder)}
    started, times = (
        time.time(),
        subprocess.run(command, env=environment, capture_output=True, text=True).stdout.split(),
    )
    titles = ("window visible", "panels drawn", "first hypothesis on screen", "match on screen")
    for title, moment in zip(titles, times, strict=False):
        yield Line(f"Command typed to {title}", Cost(float(moment) - started))


def large_line(folder: Path, vertices: int) -> Line:
    def dense(shape: Shape) -> Shape:
        splits = 4 if vertices >= 256 * 600 else 1
        shape = simplified(shape, vertices // 4**splits + 1) if vertices // 4**splits < len(shape) else shape
        while len(shape) < 0.9 * vertices:
            shape = subdivided(shape)
        return shape

    pair = sized_pair(2500, 2500)
    shapes = dense(pair.a), dense(pair.b)
    title = f"Files of {len(shapes[0]):,} and {len(shapes[1]):,} vertices to a saved match"
    return _command_line(title, "match", *_saved(shapes, folder), "--out", str(folder / "match.npz"))


def cloud_lines(folder: Path, points: int) -> list[Line]:
    """At three sizes, to show how the time grows. A small one goes first, which compiles what is not yet."""
    pair = sized_pair(2500, 2500)
    command = ("match", str(folder / "cloud.ply"), _saved((pair.a, pair.b), folder)[1], "--out", str(folder / "c.npz"))

    def line(count: int) -> Line:
        write_bytes(folder / "cloud.ply", ply_bytes(scanned_cloud(pair.a, count)))
        return _command_line(f"A cloud of {count:,} points and a mesh to a saved match", *command)

    return [line(count) for count in (5000, points // 4, points // 2, points)][1:]


def evaluation_line(dataset: Path, checkpoint: str) -> Line:
    """The second of two runs, so that the operators are cached."""
    title = f"Evaluating {dataset.name} with {checkpoint}, operators cached"
    return [_command_line(title, "evaluate", str(dataset), "--checkpoint", checkpoint) for _ in range(2)][1]


def _command_line(title: str, *arguments: str) -> Line:
    started = time.perf_counter()
    command = [sys.executable, "-m", "echoviewer", *arguments]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
    with watched(psutil.Process(process.pid)) as sizes:
        said = process.communicate()[1]
    if process.returncode:
        raise InputError(f"{title}: {said.strip().rpartition(chr(10))[2]}")
    return Line(title, Cost(time.perf_counter() - started, max(sizes)))
