"""How long work tells its caller where it is."""

from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

Progress = Callable[[str, int, int], None]  # what is being done, parts finished, parts in all
T = TypeVar("T")


def silent(task: str, done: int, total: int) -> None:
    """The progress of a caller that does not ask for any."""


def tracked(items: Sequence[T], task: str, progress: Progress) -> Iterator[T]:
    for done, item in enumerate(items):
        progress(task, done, len(items))
        yield item
    progress(task, len(items), len(items))
