"""Measuring a piece of work."""

import ctypes
import statistics
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

import psutil
import torch

from echomatch_core.benchmark.costs import Cost, Line, watched

Work = Callable[[], object]


@dataclass(frozen=True)
class Meter:
    device: torch.device
    repeats: int

    def line(self, title: str, ours: Work, dense: Work | None = None) -> Line:
        """Each runs once for its memory, which also warms it up. Then they take turns, and the medians count."""
        works = [ours] if dense is None else [ours, dense]
        memories = [self.once(work).memory for work in works]
        times = [[self._timed(work) for work in works] for _ in range(self.repeats)]
        costs = list(map(Cost, map(statistics.median, zip(*times, strict=True)), memories))
        return Line(title, costs[0], None if dense is None else costs[1])

    def once(self, work: Work) -> Cost:
        if self.device.type == "cuda":
            torch.cuda.reset_peak_memory_stats(self.device)
            before = torch.cuda.memory_allocated(self.device)
            return Cost(self._timed(work), torch.cuda.max_memory_allocated(self.device) - before)
        if sys.platform == "linux":
            with suppress(OSError, AttributeError):
                ctypes.CDLL(None).malloc_trim(0)  # or memory that was freed earlier would hide what this takes
        with watched(psutil.Process()) as sizes:
            seconds = self._timed(work)
        return Cost(seconds, max(sizes) - sizes[0])

    def _timed(self, work: Work) -> float:
        started = time.perf_counter()
        work()
        torch.zeros(1, device=self.device).item()  # waits for a GPU
        return time.perf_counter() - started
