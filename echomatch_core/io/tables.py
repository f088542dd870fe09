"""Tables as CSV."""

import csv
import io
import math
import re
from collections.abc import Mapping, Sequence
from typing import Any


def delimiter_of(text: str) -> str:
    """Of the first line that is no comment: a tab, else a semicolon, else a comma, which may be part of a number."""
    first = next((line for line in text.splitlines() if line.strip(" \t,;") and not re.match(r"\s*#(\s|$)", line)), "")
    return next((mark for mark in "\t;," if mark in first), "\t")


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
