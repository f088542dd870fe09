"""From a session's columns to methods that match."""

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from echomatch_core.datasets.layouts import open_dataset
from echomatch_core.errors import InputError
from echomatch_core.evaluation.predictions import Method
from echomatch_core.evaluation.rows import REFERENCE
from echomatch_core.matching.checkpoints import distinct_names
from echomatch_core.matching.imported import MapFiles, MapFolder
from echoviewer.session.document import MOST_COLUMNS, Column
from echoviewer.session.files import column_file, is_built_in
from echoviewer.worker.loading import Stamp, stamp

if TYPE_CHECKING:
    from echomatch_core.matching.matcher import Matcher


def labels(columns: Sequence[Column]) -> list[str]:
    """No two alike."""
    names: list[str] = []
    for column, name in zip(columns, distinct_names([c.checkpoint or c.map or "" for c in columns]), strict=True):
        if column.step is not None and column.checkpoint:
            step = "latest" if column.step == "last" else f"step {column.step:,}"
            name = f"{Path(column.checkpoint).name}, {step}"
        name = column.label or name
        names.append(name if name not in (*names, REFERENCE) else f"{name} ({len(names) + 1})")
    return names


def matcher_of(column: Column) -> "Matcher":
    """Columns that differ only in their refinement share all that comes before it."""
    name = column.checkpoint if is_built_in(column.checkpoint or "") else column_file(column)
    return _refining(_matcher(name, stamp(None if isinstance(name, str) else name)), column.refine)


@lru_cache(maxsize=2 * MOST_COLUMNS + 4)
def _refining(matcher: "Matcher", refine: bool | None) -> "Matcher":
    return matcher.refining(refine)


@lru_cache(maxsize=MOST_COLUMNS + 4)
def _matcher(name: str | Path, _: Stamp) -> "Matcher":
    from echomatch_core.matching.matcher import Matcher  # only now: torch takes seconds to import

    return Matcher(name)


def method_of(column: Column, dataset: str | None) -> Method:
    if column.map is None:
        return matcher_of(column)
    if not Path(column.map).exists():
        raise InputError(f"{column.map}: does not exist.")
    if Path(column.map).is_dir():
        return MapFolder(Path(column.map), column.base, open_dataset(dataset) if dataset else None)
    back, mask, mask_back = (Path(path) if path else None for path in (column.map_back, column.mask, column.mask_back))
    return MapFiles(Path(column.map), back, mask, mask_back, column.base)
