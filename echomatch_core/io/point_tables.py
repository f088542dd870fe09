"""Clouds that are bare tables, as XYZ text and NumPy files are: x, y and z, and perhaps normals and colours."""

import io
from pathlib import Path

import numpy as np

from echomatch_core.arrays import Floats
from echomatch_core.errors import InputError
from echomatch_core.io.limits import HEADER_BYTES, check_counts
from echomatch_core.io.records import Geometry, Paint, cloud, unit_colours
from echomatch_core.io.tables import as_number, heading_key, table_rows
from echomatch_core.storage import read_text


def read_points(path: Path) -> Geometry:
    table = _table(path)
    start = _normals_start(table)
    return cloud(table[:, :3], None if start is None else table[:, start : start + 3])


def points_paint(path: Path) -> Paint:
    """The last three columns that are no normals; before an alpha that is the same throughout."""
    table = _table(path)
    start = _normals_start(table)
    others = np.delete(table, [0, 1, 2, *(() if start is None else range(start, start + 3))], axis=1)
    others = others[:, :3] if others.shape[1] == 4 and not np.ptp(others[:, 3]) else others[:, -3:]
    return Paint(unit_colours(others) if others.shape[1] == 3 and not (others < 0).any() else None)


def holds_points(path: Path) -> bool:
    """Of a NumPy file, which may as well be a map, a mask or features."""
    try:
        return _mapped(path).dtype.kind == "f"
    except InputError:
        return False


def _table(path: Path) -> Floats:
    if path.suffix.lower() != ".npy":
        return _text_table(path)
    array = _mapped(path)
    check_counts(path, array.size // array.shape[-1], 0)
    return np.array(array, dtype=np.float64).reshape(-1, array.shape[-1])


def _mapped(path: Path) -> np.ndarray:
    try:
        array = np.lib.format.open_memmap(path, "r")
    except Exception as error:  # a damaged header fails in tokenize, ast or NumPy itself
        raise InputError(
            f"{path}: is not a whole NumPy file of a plain array: it is damaged, or holds pickled objects, "
            "which are never loaded. Save a numeric array with numpy.save."
        ) from error
    array = array.T if array.ndim == 2 and len(array) == 3 and array.shape[1] > 10 else array
    if array.dtype.kind not in "iuf" or array.ndim not in (2, 3) or not 3 <= array.shape[-1] <= 10:
        raise InputError(f"{path}: holds a {array.shape} array of {array.dtype}, where a row for each point should be.")
    return array


def _normals_start(table: Floats) -> int | None:
    rows = table[:: len(table) // 1000 + 1]
    rows = rows[np.isfinite(rows).all(axis=1)]
    starts = range(3, table.shape[1] - 2) if len(rows) else ()
    return next((at for at in starts if np.median(np.abs((rows[:, at : at + 3] ** 2).sum(axis=1) - 1)) < 0.01), None)


def _text_table(path: Path) -> Floats:
    """The first lines tell the layout, and NumPy reads the rest."""
    text = read_text(path).replace("\r\n", "\n").replace("\r", "\n")
    check_counts(path, text.count("\n") - 100, 0, "holds over")
    rows = [(line, _cells(row)) for line, row in table_rows(text[:HEADER_BYTES], wide=True)[:100]]
    first = next((at for at, (_, row) in enumerate(rows) if len(row) > 2 and None not in map(as_number, row[:3])), None)
    if first is None:
        raise InputError(f"{path}: has no line of x, y and z. It starts with {text[:30]!r}.")
    line, cells = rows[first]
    body = text.split("\n", line - 1)[-1].replace("\N{MINUS SIGN}", "-").replace('"', "").replace(";", " ")
    body = body.replace(",", "." if any("," in cell for cell in cells) else " ")
    columns = [at for at, cell in enumerate(cells) if as_number(cell) is not None]
    keys = next((keys for _, row in rows[:first] if {*"xyz"} <= set(keys := list(map(heading_key, row)))), None)
    if keys and len(keys) == len(cells):
        columns = list(dict.fromkeys([*map(keys.index, "xyz"), *columns]))
    try:
        return np.loadtxt(
            io.BytesIO(body.encode()), usecols=columns, ndmin=2, comments=("#", "//") if "//" in body else "#"
        )
    except ValueError as error:
        raise InputError(f"{path}: {_bad_line(body, line, columns)} Is the file cut off or damaged?") from error


def _cells(row: list[str]) -> list[str]:
    """Blanks part them, if nothing else does; commas within are then decimal ones."""
    cells = [cell for cell in row if cell]
    has_blanks = any(" " in cell and as_number(cell.split()[0]) is not None for cell in cells)
    return ",".join(cells).split() if len(cells) == 1 or has_blanks else cells


def _bad_line(body: str, first: int, columns: list[int]) -> str:
    for number, line in enumerate(io.StringIO(body), first):
        if words := line.partition("#")[0].partition("//")[0].split():
            try:
                [float(words[at]) for at in columns]
            except (ValueError, IndexError):
                return f"line {number} reads {line.strip()[:60]!r}, where {len(columns)} numbers should be."
    return "holds something other than numbers."
