"""The matrix product that all of the model's time goes into."""

import platform

import torch
from torch import Tensor, nn
from torch.nn import functional, grad

# torch sends float32 products to MKL, and convolutions to oneDNN, which is up to twice as fast on AMD's.
_AS_CONVOLUTION = platform.machine().lower() in ("x86_64", "amd64") and torch.backends.mkldnn.is_available()
_FEWEST_PRODUCTS, _FEWEST_ENTRIES = 1 << 21, 20_480  # below these, the call costs more than it saves
_DILATION = 2  # means nothing to a kernel of one pixel, but keeps a single thread from going back to MKL


def product(x: Tensor, rows: Tensor, bias: Tensor | None = None) -> Tensor:
    """`x @ rows.mT + bias`, with any leading axes."""
    if rows.ndim > 2:
        return x @ rows.mT if bias is None else x @ rows.mT + bias
    if x.ndim > 2 or not _suits_a_convolution(x, len(rows)):
        return functional.linear(x, rows, bias)
    kernels = rows.contiguous()[:, :, None, None]
    return functional.conv2d(_pixels(x), kernels, bias, dilation=_DILATION).permute(0, 2, 3, 1).flatten(0, 2)


def inner(x: Tensor, y: Tensor) -> Tensor:
    """`x.T @ y`, with no transposed copy of either."""
    if not _suits_a_convolution(x, y.shape[1]):
        return x.T @ y
    shape = x.shape[1], y.shape[1], 1, 1
    return grad.conv2d_weight(_pixels(y), shape, _pixels(x), dilation=_DILATION)[:, :, 0, 0]


def _suits_a_convolution(x: Tensor, outputs: int) -> bool:
    plain = x.dtype == torch.float32 and x.is_cpu and not torch.is_autocast_enabled("cpu")
    return _AS_CONVOLUTION and plain and x.numel() > _FEWEST_ENTRIES and x.numel() * outputs >= _FEWEST_PRODUCTS


def _pixels(x: Tensor) -> Tensor:
    return x.contiguous()[None, None].permute(0, 3, 1, 2)


class Linear(nn.Linear):
    def forward(self, x: Tensor) -> Tensor:
        return product(x, self.weight, self.bias)
