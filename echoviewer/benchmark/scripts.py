"""What is done to the real window to time it. A script runs between frames, and each `yield` lets one be drawn."""

import statistics
import time
from collections.abc import Callable, Generator
from functools import partial
from itertools import count
from typing import TYPE_CHECKING, Any

import psutil

from echomatch_core.errors import InputError

if TYPE_CHECKING:  # the start is being timed, so nothing slow is imported here
    from echoviewer.panels.window import Window

Steps = Generator[None, None, Any]
_PATIENCE = 900  # seconds
_LOOK = 2.0  # seconds for which a user looks at a pair, before going to the next
_IDLE = 4.0


class Script:
    def __init__(self, window: "Window", typed: float, repeats: int, times: dict[str, float]) -> None:
        self.window, self.bench, self.pair = window, window.bench, window.bench.pair
        self._typed, self._repeats, self.times = typed, repeats, times

    def until(self, condition: Callable[[], object]) -> Steps:
        deadline = time.monotonic() + _PATIENCE
        while not condition():
            if self.bench.error or time.monotonic() > deadline:
                raise InputError(self.bench.error or "The window did not get there.")
            yield

    def at_rest(self) -> Steps:
        yield from self.until(lambda: self.window.is_at_rest)

    def reached(self, name: str, condition: Callable[[], object]) -> Steps:
        yield from self.until(condition)
        self.times[name] = time.time() - self._typed

    def timed(self, act: Callable[[], object], shown: Callable[[], object] = lambda: True) -> Steps:
        """From the act to the end of the frame that shows it."""
        started = time.perf_counter()
        act()
        self.window.pacing.stir(1)
        yield
        yield from self.until(shown)
        return time.perf_counter() - started

    def repeated(self, name: str, act: Callable[[int], object], shown: Callable[[], object] = lambda: True) -> Steps:
        """The median. The first comes to a window at rest, and the others follow at once."""
        yield from self.at_rest()
        times = []
        for number in range(self._repeats):
            times.append((yield from self.timed(partial(act, number), shown)))
        self.times[name] = statistics.median(times)

    def start(self) -> Steps:
        pair = self.pair
        yield from self.reached("shapes", lambda: pair.solved)
        yield from self.reached("first match", lambda: pair.solved and pair.solved.results)
        yield from self.reached("match", lambda: pair.is_current)
        yield from self.at_rest()

    def use(self) -> Steps:
        from echoviewer.document.session import as_pose
        from echoviewer.views.poses import turn
        from echoviewer.views.surfaces import form

        yield from self.start()
        pair, views = self.pair, []
        for view in ("checker", "lines", "echo", "overlap", "features", "bent", "colour"):
            views.append((yield from self.timed(partial(self.bench.show, view))))
            yield from self.at_rest()
        self.times |= {"view": statistics.median(views), "slowest view": max(views)}

        def click(number: int) -> None:
            placed = self.window.canvas.placements[0, 0]
            used = form(placed.shape).used
            self.bench.pick(0, placed.vertex_at(*placed.pixels(used[[(97 * number + 5) % len(used)]])[0]) or 0)

        def drag(_: int) -> None:
            pair.display(poses=tuple(as_pose(turn(1, 0.05) @ pose) for pose in pair.session.display.poses or ()))
            self.window.canvas.dragged()

        yield from self.repeated("click", click)
        self.bench.unpick()
        yield from self.repeated("threshold", lambda number: pair.display(threshold=0.3 + 0.4 * number / self._repeats))
        yield from self.repeated("turn", drag)
        self.bench.show("echo")
        yield from self.repeated(
            "echo", lambda number: pair.tune(neighbours=5 + 7 * number % 120), lambda: pair.is_current
        )
        yield from self.idle()

    def idle(self) -> Steps:
        """Of the window and all its workers."""

        def spent() -> float:
            processes = (psutil.Process(), *psutil.Process().children(recursive=True))
            return sum(sum(process.cpu_times()[:2]) for process in processes)

        yield from self.at_rest()
        yield from self.waiting(1.5)
        before, started = spent(), time.monotonic()
        yield from self.waiting(_IDLE)
        self.times["idle"] = (spent() - before) / (time.monotonic() - started)

    def waiting(self, seconds: float) -> Steps:
        end = time.monotonic() + seconds
        yield from self.until(lambda: time.monotonic() > end)

    def dataset(self) -> Steps:
        """Each step comes once the pair has been looked at, and the work ahead is done."""
        bench, pair, steps = self.bench, self.pair, []
        yield from self.reached("scored", lambda: bench.failures.entries() and not bench.failures.worker.busy)
        yield from self.at_rest()
        for _ in range(min(self._repeats, len(bench.failures.entries()) - 1)):
            yield from self.waiting(_LOOK)
            yield from self.until(lambda: not pair.ahead.worker.busy)
            by = -1 if bench.is_open(bench.failures.entries()[-1]) else 1
            steps.append((yield from self.timed(partial(bench.step_entry, by), lambda: pair.is_current)))
        self.times["next"] = statistics.median(steps)
        tiles = partial(bench.sheet.tiles, bench.failures.sheet(bench.session))
        self.times["sheet"] = yield from self.timed(tiles, lambda: all(tiles()))

    def collection(self) -> Steps:
        from echoviewer.document.session import as_pose
        from echoviewer.views.poses import turn

        many, numbers = self.bench.many, count(1)
        yield from self.reached("shown", lambda: many.is_current)
        yield from self.repeated("frame", lambda _: None)
        yield from self.repeated("turn", lambda number: many.display(turn=as_pose(turn(1, 0.05 * (number + 1)))))
        yield from self.waiting(_LOOK)
        yield from self.repeated("click", lambda _: many.display(picked=(0, 37 * next(numbers) % 500)))
        yield from self.at_rest()
        self.times["page"] = yield from self.timed(lambda: many.step(1))
        yield from self.idle()
