"""From a session's columns to methods that match."""

from collections.abc import Sequence
from pathlib import Path

from echomatch_core.datasets.layouts import open_dataset
from echomatch_core.errors import InputError
from echomatch_core.evaluation.rows import REFERENCE
from echomatch_core.matching.checkpoints import distinct_names
from echomatch_core.matching.imported import MapFiles, MapFolder
from echomatch_core.matching.matcher import Matcher
from echomatch_core.methods.interface import Method
from echomatch_core.shapes.cache import Cache
from echoviewer.compute.loading import stamp
from echoviewer.document.files import column_file, is_built_in
from echoviewer.document.session import Column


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


def matcher_of(column: Column, cache: Cache, dataset: str | None = None) -> Matcher:
    """Columns that differ only in their refinement share all that comes before it."""
    if column.map is not None:
        return Matcher(_imported(Path(column.map), column, dataset), cache=cache)
    name = column.checkpoint if is_built_in(column.checkpoint or "") else column_file(column)
    key = ("matcher", name, stamp(None if isinstance(name, str) else name))
    return cache.get(key, lambda: Matcher(name, cache=cache)).refining(column.refine)


def _imported(path: Path, column: Column, dataset: str | None) -> Method:
    if not path.exists():
        raise InputError(f"{column.map}: does not exist.")
    if path.is_dir():
        samples = open_dataset(dataset).samples if dataset else ()
        return MapFolder(path, column.base, [(sample.name, sample.a, sample.b) for sample in samples])
    back, mask, mask_back = (Path(name) if name else None for name in (column.map_back, column.mask, column.mask_back))
    return MapFiles(path, back, mask, mask_back, column.base)
