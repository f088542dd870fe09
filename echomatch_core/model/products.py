"""The matrix product that all of the model's time goes into."""

import platform
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

# torch sends float32 products to MKL, which runs at under half of oneDNN's speed on AMD's processors.
_ONEDNN = platform.machine().lower() in ("x86_64", "amd64") and hasattr(torch.ops.mkldnn, "_linear_pointwise")
_SMALLEST = 1 << 21  # multiplications; below this the call costs more than it saves


def product(x: Tensor, rows: Tensor, bias: Tensor | None = None) -> Tensor:
    """`x @ rows.mT + bias`, with any leading axes."""
    plain = x.dtype == torch.float32 and x.is_cpu and not torch.is_autocast_enabled("cpu")
    if _ONEDNN and plain and x.ndim == rows.ndim == 2 and x.numel() * len(rows) >= _SMALLEST:
        tracked = torch.is_grad_enabled() and (x.requires_grad or rows.requires_grad)
        return _Product.apply(x, rows, bias) if tracked else _Product.forward(x, rows, bias)
    return functional.linear(x, rows, bias) if rows.ndim == 2 else x @ rows.mT


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(x: Tensor, rows: Tensor, bias: Tensor | None) -> Tensor:
        dense = rows if rows.is_contiguous() or rows.T.is_contiguous() else rows.contiguous()
        return torch.ops.mkldnn._linear_pointwise(x, dense, bias, "none", [], "")

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Tensor, Tensor, Tensor | None], output: Tensor) -> None:
        ctx.save_for_backward(*inputs[:2])

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor | None, ...]:
        (x, rows), wanted = ctx.saved_tensors, ctx.needs_input_grad
        return (
            product(upstream, rows.T) if wanted[0] else None,
            inner(upstream, x) if wanted[1] else None,
            upstream.sum(dim=0) if wanted[2] else None,
        )


def inner(x: Tensor, y: Tensor) -> Tensor:
    """`x.mT @ y`. The left factor is copied, so that should be the narrower one."""
    return product(x.mT, y.mT) if x.shape[-1] <= y.shape[-1] else product(y.mT, x.mT).mT


class Linear(nn.Linear):
    def forward(self, x: Tensor) -> Tensor:
        return product(x, self.weight, self.bias)
