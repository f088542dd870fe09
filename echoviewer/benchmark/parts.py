"""The benchmark's parts that time what a user waits for, with `default`. Each is of one size of shapes."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from typing import Any

from echomatch_core.benchmark.clouds import scanned_cloud
from echomatch_core.benchmark.costs import Cost
from echomatch_core.io.writing import ply_bytes
from echomatch_core.shapes.files import load_shape
from echomatch_core.storage import write_bytes
from echoviewer.benchmark import rows
from echoviewer.benchmark.material import Material
from echoviewer.benchmark.rows import Row, Target
from echoviewer.benchmark.running import Runner
from echoviewer.document.files import save_session
from echoviewer.document.inputs import Inputs
from echoviewer.document.session import Figure, FigurePair, Session, View

_CROWD, _FRAMES = 100, 9  # shapes of a large collection; of a video


@dataclass
class Parts:
    material: Material
    repeats: int
    runner: Runner = field(init=False)  # which the parts share that do not need an empty cache

    def __post_init__(self) -> None:
        self.runner = Runner(self.material.folder)

    def _command(
        self, work: str, *arguments: object, target: Target | None = None, runner: Runner | None = None
    ) -> Row:
        return Row(work, "command", self.material.vertices, (runner or self.runner).command(*arguments), target)

    def _window(self, times: dict[str, float], **named: tuple[str, Target | None]) -> Iterator[Row]:
        for name, (work, target) in named.items():
            yield Row(work, "window", self.material.vertices, Cost(times[name.replace("_", " ")]), target)

    def python(self) -> Iterator[Row]:
        """In this process, after its imports."""
        from echomatch_core import EchoSettings, Matcher, match_all
        from echoviewer.notebook import picture

        found: list[Any] = []

        def row(work: str, call: Callable[[], object]) -> Row:
            started = time.perf_counter()
            with self.runner.its_cache():
                found.append(call())
            return Row(work, "Python", self.material.vertices, Cost(time.perf_counter() - started))

        files, matcher = self.material.pair, Matcher()
        yield row("load_shape, of both", lambda: [load_shape(file) for file in files])
        a, b = found[0]
        yield row("Matcher.match, a new pair", lambda: matcher.match(a, b))
        yield row("The same, at another l", lambda: matcher.match(a, b, EchoSettings(neighbours=16)))
        if not self.material.is_large:  # the figures time that
            yield row("picture", lambda: picture(a, b, found[1]))
        if self.material.is_small:
            shapes = [load_shape(file) for file in self.material.collection[:3]]
            yield row(f"match_all, of {len(shapes)}", lambda: match_all(shapes, matcher=matcher))
            yield row("Collection.fused", lambda: found[-1].fused())

    def commands(self) -> Iterator[Row]:
        (a, b), runner = self.material.pair, Runner(self.material.folder)
        if self.material.is_small:
            yield Row("--help", "command", None, runner.command("--help"), rows.HELP)
        yield self._command("check", "check", a, target=rows.CHECK if self.material.is_small else None, runner=runner)
        self.runner, match = Runner(self.material.folder), ("match", a, b, "--out", "match.npz")
        yield self._command("match, a new pair", *match, target=rows.LARGE_MATCH if self.material.is_large else None)
        yield self._command("match, the same pair again", *match, target=rows.AGAIN)

    def window(self) -> Iterator[Row]:
        self.runner, is_large = Runner(self.material.folder), self.material.is_large
        yield from self._window(
            self.runner.window("use", self.repeats, *self.material.pair),
            window=("Typed to the window", None),
            shapes=("Typed to both shapes", None if is_large else rows.SHAPES_SHOWN),
            first_match=("Typed to the first match", None if is_large else rows.FIRST_MATCH),
            match=("Typed to the final match", None),
            click=("A click", rows.FRAME),
            view=("A change of view", rows.FRAME),
            slowest_view=("The slowest of seven views", rows.FRAME),
            turn=("A turn", rows.FRAME),
            threshold=("The threshold's slider", rows.FRAME),
            echo=("The l slider", rows.FRAME),
            idle=("Idle", rows.IDLE),
        )
        again = self.runner.window("start", 1, *self.material.pair)
        yield from self._window(again, match=("Typed to the match, the same pair again", rows.AGAIN))

    def dataset(self) -> Iterator[Row]:
        """Not of large shapes, whose geodesic errors alone would take minutes."""
        if self.material.is_large:
            return
        count = len(self.material.chain) - 1
        yield from self._window(
            self.runner.window("dataset", min(3, self.repeats), self.material.dataset),
            scored=(f"Typed to the scores of a dataset of {count}", None),
            next=("The next pair", rows.NEXT_PAIR),
            sheet=(f"The contact sheet of {count}", None),
        )

    def collection(self) -> Iterator[Row]:
        count, folder = len(self.material.collection), self.material.collection[0].parent
        yield self._command(f"match --all, of {count}", "match", folder, "--all", "--out", "collection")
        yield self._command("export, their fused surface", "export", "collection", "--out", "fused", "--force")

    def crowd(self) -> Iterator[Row]:
        if self.material.is_small:
            folder, method = self.material.crowd(_CROWD)
            self.runner.command("match", folder, "--all", "--method", method, "--out", "crowded")
            yield from self._window(
                self.runner.window("collection", self.repeats, "crowded"),
                shown=(f"Typed to a saved collection of {_CROWD}", None),
                frame=(f"A frame of those {_CROWD}", rows.FRAME),
                turn=("A turn of them", rows.FRAME),
                click=("A click on one", rows.FRAME),
                page=("Their next page", rows.FRAME),
                idle=("Idle with them", rows.IDLE),
            )

    def figures(self) -> Iterator[Row]:
        """The pair's match is kept, so this is the drawing."""
        a, b = self.material.pair
        self.runner.command("match", a, b, "--out", "match.npz")
        views: tuple[View, ...] = ("colour", "checker", "lines", "echo", "overlap", "bent")
        grid = Figure(layout="views", views=views, inches=6.875, dpi=300)
        yield self._figure("figure, 12 cells at 300 dpi", grid, "grid.png", rows.FIGURE)
        yield self._figure("figure, as a GLB", Figure(), "scene.glb")
        yield self._figure(f"figure, {_FRAMES} frames of video at 1080p", Figure(seconds=_FRAMES / 30), "talk.mp4")
        if not self.material.is_large:  # as for the dataset
            pairs = [Inputs(a=str(first), b=str(second)) for first, second in pairwise(self.material.chain)]
            sheet = Figure(layout="sheet", pairs=tuple(FigurePair(inputs=inputs) for inputs in pairs))
            yield self._figure(f"figure, a contact sheet of {len(pairs)}", sheet, "sheet.png")

    def _figure(self, work: str, figure: Figure, out: str, target: Target | None = None) -> Row:
        a, b = self.material.pair
        save_session(Session(inputs=Inputs(a=str(a), b=str(b)), figure=figure), file := self.material.folder / "s.yaml")
        return self._command(work, "figure", file, "--out", out, "--force", target=target)


