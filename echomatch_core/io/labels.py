"""Files of labels, one for each vertex. Where a table has two readings it is refused."""

from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np

from echomatch_core.arrays import Indices
from echomatch_core.errors import InputError
from echomatch_core.geometry.mesh import Mesh
from echomatch_core.io.records import is_whole
from echomatch_core.io.tables import MISSING, Table, as_number, row_order
from echomatch_core.io.vectors import ROW_HEADINGS, TEXT_SUFFIXES, VERTEX_HEADINGS, read_vector

_HEADINGS = ("label", "labels", "name", "class", "part", "segment", "region")


def read_labels(path: Path, shape: Mesh) -> np.ndarray:
    """(m,) whole numbers, other numbers, or words. Of a table: the column 'label', or else the last."""
    is_text = path.suffix.lower() in TEXT_SUFFIXES
    labels = _of_table(Table.read(path, count=len(shape)), len(shape)) if is_text else read_vector(path, (len(shape),))
    if len(labels) != len(shape):
        raise InputError(
            f"{path}: has {len(labels):,} labels, but {shape.name} has {len(shape):,} vertices. "
            "Are they the other shape's, or one for each face?"
        )
    return labels.astype(np.int64) if labels.dtype.kind == "f" and is_whole(labels).all() else labels


def outside_label(labels: np.ndarray) -> object:
    """What marks a vertex outside the overlap: something that is none of the labels."""
    if labels.dtype.kind == "U":
        return next(mark for count in range(1, 99) if (mark := "(" * count + "outside" + ")" * count) not in labels)
    return np.nan if labels.dtype.kind == "f" else min(-1, int(labels.min()) - 1)


def _of_table(table: Table, count: int) -> np.ndarray:
    if len(table.rows) < 2:  # one row of numbers
        return read_vector(table.path)
    table = _body(table, count)
    if not table.rows:
        raise InputError(f"{table.path}: has a heading, and no labels.")
    numbering, order = _numbering(table, count)
    if (at := table.find(_HEADINGS)) is None:
        others = [at for at in range(table.width) if at != numbering]
        at = next((at for at in reversed(others) if any(table.column(at))), others[0])
    if not any(table.column(at)):
        name = repr(table.heading[at]) if table.heading[at:] else at + 1
        raise InputError(f"{table.path}: its column {name} is empty, where the labels should be.")
    return _values(table, at)[order]


def _body(table: Table, count: int) -> Table:
    """Without what stands above the labels; and in two columns, if a blank parts a number from its label."""
    surplus, uses = len(table.rows) - count, Counter(" ".join(cells).lower() for _, cells in table.rows)

    def is_heading(keys: list[str]) -> bool:
        return bool({*keys} & {*_HEADINGS, *VERTEX_HEADINGS}) and uses[" ".join(keys)] < 2

    found = table.headed(is_heading, within=max(1, surplus))
    if not found.heading and surplus > 0:  # rows that come once, with no number, over rows with one
        above = [cells for _, cells in table.rows[:surplus]]
        is_title = all(uses[" ".join(cells).lower()] == 1 and not _starts_with_number(cells) for cells in above)
        if is_title and (surplus == 1 or _starts_with_number(table.rows[surplus][1])):
            found = replace(table, rows=table.rows[surplus:])
    split = found.in_words(most=1)
    is_numbered = split is not found and all(split.column(1)) and row_order(split.column(0)) is not None
    return replace(split, heading=()) if is_numbered else found


def _starts_with_number(cells: list[str]) -> bool:
    return as_number(cells[0].partition(" ")[0]) is not None


def _numbering(table: Table, count: int) -> tuple[int | None, Indices]:
    """The column that numbers the rows, if there is one, and the order of the rows."""
    headed = table.find(VERTEX_HEADINGS)
    tried = [headed] if headed is not None else [table.find(ROW_HEADINGS), 0]
    if table.width == 2 and not _starts_with_number(table.rows[0][1]):
        tried.append(1)
    for at in tried if table.width > 1 else ():
        if at is not None and at != table.find(_HEADINGS) and (order := row_order(table.column(at))) is not None:
            return at, order
    if headed is not None and table.width == 1:
        raise InputError(f"{table.path}: numbers the vertices, and has no column of labels.")
    if headed is not None and len(table.rows) == count:
        numbers = table.numbers([headed], "where a vertex's number should be", whole=True)[:, 0]
        uses = Counter(numbers.tolist())
        row = next((row for row, number in enumerate(numbers) if uses[number] > 1), int(np.abs(numbers).argmax()))
        raise table.fault(row, "but each vertex must be named once, counting from 0 or from 1")
    return None, np.arange(len(table.rows))


def _values(table: Table, at: int) -> np.ndarray:
    words = table.words(at)
    if "" in words:
        raise table.fault(words.index(""), "and its label is blank. Give every vertex one, such as 'none'")
    if all(as_number(word) is not None or MISSING.fullmatch(word) for word in set(words)):
        return table.numbers([at], "where a number should be, with no comma between its thousands", whole=True)[:, 0]
    if bad := [row for row, word in enumerate(words) if word.startswith("#") and MISSING.fullmatch(word)]:
        raise table.fault(bad[0], "which is a spreadsheet's error and no label")
    return np.array(words)
