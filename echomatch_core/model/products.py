"""The matrix product that all of the model's time goes into."""

import platform

import torch
from torch import Tensor, nn
from torch.nn import functional

# torch sends float32 products to MKL, and convolutions to oneDNN, which is twice as fast on AMD's processors.
_AS_CONVOLUTION = platform.machine().lower() in ("x86_64", "amd64") and torch.backends.mkldnn.is_available()
_FEWEST_PRODUCTS, _FEWEST_ENTRIES = 1 << 21, 20_480  # below these, the call costs more than it saves


def product(x: Tensor, rows: Tensor, bias: Tensor | None = None) -> Tensor:
    """`x @ rows.mT + bias`, with any leading axes."""
    if rows.ndim > 2:
        return x @ rows.mT if bias is None else x @ rows.mT + bias
    plain = x.dtype == torch.float32 and x.is_cpu and not torch.is_autocast_enabled("cpu")
    large = x.ndim == 2 and x.numel() > _FEWEST_ENTRIES and x.numel() * len(rows) >= _FEWEST_PRODUCTS
    if not (_AS_CONVOLUTION and plain and large):
        return functional.linear(x, rows, bias)
    pixels, kernels = x.contiguous()[None, None].permute(0, 3, 1, 2), rows.contiguous()[:, :, None, None]
    # Dilation means nothing to a kernel of one pixel, but keeps a single thread from going back to MKL.
    return functional.conv2d(pixels, kernels, bias, dilation=2).permute(0, 2, 3, 1).flatten(0, 2)


def inner(x: Tensor, y: Tensor) -> Tensor:
    """`x.mT @ y`."""
    return product(x.mT, y.mT)


class Linear(nn.Linear):
    def forward(self, x: Tensor) -> Tensor:
        return product(x, self.weight, self.bias)
