"""How a process of ours treats its memory and its threads."""

import ctypes
import gc
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

_TRIM_THRESHOLD, _MMAP_THRESHOLD, _ARENA_MAX = -1, -3, -8  # glibc's numbers for these settings


def keep_freed_memory() -> None:
    """Up to 256 MB of it, since large, short-lived tensors cost page faults. Call this before torch is imported."""
    os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")
    if sys.platform == "linux":
        with suppress(OSError, AttributeError):
            ctypes.CDLL(None).mallopt(_MMAP_THRESHOLD, 32 << 20)
            ctypes.CDLL(None).mallopt(_TRIM_THRESHOLD, 256 << 20)
            ctypes.CDLL(None).mallopt(_ARENA_MAX, 1)  # what one thread has freed serves the others


def share_cores() -> None:
    """Threads that wait for work soon sleep, here and in child processes. Call this before NumPy is imported.

    The two sides of a pair compute at once, as do the window and its workers, and threads that spin would starve them.
    """
    os.environ.setdefault("GOMP_SPINCOUNT", "3000")
    os.environ.setdefault("KMP_BLOCKTIME", "1")
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "18")


@contextmanager
def collector_paused() -> Iterator[None]:
    """For large imports, whose many objects the collector would search again and again for garbage."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.freeze()  # with the next line, this makes them old at once, and no search is spent on that
            gc.unfreeze()
            gc.enable()
