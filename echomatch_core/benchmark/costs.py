"""What a piece of work costs. Needs no torch."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

import psutil


@dataclass(frozen=True)
class Cost:
    seconds: float
    memory: int | None = None  # the most bytes that it held at once, beyond what was held before


@dataclass(frozen=True)
class Line:
    work: str
    ours: Cost
    dense: Cost | None = None
    target: str = ""


@contextmanager
def watched(process: psutil.Process) -> Iterator[list[int]]:
    """Gives the process's resident sizes, which are sampled while the block runs."""
    sizes, ended = [process.memory_info().rss], threading.Event()

    def sample() -> None:
        with suppress(psutil.Error):
            while not ended.wait(0.003):
                sizes.append(process.memory_info().rss)

    thread = threading.Thread(target=sample, daemon=True)
    thread.start()
    try:
        yield sizes
    finally:
        ended.set()
        thread.join()
