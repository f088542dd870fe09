"""Files of labels, one for each vertex, and of landmarks."""

import csv
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.spatial import KDTree

from echomatch_core.arrays import Indices
from echomatch_core.datasets.vectors import VECTOR_SUFFIXES, read_vector
from echomatch_core.errors import InputError
from echomatch_core.shapes.records import is_whole
from echomatch_core.shapes.shape import Shape
from echomatch_core.storage import read_text

ANNOTATION_SUFFIXES = VECTOR_SUFFIXES
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?", re.IGNORECASE)
_STATED_BASE = re.compile(r"# ([01])-based")


@dataclass(frozen=True, eq=False)
class Landmarks:
    names: tuple[str, ...]
    vertices: Indices  # 0-based
    base: int  # of the file that they came from


def _rows(path: Path) -> list[list[str]]:
    """The cells of each line that is neither blank nor a comment."""
    if "\0" in (text := read_text(path)) or "\ufffd" in text:
        raise InputError(f"{path}: is not UTF-8 text. Save it as that.")
    lines = [line.strip() for line in text.splitlines() if line.strip(" \t,;") and not line.lstrip().startswith("#")]
    delimiter = next((mark for mark in "\t;," if any(mark in line for line in lines)), " ")
    rows = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    return [[cell.strip() for cell in row if cell.strip()] for row in rows]


def read_labels(path: Path, shape: Shape) -> np.ndarray:
    """(m,) whole numbers, other numbers, or words. Of several columns in a table of words, the last."""
    rows = _rows(path) if path.suffix.lower() in (".txt", ".csv") else []
    if any(row and not _NUMBER.fullmatch(row[-1]) and row[-1].lower() != "nan" for row in rows[1:]):
        labels = np.array([" ".join(row[bool(row[1:]) and row[0].isdigit() :]) for row in rows])
        is_heading = len(labels) == len(shape) + 1 and labels[0] not in labels[1:]
        labels = labels[int(is_heading) :]
    else:
        labels = read_vector(path, (len(shape),))
        labels = labels.astype(np.int64) if is_whole(labels).all() else labels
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


def read_landmarks(path: Path, shape: Shape, base: int | None) -> Landmarks:
    """Each line has a vertex's number or a position, and before that perhaps a name."""
    rows = _rows(path) if path.suffix.lower() in (".txt", ".csv") else [[f"{x:.17g}"] for x in read_vector(path)]
    rows = rows[1:] if rows and not any(map(_NUMBER.fullmatch, rows[0])) else rows
    counts = [next((i for i, cell in enumerate(row[::-1]) if not _NUMBER.fullmatch(cell)), len(row)) for row in rows]
    if not rows or not 0 < min(counts) <= max(counts) <= 4 or min(counts) < 3 <= max(counts):
        raise InputError(f"{path}: each line must have a vertex's number or x, y and z, after an optional name.")
    width = 3 if counts[0] >= 3 else 1
    names = tuple(" ".join(row[:-width]) or str(number) for number, row in enumerate(rows, 1))
    numbers = np.array([row[-width:] for row in rows], dtype=np.float64)
    if width == 3:
        return Landmarks(names, _at_positions(path, numbers, shape), base or 0)
    numbers, stated = numbers[:, 0], path.suffix.lower() == ".txt" and _STATED_BASE.match(read_text(path))
    base = int(stated[1]) if stated else base
    fitting = [
        b
        for b in (0, 1)
        if base in (None, b) and (is_whole(numbers) & (numbers >= b) & (numbers < len(shape) + b)).all()
    ]
    if not fitting:
        raise InputError(f"{path}: names a vertex that is not among the {len(shape):,} of {shape.name}.")
    if len(fitting) == 2:
        raise InputError(f"{path}: could count vertices from 0 or from 1. Give --base 0 or --base 1.")
    return Landmarks(names, numbers.astype(np.int64) - fitting[0], fitting[0])


def _at_positions(path: Path, positions: np.ndarray, shape: Shape) -> Indices:
    used = np.flatnonzero(shape.used)
    gaps, found = KDTree(shape.vertices[used]).query(np.nan_to_num(positions).clip(-1e100, 1e100))
    if gaps.max() > 0.05 * np.linalg.norm(np.ptp(shape.vertices[used], axis=0)):
        raise InputError(f"{path}: landmark {gaps.argmax() + 1} does not lie on {shape.name}. Is it the other shape's?")
    return used[found]
