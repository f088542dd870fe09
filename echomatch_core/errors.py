"""The errors that users are meant to see."""

import re

# torch raises RuntimeError or a subclass, and only its words tell: the CPU's allocator, CUDA, its libraries, and MPS.
_NO_MEMORY = re.compile(r"DefaultCPUAllocator|bad_alloc|out of memory|_ALLOC_FAILED|Invalid buffer size")
_OF_A_GPU = re.compile(r"CUDA|CUBLAS|CUDNN|CUSOLVER|MPS|Invalid buffer size")


class InputError(ValueError):
    """Something is wrong with what the user gave: the message names it, the cause and any remedy."""


class WriteError(InputError):
    """A file cannot be written. That is no fault of one pair, so work on many stops at it."""


def is_out_of_memory(error: BaseException) -> bool:
    """Whether Python, NumPy or torch has run out, on any device. It needs no torch."""
    if isinstance(error, MemoryError) or type(error).__name__ == "OutOfMemoryError":
        return True
    return isinstance(error, RuntimeError) and bool(_NO_MEMORY.search(str(error)))


def explained(error: BaseException) -> InputError | None:
    """The error as users should see it; None if it is a fault of the program."""
    if isinstance(error, InputError):
        return error
    if not is_out_of_memory(error):
        return None
    if _OF_A_GPU.search(str(error)):
        return InputError("The GPU's memory has run out. Use --device cpu, or close other programs that use the GPU.")
    return InputError("The memory has run out. Use smaller meshes or batches, or close other programs.")
