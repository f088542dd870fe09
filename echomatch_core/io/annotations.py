"""Files of labels, one for each vertex, and of landmarks. Where a table has two readings it is refused."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.spatial import KDTree

from echomatch_core.arrays import Floats, Indices
from echomatch_core.errors import InputError
from echomatch_core.geometry.mesh import Mesh
from echomatch_core.io.records import is_whole
from echomatch_core.io.tables import table_rows
from echomatch_core.io.vectors import VECTOR_SUFFIXES, read_numpy, read_vector
from echomatch_core.storage import read_text

ANNOTATION_SUFFIXES = VECTOR_SUFFIXES
_TEXT = (".txt", ".csv")
_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|\.\d+)(e[-+]?\d+)?", re.IGNORECASE)
_NO_WORD = re.compile(rf"{_NUMBER.pattern}|nan|n/?a|#n/a|", re.IGNORECASE)
_STATED_BASE = re.compile(r"# ([01])-based|.*\bvertex_from_([01])\b")
_VERTEX_HEADING = re.compile(r"vertex([ _]?(id|index|from_[01]))?|index|idx")
_NAME_HEADINGS = ("name", "label", "landmark", "id")
Table = list[list[str]]


@dataclass(frozen=True, eq=False)
class Landmarks:
    names: tuple[str, ...]
    vertices: Indices  # 0-based
    base: int  # of the file that they came from


def _table(path: Path) -> Table:
    """Rows of one width, without comments, blank lines or blank columns. Spaces part no cells."""
    if "\0" in (text := read_text(path)) or "\ufffd" in text:
        raise InputError(f"{path}: is not UTF-8 text. Save it as that.")
    rows = [row for _, row in table_rows(text)]
    width = max(map(len, rows), default=0)
    columns = zip(*(row + [""] * (width - len(row)) for row in rows), strict=True)
    return [list(row) for row in zip(*filter(any, columns), strict=True)]


def _order(cells: list[str]) -> Indices | None:
    """The rows by their numbers, if the cells are those from 0 or from 1 on."""
    if not all(cell.isdecimal() and len(cell) < 10 for cell in cells):
        return None
    numbers = np.array(cells, dtype=np.int64)
    return np.argsort(numbers) if numbers.min() < 2 and (np.diff(np.sort(numbers)) == 1).all() else None


def read_labels(path: Path, shape: Mesh) -> np.ndarray:
    """(m,) whole numbers, other numbers, or words. Of a table: the column 'label', or else the last."""
    rows = _table(path) if path.suffix.lower() in _TEXT else []
    heading = [cell.lower() for cell in rows[0]] if rows else []
    if "label" in heading:
        numbering = [at for at, cell in enumerate(heading) if _VERTEX_HEADING.fullmatch(cell)][-1:] or [0]
        rows = [[row[at] for at in dict.fromkeys((*numbering, heading.index("label")))] for row in rows]
        if not any(row[-1] for row in rows[1:]):
            raise InputError(f"{path}: its column 'label' is empty.")
    if all(_NO_WORD.fullmatch(row[-1]) for row in rows[1:]):
        labels = read_vector(path, (len(shape),))
        labels = labels.astype(np.int64) if is_whole(labels).all() else labels
    else:
        rows = rows[1:] if len(rows) == len(shape) + 1 and rows[0] not in rows[1:] else rows
        split = [row[0].split(maxsplit=1) for row in rows] if len(rows[0]) == 1 else rows
        order = _order([row[0] for row in split]) if min(map(len, split)) > 1 else None
        labels = np.array([row[-1] for row in rows]) if order is None else np.array([row[-1] for row in split])[order]
        if (blank := np.flatnonzero(labels == "")).size:
            raise InputError(
                f"{path}: label {blank[0]} (counting from 0) is blank. Give every vertex one, such as 'none'."
            )
    if len(labels) != len(shape):
        raise InputError(
            f"{path}: has {len(labels):,} labels, but {shape.name} has {len(shape):,} vertices. "
            "Are they the other shape's, or one for each face?"
        )
    return labels


def outside_label(labels: np.ndarray) -> object:
    """What marks a vertex outside the overlap: something that is none of the labels."""
    if labels.dtype.kind == "U":
        return next(mark for count in range(1, 99) if (mark := "(" * count + "outside" + ")" * count) not in labels)
    return np.nan if labels.dtype.kind == "f" else min(-1, int(labels.min()) - 1)


def read_landmarks(path: Path, shape: Mesh, base: int | None) -> Landmarks:
    """Each is a vertex's number or a position, and perhaps a name."""
    names: list[str] = []
    if path.suffix.lower() in _TEXT:
        names, numbers = _named_numbers(path)
        base = int(stated[1] or stated[2]) if (stated := _STATED_BASE.match(read_text(path))) else base
    elif (
        path.suffix.lower() == ".npy"
        and (array := read_numpy(path)[path.stem]).shape[1:] == (3,)
        and array.dtype.kind == "f"
    ):
        numbers = array
    else:
        numbers = read_vector(path)[:, None]
    named = tuple(name or str(count) for count, name in enumerate(names or [""] * len(numbers), 1))
    if numbers.shape[1] == 3:
        return Landmarks(named, _at_positions(path, numbers, shape), base or 0)
    fitting = [
        first
        for first in (0, 1)
        if base in (None, first) and (is_whole(numbers) & (numbers >= first) & (numbers < len(shape) + first)).all()
    ]
    if not fitting:
        raise InputError(f"{path}: names a vertex that is not among the {len(shape):,} of {shape.name}.")
    if len(fitting) == 2:
        raise InputError(f"{path}: could count vertices from 0 or from 1. Give --base 0 or --base 1.")
    return Landmarks(named, numbers[:, 0].astype(np.int64) - fitting[0], fitting[0])


