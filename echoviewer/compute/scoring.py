"""Scoring columns on a dataset or a pair, for the window and the commands alike."""

from collections.abc import Iterator, Sequence

from echomatch_core.datasets.layouts import open_dataset
from echomatch_core.datasets.truth import Pair
from echomatch_core.errors import InputError
from echomatch_core.evaluation.predictions import by_shape_pair
from echomatch_core.evaluation.report import Report
from echomatch_core.evaluation.rows import Row
from echomatch_core.evaluation.sweep import Sweep, sweep
from echomatch_core.matching.matcher import Matcher
from echomatch_core.methods.own import Unloadable
from echomatch_core.methods.settings import EchoSettings
from echomatch_core.processes import ProcessGroup
from echomatch_core.progress import Progress, tracked
from echomatch_core.shapes.cache import Cache
from echoviewer.compute.kept_scores import kept_rows
from echoviewer.compute.labels import labels
from echoviewer.compute.loading import load_inputs
from echoviewer.compute.methods import matcher_of
from echoviewer.document.inputs import Inputs
from echoviewer.document.session import Column


def evaluation(
    folder: str,
    columns: Sequence[Column],
    echo: EchoSettings,
    threshold: float,
    cache: Cache,
    progress: Progress,
    processes: ProcessGroup,
    fresh: bool = False,
) -> tuple[Report, Iterator[list[Row]]]:
    """An empty report; and the rows of this process's share, computed a pair of shapes at a time."""
    report, matchers = empty_report(folder, columns, echo, threshold, cache, progress)
    groups = processes.share(by_shape_pair(report.dataset.samples))
    samples = [sample for group in groups for sample in group]
    return report, kept_rows(samples, matchers, echo, threshold, progress, fresh)


def empty_report(
    folder: str, columns: Sequence[Column], echo: EchoSettings, threshold: float, cache: Cache, progress: Progress
) -> tuple[Report, dict[str, Matcher]]:
    """And the methods that are to fill it, by their labels."""
    progress("Loading the checkpoints", 0, 0)
    dataset, named = open_dataset(folder), zip(labels(columns), columns, strict=True)
    matchers = {name: _to_score(column, cache, folder) for name, column in named if not column.is_for_one_pair}
    if not matchers:
        raise InputError("One pair's map cannot be scored on a dataset. Give a checkpoint, or a folder of maps.")
    provenances = {name: matcher.provenance for name, matcher in matchers.items()}
    return Report(dataset, provenances, echo.model_dump() | {"threshold": threshold}), matchers


def _to_score(column: Column, cache: Cache, folder: str) -> Matcher:
    """A file of the user's that cannot be run fails on each sample, and the other methods go on."""
    try:
        return matcher_of(column, cache, folder)
    except InputError as error:
        if not column.runs_code:
            raise
        return Matcher(Unloadable(str(column.checkpoint), str(error)))


def sweep_columns(
    over: Inputs | str,
    columns: Sequence[Column],
    echo: EchoSettings,
    threshold: float,
    cache: Cache,
    progress: Progress,
) -> dict[str, Sweep]:
    """One for each column that has an echo, over a pair or a dataset's folder."""
    found = {}
    for name, column in zip(labels(columns), columns, strict=True):
        if column.checkpoint and not column.runs_code and (matcher := matcher_of(column, cache)).method.tuning(echo):
            progress(f"Sweeping {name}", 0, 0)
            found[name] = sweep(matcher, _pairs(over, f"Sweeping {name}", cache, progress), echo, threshold)
    if not found:
        raise InputError("A sweep needs an EchoMatch checkpoint: other methods and their maps have no echo.")
    return found


def _pairs(over: Inputs | str, task: str, cache: Cache, progress: Progress) -> Iterator[Pair]:
    if isinstance(over, str):
        yield from (group[0].load() for group in tracked(by_shape_pair(open_dataset(over).samples), task, progress))
    elif (loaded := load_inputs(over, cache)).truth:
        yield Pair(*loaded.shapes, loaded.truth)
