"""ZoomOut (Melzi and others, 2019): a point map, projected onto ever more eigenfunctions."""

from collections.abc import Iterable

from echomatch_core.arrays import Indices
from echomatch_core.geometry.nearest import nearest_rows
from echomatch_core.geometry.operators import Operators


def zoom_out(nearest: Indices, own: Operators, other: Operators, sizes: Iterable[int]) -> Indices:
    """(m,) from `own`'s vertices to `other`'s, as `nearest` is."""
    for size in sizes:
        ours, theirs = own.basis[:, :size], other.basis[:, :size]
        nearest = nearest_rows(ours, theirs @ ((ours.T * own.mass) @ theirs[nearest]).T)
    return nearest
