"""When the next frame is drawn: at once after input or an answer, and seldom while nothing happens."""

import time
from collections.abc import Iterator, Sequence
from typing import Protocol

_EAGER_FRAMES = 3  # after input: ImGui takes one event of a button in each, and lays out a new pane in two
_STIRRED_FOR = 0.9  # seconds, in which a tooltip comes up and the edges are smoothed
_STIRRED, _WORKING, _BLIND = 0.08, 0.2, 0.09  # seconds between frames
_IDLE_SHARE, _SHORTEST_IDLE, _LONGEST_IDLE = 0.01, 0.5, 4.0  # of a core; seconds
_GLANCE, _IDLE_GLANCE = 0.003, 0.25  # seconds between looks at the workers


class Input(Protocol):
    @property
    def are_seen(self) -> bool: ...

    def wait(self, seconds: float) -> bool: ...


class Source(Protocol):
    @property
    def busy(self) -> bool: ...

    @property
    def has_news(self) -> bool: ...


class Pacing:
    def __init__(self, events: Input) -> None:
        self._events = events
        self._eager, self._stirred_at = _EAGER_FRAMES, time.monotonic()
        self._woke_at = time.process_time()

    def stir(self, frames: int = _EAGER_FRAMES) -> None:
        """Something has changed or is moving, so that so many frames follow at once."""
        self._eager, self._stirred_at = max(self._eager, frames), time.monotonic()

    def pause(self, workers: Sequence[Source], is_watching: bool, chores: Iterator[None]) -> None:
        """Returns when a frame is due. Until then it takes steps of the `chores`, or sleeps.

        Args:
            is_watching: something else that may change, such as a run.
        """
        is_working = any(worker.busy for worker in workers)
        due = time.monotonic() + self._longest(is_working or is_watching)
        while not self._eager and (left := due - time.monotonic()) > 0:
            is_done = next(chores, True)
            if self._events.wait(min(left, _GLANCE if is_working else _IDLE_GLANCE) if is_done else 0):
                self.stir()
            elif any(worker.has_news for worker in workers):
                self.stir(1)
        self._eager, self._woke_at = max(0, self._eager - 1), time.process_time()

    def _longest(self, is_waiting: bool) -> float:
        if time.monotonic() - self._stirred_at < _STIRRED_FOR:
            return _STIRRED if self._events.are_seen else _GLANCE
        if not self._events.are_seen:
            return _BLIND
        cost = time.process_time() - self._woke_at
        return _WORKING if is_waiting else min(max(cost / _IDLE_SHARE, _SHORTEST_IDLE), _LONGEST_IDLE)
