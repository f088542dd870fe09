"""Large, short-lived tensors cost page faults each time that their memory goes back to the system."""

import ctypes
import os
import sys
from contextlib import suppress

_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3  # glibc's numbers for these settings


def keep_freed_memory() -> None:
    """Up to 256 MB of it. Call this before torch is imported."""
    os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")
    if sys.platform == "linux":
        with suppress(OSError, AttributeError):
            ctypes.CDLL(None).mallopt(_MMAP_THRESHOLD, 32 << 20)
            ctypes.CDLL(None).mallopt(_TRIM_THRESHOLD, 256 << 20)