def _named_numbers(path: Path) -> tuple[list[str], Floats]:
    """The names, and (k, 1) vertices or (k, 3) positions."""
    unclear = InputError(
        f"{path}: each line must have a vertex's number or x, y and z, after an optional name. "
        "In any other table, head those columns 'vertex', or 'x', 'y' and 'z'."
    )
    rows = _table(path)
    if rows and len(rows[0]) == 1:
        rows = [row[0].split() for row in rows]
    if not rows:
        raise unclear
    heading = [cell.lower() for cell in rows[0]]
    vertex = [at for at, cell in enumerate(heading) if _VERTEX_HEADING.fullmatch(cell)]
    columns = vertex[-1:] or [heading.index(axis) for axis in "xyz" if {"x", "y", "z"} <= set(heading)]
    if columns and not any(map(_NUMBER.fullmatch, heading)) and {len(row) for row in rows} == {len(heading)}:
        name = next((heading.index(word) for word in _NAME_HEADINGS if word in heading), None)
        rows = [row for row in rows[1:] if "overlap" not in heading or row[heading.index("overlap")] != "0"]
        names, cells = (
            ["" if name is None else row[name] for row in rows],
            [[row[at] for at in columns] for row in rows],
        )
    else:
        is_heading = not heading[0] or (all(heading) and not any(map(_NUMBER.fullmatch, heading)))
        names, cells = _by_place(rows[is_heading:])
    if not cells or not all(_NUMBER.fullmatch(cell) for row in cells for cell in row):
        raise unclear
    return names, np.array([[cell.replace(",", ".") for cell in row] for row in cells], dtype=np.float64)


def _by_place(rows: Table) -> tuple[list[str], Table]:
    """With no heading to go by: the numbers that end each row, and what comes before them. None if that is unclear."""
    if len(rows) == 1 and len(rows[0]) > 1 and all(map(str.isdecimal, rows[0])):
        rows = [] if len(rows[0]) == 3 else [[cell] for cell in rows[0]]  # three could be a position too
    counts = [next((i for i, cell in enumerate(row[::-1]) if not _NUMBER.fullmatch(cell)), len(row)) for row in rows]
    width = min(counts, default=0)
    if width in (2, 4) and {len(row) for row in rows} == {width} and _order([row[0] for row in rows]) is not None:
        width -= 1
    if width not in (1, 3):
        return [], []
    return [" ".join(row[:-width]) for row in rows], [row[-width:] for row in rows]


def _at_positions(path: Path, positions: Floats, shape: Mesh) -> Indices:
    used = np.flatnonzero(shape.used)
    gaps, found = KDTree(shape.vertices[used]).query(np.nan_to_num(positions, nan=1e30).clip(-1e30, 1e30))
    if not len(gaps) or gaps.max() > 0.05 * np.linalg.norm(np.ptp(shape.vertices[used], axis=0)):
        raise InputError(f"{path}: a landmark does not lie on {shape.name}. Is it the other shape's?")
    return used[found]
