"""Work on both shapes of a pair at once."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

S = TypeVar("S")
T = TypeVar("T")


def side_by_side(work: Callable[[S], T], both: Sequence[S]) -> tuple[T, T]:
    """It gains where the work is in compiled loops, trees and large arrays, which release the interpreter."""
    with ThreadPoolExecutor(1) as pool:
        second = pool.submit(work, both[1])
        return work(both[0]), second.result()
