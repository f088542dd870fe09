"""What the mesh parsers share: rows of text to numbers, and polygons to triangles."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from echomatch_core.arrays import Floats, Indices
from echomatch_core.errors import InputError


@dataclass(frozen=True, eq=False)
class Paint:
    """What a mesh file holds beside its geometry."""

    colours: Floats | None = None  # (m, 3) sRGB from 0 to 1
    texture: Floats | None = None  # (f, 3, 2) coordinates at each triangle's corners; NaN where it has none


def unit_colours(values: np.ndarray) -> Floats:
    """Files hold them from 0 to 1 or from 0 to 255."""
    return (values / (255 if values.max() > 1.001 or values.dtype.kind in "iu" else 1)).clip(0, 1)


def leading_numbers(path: Path, rows: Sequence[str], width: int, what: str) -> Floats:
    """(r, width) the numbers that each row starts with. `what` is a row's name in messages."""
    if not rows:
        return np.empty((0, width))
    try:
        return _parse(rows, width)
    except ValueError as error:
        index = next(index for index, row in enumerate(rows) if not _parses(row, width))
        raise InputError(
            f"{path}: {what} {index} (counting from 0) reads {rows[index][:60]!r}, where {width} numbers "
            "should be, parted by spaces and with no decimal commas. Is the file cut off or damaged?"
        ) from error


def _parse(rows: Sequence[str], width: int) -> Floats:
    return np.loadtxt(rows, usecols=range(width), ndmin=2, comments=None)


def _parses(row: str, width: int) -> bool:
    try:
        _parse([row], width)
    except ValueError:
        return False
    return True


def is_whole(values: Floats) -> np.ndarray:
    """True where a value is an integer that float64 holds exactly."""
    return (values == np.round(values)) & (np.abs(values) < 2**53)


def triangulate(path: Path, corners: np.ndarray, sizes: Indices) -> Indices:
    """(t, 3) a fan from the first corner of each polygon.

    Args:
        corners: (c,) the vertices of all polygons, one polygon after the other.
        sizes: (f,) how many corners each polygon has.
    """
    if (bad := np.flatnonzero(sizes < 3)).size:
        raise InputError(f"{path}: face {bad[0]} has only {sizes[bad[0]]} corners; a face needs 3 or more.")
    if not (whole := is_whole(corners)).all():
        raise InputError(f"{path}: a face names vertex {corners[~whole][0]}, which is not an index.")
    fans = sizes - 2
    first = np.repeat(np.cumsum(sizes) - sizes, fans)
    second = first + 1 + np.arange(len(first)) - np.repeat(np.cumsum(fans) - fans, fans)
    return corners[np.stack([first, second, second + 1], axis=1)].astype(np.int64)
