"""Landmarks in rows of text: plain tables, 3D Slicer's FCSV and table CSV, and PTS files."""

import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

import numpy as np

from echomatch_core.arrays import Floats, Mask
from echomatch_core.errors import InputError
from echomatch_core.io.tables import Table, as_number, heading_key, row_order
from echomatch_core.io.vectors import ROW_HEADINGS, VERTEX_HEADINGS
from echomatch_core.storage import read_text

Kind = Literal["table", "slicer table", "fcsv", "mrk.json", "pp", "pts"]
FCSV_COLUMNS = ("id", "x", "y", "z", "ow", "ox", "oy", "oz", "vis", "sel", "lock", "label", "desc", "associatedNodeID")
PTS_UNPLACED = 9999
_NAME_HEADINGS = ("name", "label", "landmark", "landmark_name", "point", "id")
_AXES = {"xyz": "", "lps": "LPS", "ras": "RAS"}
_STATED_BASE = re.compile(r"^# ([01])-based", re.MULTILINE)
_STATED_SPACE = re.compile(r'^"?#\s*coordinate ?system\s*[=:]\s*(\w+)', re.MULTILINE | re.IGNORECASE)
_STATED_COLUMNS = re.compile(r'^"?#\s*columns\s*=(.*)', re.MULTILINE | re.IGNORECASE)
_PTS_FRAME = re.compile(r"(version|n_points):?\s*[\d.]+|[{}]", re.IGNORECASE)
_RULE = (
    "each line must have a vertex's number or x, y and z, and may have a name. "
    "In any other table, head those columns 'vertex', or 'x', 'y' and 'z'"
)


@dataclass(frozen=True, eq=False)
class LandmarkFile:
    """As it is written, before it meets a shape."""

    kind: Kind
    names: tuple[str, ...]  # blank where there is none
    numbers: Floats  # (k, 1) vertices or (k, 3) positions; NaN for one that is listed and not placed
    space: str = ""  # "LPS" or "RAS", if it says
    base: int | None = None  # of its vertices, if it says
    lines: tuple[int, ...] = ()  # of a table
    units: str = "mm"  # as 3D Slicer's JSON states them

    @property
    def placed(self) -> Mask:
        return ~np.isnan(self.numbers.sum(axis=1))


def read_landmark_table(path: Path) -> LandmarkFile:
    table, text = Table.read(path), read_text(path)
    stated, space = _STATED_COLUMNS.search(text), _STATED_SPACE.search(text)
    if stated or path.suffix.lower() == ".fcsv":
        heading = re.split("[,;\t]", stated[1].replace('"', "")) if stated else FCSV_COLUMNS
        found = replace(
            _by_heading(replace(table, heading=tuple(map(heading_key, heading))), True), kind="fcsv", space="RAS"
        )
    elif path.suffix.lower() == ".pts":
        found = _pts(table.in_words())
    else:
        table = table.in_words().headed(lambda keys: bool(_columns(keys)[0]))
        found = _by_heading(table, False) if table.heading else _by_place(table)
    if space:
        found = replace(found, space=space_named(path, space[1]))
    return replace(found, base=int(base[1])) if (base := _STATED_BASE.search(text)) else found


def space_named(path: Path, name: object) -> str:
    """Earlier releases of 3D Slicer number them."""
    if (space := {"0": "RAS", "1": "LPS"}.get(str(name), str(name).upper())) not in ("LPS", "RAS"):
        raise InputError(f"{path}: its coordinate system is {name}. Save it in LPS or RAS.")
    return space


def _columns(keys: list[str]) -> tuple[list[int], str]:
    """Those of the vertex or of the position, and the space that their headings name."""
    if vertex := [at for at, key in enumerate(keys) if key in VERTEX_HEADINGS]:
        return vertex[-1:], ""
    for axes, space in _AXES.items():
        if set(axes) <= set(keys):
            return [keys.index(axis) for axis in axes], space
    return [at for at, key in enumerate(keys) if key in ROW_HEADINGS[:2]][-1:], ""


