"""From a session's columns to methods that match."""

from collections.abc import Hashable
from pathlib import Path

from echomatch_core.datasets.layouts import open_dataset
from echomatch_core.errors import InputError
from echomatch_core.io.folders import stamp
from echomatch_core.matching.checkpoints import own_method_digest
from echomatch_core.matching.imported import MapFiles, dataset_maps
from echomatch_core.matching.matcher import Matcher
from echomatch_core.methods.catalogue import ProgramName
from echomatch_core.methods.interface import Method
from echomatch_core.shapes.cache import Cache
from echoviewer.compute.kept import Named
from echoviewer.document.files import column_file, is_built_in, paths_of
from echoviewer.document.session import Column


def matcher_of(column: Column, cache: Cache, dataset: str | None = None) -> Matcher:
    """Columns that differ only in their refinement share all that comes before it. An edited file is loaded anew."""
    if column.checkpoint is None:
        return Matcher(_imported(column, dataset), refine=column.refine, cache=cache)
    method = Named(named(column).name)
    return cache.get(("matcher", method, _state(column)), lambda: method.loaded(cache)).refining(column.refine)


def named(column: Column) -> Named:
    """Of a column that has a checkpoint or a method."""
    assert column.checkpoint is not None
    is_file = not (column.runs_code or is_built_in(column.checkpoint) or ProgramName.of(column.checkpoint))
    return Named(column_file(column) if is_file else column.checkpoint, refine=column.refine)


def identity(column: Column, cache: Cache, dataset: str | None = None) -> Hashable:
    """Changes whenever the column's results would. It loads no checkpoint."""
    if column.checkpoint is None:
        return matcher_of(column, cache, dataset).method.identity, column.refine
    return named(column), _state(column)


def _state(column: Column) -> Hashable:
    if column.runs_code:
        return own_method_digest(named(column).name)
    return bool(paths_of(column)) and stamp(column_file(column))


def _imported(column: Column, dataset: str | None) -> Method:
    if not (path := Path(column.map or "")).exists():
        raise InputError(f"{column.map}: does not exist.")
    if not column.is_for_one_pair:
        samples = open_dataset(dataset).samples if dataset else ()
        return dataset_maps(path, column.base, [(sample.name, sample.a, sample.b) for sample in samples])
    back, mask, mask_back = (Path(name) if name else None for name in (column.map_back, column.mask, column.mask_back))
    return MapFiles(path, back, mask, mask_back, column.base)
