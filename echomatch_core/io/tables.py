"""Delimited tables, as people and spreadsheets save them. Landmarks, labels, lists and maps are all read here."""

import csv
import io
import math
import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from echomatch_core.arrays import Floats
from echomatch_core.errors import InputError
from echomatch_core.storage import read_text

Row = tuple[int, list[str]]  # its line's number, and its cells
_COMMENT = re.compile(r'\s*"?#(\s|$)|```')  # or the fence of a table that was pasted from Markdown
_SEPARATOR = re.compile(r'\s*"?sep=(.)"?[,;\t]*$')  # Excel's first line
_QUOTED = re.compile(r'"[^"]*"')
_MOST_TITLES = 10  # lines above a table
_UNIT = r"[nμumcd]?m|(?:milli|centi|micro)?met(?:er|re)s?|microns?|in|inch(?:es)?|px|vox(?:el)?s?"
_UNIT_CELL = re.compile(rf"[-–—]?|\[.*\]|\(.*\)|units?:?|{_UNIT}", re.IGNORECASE)
_UNIT_OF_HEADING = re.compile(rf"\s*[\[(].*[\])]$|(?<=.)[ _/]+(?:in )?(?:{_UNIT})$")
_TOTAL = re.compile(r"(grand )?(totals?|sum):?", re.IGNORECASE)
_GROUPED = re.compile(
    r"[-+]?[1-9]\d{0,2}(?P<mark>[,.'\xa0\u202f])\d{3}((?P=mark)\d{3})*(?P<rest>(?!(?P=mark))[.,]\d+)?"
)
# What spreadsheets and data frames write for a missing value, which would pass for a word or a heading.
MISSING = re.compile(r"N/?A|n/a|NULL|None|#N/A|#[A-Z]+(?:/0)?[!?]")


@dataclass(frozen=True)
class Table:
    path: Path
    rows: list[Row]
    heading: tuple[str, ...] = ()  # the `heading_key` of each column, once it is known

    @classmethod
    def read(cls, path: Path, wide: bool = False, count: int | None = None) -> "Table":
        """Without a last row of totals, unless that makes up the `count` of rows that is expected."""
        if "\0" in (text := read_text(path)):
            raise InputError(f"{path}: is not UTF-8 text, and may be UTF-16. Save it as UTF-8.")
        rows = table_rows(text, wide, count=count)
        if len(rows) not in (1, count) and rows and _is_total(rows[-1][1]):
            rows.pop()
        return cls(path, rows)

    def headed(self, is_heading: Callable[[list[str]], bool], within: int = _MOST_TITLES) -> "Table":
        """From below the first row whose keys make a heading, and any row of units. As it is, if there is none."""
        for at, (_, cells) in enumerate(self.rows[:within]):
            if all(as_number(cell) is None for cell in cells) and is_heading(keys := list(map(heading_key, cells))):
                rows = self.rows[at + 1 :]
                has_units = len(keys) > 1 and bool(rows) and all(map(_UNIT_CELL.fullmatch, rows[0][1]))
                return replace(self, rows=rows[has_units:], heading=tuple(keys))
        return self

    def in_words(self, most: int = -1) -> "Table":
        """Parted at blanks, if most rows are a single cell."""
        if 2 * sum(len(list(filter(None, cells))) > 1 for _, cells in self.rows) >= len(self.rows):
            return self
        return replace(self, rows=[(line, " ".join(cells).split(maxsplit=most)) for line, cells in self.rows])

    @property
    def width(self) -> int:
        return max(len(self.heading), *(len(cells) for _, cells in self.rows))

    def column(self, at: int) -> list[str]:
        return [cells[at] if at < len(cells) else "" for _, cells in self.rows]

    def find(self, names: Iterable[str]) -> int | None:
        """The column of the first of these headings that it has."""
        return next((self.heading.index(name) for name in names if name in self.heading), None)

    def words(self, at: int) -> list[str]:
        """A column of names, each on one line and with its accents written in one way."""
        cells = self.column(at)
        if bad := [row for row, cell in enumerate(cells) if "\ufffd" in cell]:
            raise self.fault(bad[0], "which is not UTF-8 text. Save the file as that")
        return [" ".join(unicodedata.normalize("NFC", cell).split()) for cell in cells]

    def numbers(self, columns: Sequence[int], rule: str, whole: bool = False) -> Floats:
        """(r, c). The `rule` says in an error what should be there."""
        values = [[as_number(cell, whole) for cell in self.column(at)] for at in columns]
        if bad := [own.index(None) for own in values if None in own]:
            raise self.fault(min(bad), rule)
        return np.array(values, dtype=np.float64).T

    def fault(self, row: int, cause: str) -> InputError:
        line, cells = self.rows[row]
        return InputError(f"{self.path}: line {line} reads {', '.join(cells)[:60]!r}, {cause}.")


