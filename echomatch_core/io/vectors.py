"""One number for each vertex, from a text, NumPy or MATLAB file."""

import io
import re
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from echomatch_core.arrays import Floats
from echomatch_core.errors import InputError
from echomatch_core.storage import read_bytes, read_text

_TEXT_SUFFIXES = (".txt", ".vts", ".map", ".csv")
VECTOR_SUFFIXES = (*_TEXT_SUFFIXES, ".npy", ".npz", ".mat")
_SEPARATORS = str.maketrans(',;"', "   ")
_TRUTH_WORDS = {"true": 1.0, "false": 0.0}
# What spreadsheets and data frames write for a missing value, which would pass for a comment or a heading.
_MISSING = re.compile(r'\s*"?(?:N/?A|n/a|NULL|None|#N/A|#[A-Z]+(?:/0)?[!?])"?\s*')
_NOTE = re.compile(r'[,;\t][ "]*(?!true\b|false\b|nan\b|inf\b)[^\W\d][^,;\t]*$', re.IGNORECASE)


def read_vector(path: Path, lengths: Collection[int] = (), names: Sequence[str] = ()) -> Floats:
    """(k,) the file's row or column of numbers, as float64.

    Of several arrays, the first of `names` is taken, or else the only vector with one of `lengths`.
    """
    suffix = path.suffix.lower()
    if suffix not in VECTOR_SUFFIXES:
        raise InputError(f"{path}: is not a kind of file that is read: use {', '.join(VECTOR_SUFFIXES)}.")
    if suffix in _TEXT_SUFFIXES:
        array = _read_table(path)
    else:
        array = _choose(path, _read_mat(path) if suffix == ".mat" else read_numpy(path), lengths, names)
    if not _is_vector(array):
        raise InputError(
            f"{path}: holds a {array.shape} array of {array.dtype}, where one row or one column of "
            "numbers should be, with an entry for each vertex."
        )
    return array.astype(np.float64).ravel()


def _is_vector(array: np.ndarray) -> bool:
    return array.dtype.kind in "biuf" and array.size == max(array.shape, default=1)


def _choose(path: Path, arrays: dict[str, np.ndarray], lengths: Collection[int], names: Sequence[str]) -> np.ndarray:
    if len(arrays) == 1:
        return next(iter(arrays.values()))
    fitting = [name for name in names if name in arrays][:1] or [
        name for name, array in arrays.items() if _is_vector(array) and array.size in lengths
    ]
    if len(fitting) != 1:
        listing = ", ".join(f"{name} {array.shape}" for name, array in arrays.items()) or "no arrays"
        raise InputError(
            f"{path}: holds {listing}; {len(fitting)} of them have an entry for each vertex. "
            "Save the one that is meant by itself" + (f", or name it {names[0]}." if names else ".")
        )
    return arrays[fitting[0]]


def read_numpy(path: Path) -> dict[str, np.ndarray]:
    content = read_bytes(path)
    try:
        loaded = np.load(io.BytesIO(content), allow_pickle=False)
        arrays = {path.stem: loaded} if isinstance(loaded, np.ndarray) else dict(loaded)
    except Exception as error:  # a damaged file fails in zipfile, zlib, tokenize or NumPy itself
        raise InputError(
            f"{path}: is not a whole NumPy file of plain arrays: it is damaged, or holds pickled objects, "
            "which are never loaded. Save a numeric array with numpy.save."
        ) from error
    return {name: np.asarray(array) for name, array in arrays.items()}


def _read_mat(path: Path) -> dict[str, np.ndarray]:
    from scipy.io import loadmat

    content = read_bytes(path)
    try:
        variables: dict[str, Any] = loadmat(io.BytesIO(content))
    except Exception as error:  # SciPy lets errors of any class out of a damaged file
        raise InputError(
            f"{path}: is damaged, or is not a MATLAB file of version 7 or older. Save it again with save(..., '-v7')."
        ) from error
    return {name: np.asarray(value) for name, value in variables.items() if not name.startswith("__")}


def _read_table(path: Path) -> Floats:
    """(r, c) the numbers of a text file, without its comments, headings, notes and numbering column."""
    lines = read_text(path).splitlines()
    try:
        plain = np.array(lines, dtype=np.float64)  # how benchmarks write it, and many times as fast
    except ValueError:
        plain = np.empty(0)
    if plain.size:
        return plain
    rows: list[list[float]] = []
    for number, line in enumerate(lines, 1):
        if _MISSING.fullmatch(line):
            raise InputError(
                f"{path}: line {number} reads {line.strip()!r}, a missing value. Write a number there: "
                "a map has -1 for no match."
            )
        cells = _cells(line)
        values = [value for cell in cells if (value := _number(cell)) is not None]
        if not cells or (not rows and _is_heading(cells)):
            continue
        if len(values) < len(cells):
            raise InputError(f"{path}: line {number} reads {line[:40]!r}, where only numbers should be.")
        if rows and len(values) != len(rows[0]):
            raise InputError(
                f"{path}: line {number} reads {line[:40]!r}: {len(values)} numbers, where the lines before "
                f"it have {len(rows[0])}. Write one number a line, with no comma in it."
            )
        rows.append(values)
    if not rows:
        raise InputError(f"{path}: holds no numbers. It should be UTF-8 text with one number a line.")
    return _without_numbering(np.array(rows))


def _cells(line: str) -> list[str]:
    """A line's cells, whether commas, semicolons or blanks part them, without a last column of words."""
    bare = line.partition("#")[0].partition("%")[0].strip().strip("[]").replace("\N{MINUS SIGN}", "-")
    return _NOTE.sub("", bare).translate(_SEPARATORS).split()


def _number(cell: str) -> float | None:
    try:
        return float(cell)
    except ValueError:
        return _TRUTH_WORDS.get(cell.lower())


def _is_heading(cells: list[str]) -> bool:
    return _number(cells[0]) is None and not cells[0].lstrip("-")[:1].isdecimal()


def _without_numbering(table: Floats) -> Floats:
    """Drop a first column that only counts the rows, as data frames and spreadsheets add one."""
    if table.shape[1] == 2 and len(table) > 2 and table[0, 0] in (0, 1) and (np.diff(table[:, 0]) == 1).all():
        return table[:, 1]
    return table
