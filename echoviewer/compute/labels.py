"""What the columns are called."""

from collections.abc import Sequence
from pathlib import Path

from echomatch_core.evaluation.rows import REFERENCE
from echoviewer.document.session import Column, column_names


def labels(columns: Sequence[Column]) -> list[str]:
    """No two alike."""
    names: list[str] = []
    for column, name in zip(columns, column_names(columns), strict=True):
        if column.step is not None and column.checkpoint:
            step = "latest" if column.step == "last" else f"step {column.step:,}"
            name = f"{Path(column.checkpoint).name}, {step}"
        name = column.label or name
        names.append(name if name not in (*names, REFERENCE) else f"{name} ({len(names) + 1})")
    return names
