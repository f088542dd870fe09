"""Names for the array types that signatures use, and how long arrays are worked through."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating]
Indices = NDArray[np.integer]
Mask = NDArray[np.bool_]


def blocks(count: int, size: int = 1 << 14) -> list[slice]:
    """Of so many rows, at least one. What is made of a block stays in the processor's cache, and is soon freed."""
    return [slice(start, start + size) for start in range(0, max(count, 1), size)]