def compiled_rows(material: Material) -> Iterator[Row]:
    """This goes first, so that no other row pays for compiling the loops, as a first run after installing does."""
    cost = Runner(material.folder).command(*material.pair, "--screenshot", "first.png")
    yield Row("--screenshot, which compiles what is not yet", "command", material.vertices, cost)


def cloud_rows(material: Material, points: int) -> Iterator[Row]:
    """At three sizes, to show how the time grows. A small one goes first, which compiles what is not yet."""
    (a, b), runner = material.pair, Runner(material.folder)
    for number, count in enumerate((5000, points // 4, points // 2, points)):
        write_bytes(material.folder / "cloud.ply", ply_bytes(scanned_cloud(load_shape(a), count)))
        cost = runner.command("match", "cloud.ply", b, "--out", "cloud.npz")
        yield from [Row("match, a cloud and a small mesh", "command", count, cost)] * bool(number)


def evaluation_rows(dataset: Path, runner: Runner) -> Iterator[Row]:
    """The second of two runs, so that the operators are cached."""
    for name in ("psmal-xyz", "default"):
        costs = [runner.command("evaluate", dataset.absolute(), "--checkpoint", name, "--fresh") for _ in range(2)]
        yield Row(f"evaluate {dataset.name} with {name}, operators cached", "command", None, costs[1])
