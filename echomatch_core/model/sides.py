"""Work on both shapes of a pair at once, with the model."""

from collections.abc import Callable, Sequence
from typing import TypeVar

import torch

from echomatch_core.threads import side_by_side

S = TypeVar("S")
T = TypeVar("T")


def both_sides(work: Callable[[S], T], both: Sequence[S], device: torch.device) -> tuple[T, T]:
    """Each takes half of torch's threads, and so keeps a core busy between torch's operators too.

    Training takes them in turn, so that its random numbers repeat.
    """
    threads = torch.get_num_threads()
    if device.type != "cpu" or threads < 2 or torch.is_grad_enabled():
        return work(both[0]), work(both[1])

    @torch.no_grad()
    def one_side(side: S) -> T:
        torch.set_num_threads(threads // 2)
        return work(side)

    try:
        return side_by_side(one_side, both)
    finally:
        torch.set_num_threads(threads)