def _by_heading(table: Table, may_be_blank: bool) -> LandmarkFile:
    columns, space = _columns(list(table.heading))
    if not columns or not table.rows:
        raise InputError(f"{table.path}: lists no landmarks: {_RULE}.")
    flag = table.find(("overlap", "defined"))
    placed = np.array([flag is None or cell.lower() not in ("0", "0.0", "false") for cell in table.column(flag or 0)])
    if may_be_blank:  # 3D Slicer's next column is 0 or 3 for a point that is undefined or was skipped
        placed &= (np.array([table.column(at) for at in columns]) != "").any(axis=0)
        placed &= ~np.isin(table.column(len(FCSV_COLUMNS)), ("0", "3"))
    elif wider := [row for row, (_, cells) in enumerate(table.rows) if any(cells[len(table.heading) :])]:
        raise table.fault(
            wider[0], "with more cells than the heading. Quote a name that has a comma, and use decimal points"
        )
    numbers = np.full((len(placed), len(columns)), np.nan)
    numbers[placed] = _numbers(
        replace(table, rows=[row for row, own in zip(table.rows, placed, strict=True) if own]), columns
    )
    name = table.find(_NAME_HEADINGS)
    if name is None:  # the first column of words
        name = next(
            (
                at
                for at in range(len(table.heading))
                if all(cell and as_number(cell) is None for cell in table.column(at))
            ),
            None,
        )
    names = [""] * len(placed) if name is None else [re.sub(r"^'(?=[-=+@])", "", word) for word in table.words(name)]
    base = {"vertex_from_0": 0, "vertex_from_1": 1}.get(table.heading[columns[0]])
    lines = tuple(line for line, _ in table.rows)
    return LandmarkFile("slicer table" if space else "table", tuple(names), numbers, space, base, lines)


def _numbers(table: Table, columns: list[int]) -> Floats:
    numbers = table.numbers(columns, f"but {_RULE}", whole=len(columns) == 1)
    if len(bad := np.flatnonzero(~np.isfinite(numbers).all(axis=1))):
        raise table.fault(bad[0], f"but {_RULE}")
    return numbers


def _by_place(table: Table) -> LandmarkFile:
    """With no heading to go by: the numbers that end each row or start it, and the rest as its name."""
    table = _without_titles(table)
    if not table.rows:
        raise InputError(f"{table.path}: lists no landmarks: {_RULE}.")
    rows = [(line, [cell for cell in cells if cell]) for line, cells in table.rows]
    if len(rows) == 1 and len(rows[0][1]) != 3 and all(map(str.isdecimal, rows[0][1])):
        rows = [(rows[0][0], [cell]) for cell in rows[0][1]]
    ending, starting = ([_numbers_first(cells[::step]) for _, cells in rows] for step in (-1, 1))
    counts, step = (ending, -1) if np.median(ending) >= np.median(starting) else (starting, 1)
    width = min(counts)
    if width in (2, 4) and {len(cells) for _, cells in rows} == {width}:  # one of them numbers the rows
        sides = [side for side, at in ((-1, 0), (1, -1)) if row_order([cells[at] for _, cells in rows]) is not None]
        width, step = (width - 1, sides[0]) if sides else (width, step)
    is_unclear = len(rows) == 1 and width == 3 == len(rows[0][1]) and all(map(str.isdecimal, rows[0][1]))
    if width not in (1, 3) or (width == 1 and np.median(counts) >= 3) or is_unclear:
        raise table.fault(int(np.argmin(counts)), f"but {_RULE}")
    parts = [(cells[:-width], cells[-width:]) if step < 0 else (cells[width:], cells[:width]) for _, cells in rows]
    table = replace(
        table, rows=[(line, [" ".join(name), *numbers]) for (line, _), (name, numbers) in zip(rows, parts, strict=True)]
    )
    numbers = _numbers(table, list(range(1, width + 1)))
    return LandmarkFile("table", tuple(table.words(0)), numbers, lines=tuple(line for line, _ in rows))


def _numbers_first(cells: list[str]) -> int:
    return next((at for at, cell in enumerate(cells) if as_number(cell) is None), len(cells))


def _without_titles(table: Table) -> Table:
    """A row of a name and blank cells is a landmark that lacks its numbers, unless a blank line sets it apart."""
    rows = table.rows
    while rows:
        cells, is_apart = rows[0][1], len(rows) > 1 and rows[1][0] > rows[0][0] + 1
        has_number = any(as_number(cell) is not None for cell in cells)
        if not (cells[:2] == ["", "0"] or (not has_number and (all(cells[1:]) or is_apart or not cells[0]))):
            break
        rows = rows[1:]
    return replace(table, rows=rows)


def _pts(table: Table) -> LandmarkFile:
    """That of the Landmark editor, with a version and a count; or the one in braces."""
    rows = [row for row in table.rows if not _PTS_FRAME.fullmatch(" ".join(row[1]))]
    count = int(rows.pop(0)[1][0]) if rows and "".join(rows[0][1]).isdecimal() and len(rows[0][1]) == 1 else len(rows)
    found = _by_place(replace(table, rows=rows))
    if found.numbers.shape != (count, 3):
        raise InputError(
            f"{table.path}: should hold {count} positions, and has {len(found.names)} lines. Is it cut off?"
        )
    unplaced = (np.abs(found.numbers) == PTS_UNPLACED).all(axis=1, keepdims=True)
    return replace(found, kind="pts", numbers=np.where(unplaced, np.nan, found.numbers))