def table_rows(text: str, wide: bool = False, comments: bool = True, count: int | None = None) -> list[Row]:
    """Without blank rows and `# comments`. Spaces part no cells.

    The delimiter is the one that Excel's `sep=` names, or else the mark that most lines have: a tab before a semicolon,
    and that before a comma, which may be part of a number. Unless the table is `wide`, the first line must have it too;
    or all lines but a title must, where there is room for one beside the `count` of rows that is expected.
    """
    lines = [
        (number, line)
        for number, line in enumerate(io.StringIO(text, newline=None), 1)
        if line.strip(' \t,;"\n') and not (comments and _COMMENT.match(line))
    ]
    stated = _SEPARATOR.match(lines.pop(0)[1]) if lines and _SEPARATOR.match(lines[0][1]) else None
    bare = [_QUOTED.sub("", line) for _, line in lines]
    has = {mark: [mark in line for line in bare] for mark in "\t;,"}
    titles = min(_MOST_TITLES, (len(bare) - 1) // 2, len(bare) - (count or 0))

    def parts_cells(own: list[bool]) -> bool:
        return any(own) and (wide or own[0] or (own == sorted(own) and own.index(True) <= titles))

    marks = [mark for mark in has if parts_cells(has[mark])]
    delimiter = stated[1] if stated else max(marks, key=lambda mark: sum(has[mark]), default="\t")
    try:
        reader = csv.reader((line for _, line in lines), delimiter=delimiter, skipinitialspace=delimiter != " ")
        return [(lines[reader.line_num - 1][0], [cell.strip() for cell in row]) for row in reader]
    except (csv.Error, ValueError):  # a cell of over 128 kB: this is no table of ours, as the caller will say
        return [(number, [line.strip()]) for number, line in lines]


def _is_total(cells: list[str]) -> bool:
    first, *others = " ".join(cells).lower().replace("grand ", "").split() or [""]
    return bool(_TOTAL.fullmatch(first)) and all(as_number(word) is not None for word in others)


def heading_key(cell: str) -> str:
    """`Vertex ID` is `vertex_id`, and `X (mm)` is `x`."""
    plain = unicodedata.normalize("NFKC", cell).lower().strip(" /#")
    return re.sub(r"[\s-]+", "_", _UNIT_OF_HEADING.sub("", plain))


def as_number(cell: str, whole: bool = False) -> float | None:
    """With a decimal point or comma. Where it may be a `whole` number, `1,204` is none: it has two readings."""
    cell = cell.replace("\N{MINUS SIGN}", "-").replace("\N{EN DASH}", "-")
    if grouped := _GROUPED.fullmatch(cell):
        if grouped["rest"] or grouped["mark"] not in ",." or cell.count(grouped["mark"]) > 1:
            cell = cell.replace(grouped["mark"], "")
        elif whole and grouped["mark"] == ",":
            return None
    try:
        return None if "_" in cell else float(unicodedata.normalize("NFKC", cell).replace(",", "."))
    except ValueError:
        return None


def row_order(cells: list[str]) -> np.ndarray | None:
    """The rows by their numbers, if the cells are those from 0 or from 1 on."""
    numbers = np.array([as_number(cell, whole=True) for cell in cells], dtype=np.float64)
    is_count = len(cells) and numbers.min() in (0, 1) and (np.diff(np.sort(numbers)) == 1).all()
    return np.argsort(numbers) if is_count else None


def csv_text(rows: Sequence[Mapping[str, Any]], digits: int = 6) -> str:
    """NaN is an empty cell. Text that a spreadsheet would run as a formula gets a leading apostrophe."""

    def cell(value: Any) -> Any:
        if isinstance(value, float):
            return f"{value:.{digits}g}" if math.isfinite(value) else ""
        return f"'{value}" if isinstance(value, str) and value.startswith(tuple("=+-@\t\r")) else value

    text = io.StringIO()
    writer = csv.DictWriter(text, list(dict.fromkeys(key for row in rows for key in row)))
    writer.writeheader()
    writer.writerows({key: cell(value) for key, value in row.items()} for row in rows)
    return text.getvalue()
