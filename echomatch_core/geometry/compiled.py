"""The decorator of the tight loops. They release the interpreter, so that threads can share them out."""

from collections.abc import Callable
from typing import ParamSpec, TypeVar, cast

import numba

P = ParamSpec("P")
T = TypeVar("T")
_FAST = {"contract", "reassoc", "nsz", "arcp", "afn", "nnan"}  # all but the assumption that nothing is infinite


def compiled(function: Callable[P, T]) -> Callable[P, T]:
    return cast(Callable[P, T], numba.njit(cache=True, nogil=True, fastmath=_FAST, error_model="numpy")(function))
