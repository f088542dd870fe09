"""The errors that users are meant to see."""

import errno
import re
from collections.abc import Callable, Sequence
from typing import Any

# torch raises RuntimeError or a subclass, and only its words tell: the CPU's allocator, CUDA, its libraries, and MPS.
_NO_MEMORY = re.compile(r"DefaultCPUAllocator|bad_alloc|out of memory|_ALLOC_FAILED|Invalid buffer size")
_OF_A_GPU = re.compile(r"CUDA|CUBLAS|CUDNN|CUSOLVER|MPS|Invalid buffer size")
_LISTED = 5


class InputError(ValueError):
    """Something is wrong with what the user gave: the message names it, the cause and any remedy."""


class WriteError(InputError):
    """A file cannot be written. That is no fault of one pair, so work on many stops at it."""


def a_few(items: Sequence[Any], separator: str = ", ", words: Callable[[Any], str] = str) -> str:
    """For a message: the first of them, and how many more there are."""
    more = [f"and {len(items) - _LISTED:,} more"] * (len(items) > _LISTED)
    return separator.join([*map(words, items[:_LISTED]), *more])


def is_out_of_memory(error: BaseException) -> bool:
    """Whether Python, NumPy or torch has run out, on any device. It needs no torch."""
    if isinstance(error, MemoryError) or type(error).__name__ == "OutOfMemoryError":
        return True
    return isinstance(error, RuntimeError) and bool(_NO_MEMORY.search(str(error)))


def explained(error: BaseException) -> InputError | None:
    """The error as users should see it; None if it is a fault of the program."""
    if isinstance(error, InputError):
        return error
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):  # a library's own write
        return WriteError(f"{error.filename or 'A file'}: cannot be written: {error.strerror}.")
    if not is_out_of_memory(error):
        return None
    if _OF_A_GPU.search(str(error)):
        return InputError("The GPU's memory has run out. Use --device cpu, or close other programs that use the GPU.")
    return InputError("The memory has run out. Use smaller meshes or batches, or close other programs.")
