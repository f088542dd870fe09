"""The processes that `torchrun` or `accelerate launch` has started; or this one alone."""

import atexit
import os
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import TYPE_CHECKING, Any, TypeVar

if TYPE_CHECKING:
    import torch

T = TypeVar("T")
_PATIENCE = timedelta(hours=24)  # the others wait while the first validates, or prepares its share


@dataclass(frozen=True)
class ProcessGroup:
    rank: int = 0
    size: int = 1

    @classmethod
    def joined(cls) -> "ProcessGroup":
        """By the launcher's environment. Only a group of several imports torch."""
        if int(os.environ.get("WORLD_SIZE", 1)) < 2 or "RANK" not in os.environ:
            return cls()
        import torch
        from torch import distributed

        if not distributed.is_initialized():
            if gpus := torch.cuda.device_count() if torch.cuda.is_available() else 0:
                torch.cuda.set_device(int(os.environ.get("LOCAL_RANK", 0)) % gpus)
            # NCCL refuses two processes on one GPU, and only at the first step. Gloo takes them.
            here = int(os.environ.get("LOCAL_WORLD_SIZE") or os.environ["WORLD_SIZE"])
            nccl = here <= gpus and distributed.is_nccl_available()
            distributed.init_process_group("cpu:gloo,cuda:nccl" if nccl else "gloo", timeout=_PATIENCE)
            atexit.register(lambda: distributed.is_initialized() and distributed.destroy_process_group())
        return cls(distributed.get_rank(), distributed.get_world_size())

    @property
    def leads(self) -> bool:
        return self.rank == 0

    def share(self, items: Sequence[T]) -> Sequence[T]:
        """This process's run of the items. The shares, in the order of the ranks, are the whole."""
        return items[len(items) * self.rank // self.size : len(items) * (self.rank + 1) // self.size]

    def gathered(self, value: T) -> list[T]:
        """Every process's value, by rank."""
        if self.size == 1:
            return [value]
        from torch import distributed

        values: list[Any] = [None] * self.size
        distributed.all_gather_object(values, value)
        return values

    def wait(self) -> None:
        """Until all have come here."""
        self.gathered(None)

    def mean(self, tensor: "torch.Tensor") -> "torch.Tensor":
        """Over the processes, all of which get the same bits."""
        if self.size == 1:
            return tensor
        from torch import distributed

        distributed.all_reduce(total := tensor.clone())
        return total / self.size
