"""Work on both shapes of a pair at once, and while something else is waited for."""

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


def meanwhile(main: Callable[[], T], work: Callable[[S], object], items: Sequence[S]) -> T:
    """What `main` gives, once a thread for each item has done work ahead. Its errors are left for who needs it."""
    with ThreadPoolExecutor(max(1, len(items))) as pool:
        for item in items:
            pool.submit(work, item)
        return main()
