"""Soft maps, a slab at a time: no (m, n) array is ever whole, so memory grows with m + n."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

import torch
from torch import Tensor

from echomatch_core.model.products import inner, product

T = TypeVar("T")
_FLOOR = -40  # bits; products of smaller probabilities are denormal, which is very slow on a CPU
_SMALLEST_SLAB = 1 << 16
slab_entries = {"cpu": 1 << 22, "gpu": 1 << 27}  # a CPU's slab stays in its cache


@dataclass(frozen=True, eq=False)
class SoftMap:
    """From m vertices to n. Logits are in bits, since `exp2` is several times as fast as `exp`."""

    scaled: Tensor  # (m, c) unit features over the temperature; their products with the other's are the logits
    log_sum: Tensor  # (m,) what each row's logits exceed the logarithms of its probabilities by
    peak: Tensor  # (m,) its largest logit
    nearest: Tensor  # (m,) where that is

    @classmethod
    def of(cls, own: Tensor, other: Tensor, temperature: Tensor | float) -> "SoftMap":
        scaled = own / (temperature * math.log(2))
        return cls(scaled, *_RowTotals.apply(scaled, other))


def slabs(count: int, across: Tensor) -> list[slice]:
    """Even parts of so many vertices, each of which makes a slab with all the rows of `across`."""
    parts = -(-count * len(across) // slab_entries["cpu" if across.is_cpu else "gpu"])
    size = 16 * max(1, -(-count // (16 * max(1, parts))))
    return [slice(start, start + size) for start in range(0, max(1, count), size)]


def within_memory(work: Callable[[], T], device: torch.device) -> T:
    """What `work` gives; if the device runs out of memory, with smaller slabs from then on."""
    kind = "cpu" if device.type == "cpu" else "gpu"
    while True:
        try:
            return work()
        except torch.OutOfMemoryError:
            if slab_entries[kind] <= _SMALLEST_SLAB:
                raise
            slab_entries[kind] //= 4


def chances(logits: Tensor, log_sum: Tensor) -> Tensor:
    """The probabilities of a slab; `log_sum` is a column or a row."""
    return _Chances.apply(logits, log_sum)


class _Chances(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, logits: Tensor, log_sum: Tensor) -> Tensor:
        result = (logits - log_sum).clamp_(min=_FLOOR).exp2_()
        ctx.save_for_backward(result)
        ctx.shape = log_sum.shape
        return result

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor, Tensor]:
        gradient = (upstream * ctx.saved_tensors[0]).mul_(math.log(2))
        return gradient, -gradient.sum_to_size(ctx.shape)


class _RowTotals(torch.autograd.Function):
    """The backward pass computes the logits again, as fused attention does."""

    @staticmethod
    def forward(ctx: Any, scaled: Tensor, other: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        parts = []
        for rows in slabs(len(scaled), other):
            logits = product(scaled[rows], other)
            # NumPy's search is vectorised and torch's, on a CPU, is not.
            nearest = torch.from_numpy(logits.numpy().argmax(axis=1)) if logits.is_cpu else logits.argmax(dim=1)
            peak = logits.gather(1, nearest[:, None])
            total = logits.sub_(peak).clamp_(min=_FLOOR).exp2_().sum(dim=1)
            parts.append((peak[:, 0] + total.log2(), peak[:, 0], nearest))
        log_sum, peak, nearest = (torch.cat(part) for part in zip(*parts, strict=True))
        ctx.save_for_backward(scaled, other, log_sum)
        ctx.mark_non_differentiable(peak, nearest)
        return log_sum, peak, nearest

    @staticmethod
    def backward(ctx: Any, upstream: Tensor, *_: Tensor) -> tuple[Tensor, Tensor]:
        scaled, other, log_sum = ctx.saved_tensors
        d_scaled, d_other = torch.empty_like(scaled), torch.zeros_like(other)
        for rows in slabs(len(scaled), other):
            weights = product(scaled[rows], other).sub_(log_sum[rows, None]).clamp_(min=_FLOOR).exp2_()
            d_scaled[rows] = product(weights, other.T) * upstream[rows, None]
            d_other += inner(weights, scaled[rows] * upstream[rows, None])
        return d_scaled, d_other
