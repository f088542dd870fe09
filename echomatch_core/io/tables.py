"""Tables as CSV."""

import csv
import io
import math
import re
from collections.abc import Mapping, Sequence
from typing import Any

_COMMENT = re.compile(r"\s*#(\s|$)|sep=.$")  # the second is Excel's
_QUOTED = re.compile(r'"[^"]*"')


def table_rows(text: str, wide: bool = False, comments: bool = True) -> list[tuple[int, list[str]]]:
    """Each row's line number and its cells, without blank rows and `# comments`. Spaces part no cells.

    The delimiter is the mark that most lines have: a tab before a semicolon, and that before a comma, which may be part
    of a number. A first line with none makes it a single column; unless the table is `wide`, and that line its title.
    """
    lines = [
        (number, line)
        for number, line in enumerate(io.StringIO(text, newline=None), 1)
        if line.strip(" \t,;\n") and not (comments and _COMMENT.match(line))
    ]
    bare = [_QUOTED.sub("", line) for _, line in lines]
    marks = [mark for mark in "\t;," if bare and (wide or mark in bare[0])]
    delimiter = max(marks, key=lambda mark: sum(mark in line for line in bare), default="\t")
    reader = csv.reader((line for _, line in lines), delimiter=delimiter, skipinitialspace=True)
    try:
        return [(lines[reader.line_num - 1][0], [cell.strip() for cell in row]) for row in reader]
    except csv.Error:  # a cell of over 128 kB: this is no table of ours, as the caller will say
        return [(number, [line.strip()]) for number, line in lines]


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
