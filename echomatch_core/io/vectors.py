"""One number for each vertex, from a text, NumPy or MATLAB file."""

import io
import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from echomatch_core.arrays import Floats
from echomatch_core.errors import InputError, a_few
from echomatch_core.io.tables import MISSING, Table, as_number, row_order
from echomatch_core.storage import read_bytes, read_text

TEXT_SUFFIXES = (".txt", ".vts", ".map", ".csv", ".tsv")
VECTOR_SUFFIXES = (*TEXT_SUFFIXES, ".npy", ".npz", ".mat")
VERTEX_HEADINGS = ("vertex_from_0", "vertex_from_1", "vertex", "vertex_id", "vertexid", "vertex_index", "vertexindex")
ROW_HEADINGS = ("index", "idx", "id", "source")  # which may number the vertices too
_TRUTH_WORDS = {"true": 1.0, "false": 0.0}
_NOTE = re.compile(r'[,;\t][ "]*(?!true\b|false\b|nan\b|inf\b)[^\W\d][^;]*(;[^;\d]*)*$', re.IGNORECASE)
_NESTING = ("cell", "struct", "object", "function", "opaque")  # never read: they hold no vector, and SciPy recurses


def read_vector(path: Path, lengths: Collection[int] = (), names: Sequence[str] = ()) -> Floats:
    """(k,) the file's row or column of numbers, as float64.

    Of several arrays, the first of `names` is taken, or else the only vector with one of `lengths`.
    """
    suffix = path.suffix.lower()
    if suffix not in VECTOR_SUFFIXES:
        raise InputError(f"{path}: is not a kind of file that is read: use {', '.join(VECTOR_SUFFIXES)}.")
    if suffix in TEXT_SUFFIXES:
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
        listing = a_few([f"{name} {array.shape}" for name, array in arrays.items()]) or "no arrays"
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
    from scipy.io import loadmat, whosmat

    content = read_bytes(path)
    try:
        listed = whosmat(io.BytesIO(content))
        nested = {name: np.empty((1, 1), dtype=object) for name, _, kind in listed if kind in _NESTING}
        flat = [name for name, _, _ in listed if name not in nested]
        variables: dict[str, Any] = nested | loadmat(io.BytesIO(content), variable_names=flat)
    except Exception as error:  # SciPy lets errors of any class out of a damaged file
        raise InputError(
            f"{path}: is damaged, or is not a MATLAB file of version 7 or older. Save it again with save(..., '-v7')."
        ) from error
    return {name: np.asarray(value) for name, value in variables.items() if not name.startswith("__")}


def _read_table(path: Path) -> Floats:
    """(r, c) the numbers of a text file, without its comments, headings, notes and numbering column."""
    try:
        plain = np.array(read_text(path).splitlines(), dtype=np.float64)  # as benchmarks write it; many times as fast
    except ValueError:
        plain = np.empty(0)
    if plain.size:
        return plain
    table = Table.read(path).headed(lambda keys: len(keys) > 1 and bool({*keys} & {*VERTEX_HEADINGS, *ROW_HEADINGS}))
    numbering = table.find((*VERTEX_HEADINGS, *ROW_HEADINGS))
    if numbering is not None and (order := row_order(table.column(numbering))) is not None:
        rows = [table.rows[row] for row in order]
        table = replace(table, rows=[(line, cells[:numbering] + cells[numbering + 1 :]) for line, cells in rows])
    return _without_numbering(_numbers(table))


def _numbers(table: Table) -> Floats:
    rows: list[list[float]] = []
    for row, (_, cells) in enumerate(table.rows):
        words = _words(cells)
        if not words or MISSING.fullmatch("".join(cells)):
            if table.heading or MISSING.fullmatch("".join(cells)):
                raise table.fault(row, "a missing value. Write a number there: a map has -1 for no match")
            continue
        values = [value for word in words if (value := _number(word)) is not None]
        if not rows and not table.heading and _is_heading(words):
            continue
        if len(values) < len(words):
            raise table.fault(row, "where only numbers should be, with no comma between their thousands")
        if rows and len(values) != len(rows[0]):
            raise table.fault(
                row,
                f"{len(values)} numbers, where the lines before it have {len(rows[0])}. "
                "Write one number a line, with no comma in it",
            )
        rows.append(values)
    if not rows:
        raise InputError(f"{table.path}: holds no numbers. It should be UTF-8 text with one number a line.")
    return np.array(rows)


def _words(cells: list[str]) -> list[str]:
    """A row's numbers, also where blanks part them, without the columns of words that follow."""
    bare = ";".join(cells).partition("#")[0].partition("%")[0].strip(" ;").strip("[]")
    return [word for word in re.split("[; ]+", _NOTE.sub("", bare)) if word]


def _number(word: str) -> float | None:
    return _TRUTH_WORDS.get(word.lower(), as_number(word, whole=True))


def _is_heading(words: list[str]) -> bool:
    return _number(words[0]) is None and not words[0].lstrip("-")[:1].isdecimal()


def _without_numbering(table: Floats) -> Floats:
    """Drop a first column that only counts the rows, as data frames and spreadsheets add one."""
    if table.shape[1] == 2 and len(table) > 2 and table[0, 0] in (0, 1) and (np.diff(table[:, 0]) == 1).all():
        return table[:, 1]
    return table
