"""Stress curves of columns on a dataset, for the window and the command alike."""

from collections.abc import Iterator, Sequence
from itertools import chain

from echomatch_core.errors import InputError
from echomatch_core.evaluation.harms import Harm
from echomatch_core.evaluation.predictions import by_shape_pair, some_pairs
from echomatch_core.evaluation.rows import Row
from echomatch_core.evaluation.stress import Point, seed_groups
from echomatch_core.evaluation.stress_plan import HARMS, StressPlan
from echomatch_core.methods.settings import EchoSettings
from echomatch_core.progress import Progress, silent
from echomatch_core.shapes.cache import Cache
from echoviewer.compute.kept_scores import kept_rows
from echoviewer.compute.labels import labels
from echoviewer.compute.scoring import empty_report
from echoviewer.document.session import Column


def stress_points(
    folder: str,
    columns: Sequence[Column],
    plan: StressPlan,
    echo: EchoSettings,
    threshold: float,
    cache: Cache,
    progress: Progress,
    fresh: bool = False,
) -> Iterator[list[Point]]:
    """A level at a time. Scores are kept on disk, so a sweep that was stopped goes on where it was."""
    if not (columns := [column for column in columns if column.checkpoint]):
        raise InputError("A map made elsewhere cannot be made again on harmed shapes. Give a checkpoint or a method.")
    report, matchers = empty_report(folder, columns, echo, threshold, cache, progress)
    groups = seed_groups(matchers, dict(zip(labels(columns), (column.label for column in columns), strict=True)))
    pairs = by_shape_pair(some_pairs(report.dataset.samples, plan.pairs or len(report.dataset.samples)))
    titles = {title + report.title(names[0]).removeprefix(names[0]): names for title, names in groups.items()}
    levels = {
        (kind, level): [None if level == HARMS[kind].levels[0] else Harm(kind, level, n) for n in range(plan.draws)]
        for kind in plan.kinds
        for level in plan.levels_of(kind)
    }
    total = len(pairs) * len({harm for harms in levels.values() for harm in harms})
    known: dict[Harm | None, list[Row]] = {}

    def rows_of(method: str, harm: Harm | None) -> list[Row]:
        if harm not in known:
            rows: list[Row] = []
            for done, pair in enumerate(pairs, len(known) * len(pairs)):
                progress("Matching harmed pairs", done, total)
                rows += chain(*kept_rows(pair, matchers, echo, threshold, silent, fresh, harm))
            known[harm] = rows
        return [row for row in known[harm] if row.method == method]

    for (kind, level), harms in levels.items():
        yield [
            Point.of(kind, level, title, [rows_of(name, harm) for name in names for harm in harms])
            for title, names in titles.items()
        ]
    progress("Matching harmed pairs", total, total)
