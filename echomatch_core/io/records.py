"""What the mesh parsers share: rows of text to numbers, and polygons to triangles."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from echomatch_core.arrays import Floats, Indices
from echomatch_core.errors import InputError


class Geometry(NamedTuple):
    vertices: Floats  # (m, 3) NaN in a row that has no position
    faces: Indices
    normals: Floats | None = None  # (m, 3)


def cloud(points: Floats, normals: Floats | None = None) -> Geometry:
    return Geometry(points, np.empty((0, 3), dtype=np.int64), normals)


@dataclass(frozen=True, eq=False)
class Paint:
    """What a mesh file holds beside its geometry."""

    colours: Floats | None = None  # (m, 3) sRGB from 0 to 1
    texture: Floats | None = None  # (f, 3, 2) coordinates at each triangle's corners; NaN where it has none


def unit_colours(values: np.ndarray) -> Floats:
    """Files hold them from 0 to 1, to 255 or to 65,535; and many put 8 bits where there is room for 16."""
    top = (values := np.nan_to_num(values)).max()
    return (values / (65535 if top > 256 else 255 if top > 1.001 or values.dtype.kind in "iu" else 1)).clip(0, 1)


def named_columns(columns: Mapping[str, np.ndarray], *choices: Sequence[str]) -> np.ndarray | None:
    """(r, c) those of the first choice of names that are all there."""
    names = next((names for names in choices if columns.keys() >= set(names)), None)
    return None if names is None else np.stack([columns[name] for name in names], axis=1)


@contextmanager
def decoding(path: Path, kind: str) -> Iterator[None]:
    """Around a library's reader, which lets errors of any class out of a damaged file."""
    try:
        yield
    except (InputError, MemoryError):
        raise
    except Exception as error:
        cause = " ".join(f"{type(error).__name__}: {error}".split())[:160]
        raise InputError(f"{path}: is a damaged {kind} file, or is cut off ({cause}). Export it again.") from error


def leading_numbers(path: Path, rows: Sequence[str], width: int, what: str, first: int = 0) -> Floats:
    """(r, width) the numbers that each row starts with. In messages a row is a `what`, counted from `first`."""
    if not rows:
        return np.empty((0, width))
    try:
        return _parse(rows, width)
    except ValueError as error:
        index = next(index for index, row in enumerate(rows) if not _parses(row, width))
        raise InputError(
            f"{path}: {what} {first + index} (counting from 0) reads {rows[index].strip()[:60]!r}, where {width} "
            "numbers should be, parted by spaces and with no decimal commas. Is the file cut off or damaged?"
        ) from error


def _parse(rows: Sequence[str], width: int) -> Floats:
    if not all(map(str.strip, rows)):  # NumPy would pass over it
        raise ValueError("a row is blank")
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
    if corners.dtype.kind == "f" and not (whole := is_whole(corners)).all():
        raise InputError(f"{path}: a face names vertex {corners[~whole][0]}, which is not an index.")
    if (sizes == 3).all():
        return corners.reshape(-1, 3).astype(np.int64, copy=False)
    fans = sizes - 2
    first = np.repeat(np.cumsum(sizes) - sizes, fans)
    second = first + 1 + np.arange(len(first)) - np.repeat(np.cumsum(fans) - fans, fans)
    return corners[np.stack([first, second, second + 1], axis=1)].astype(np.int64)
