"""Stress curves of columns on a dataset, for the window and the command alike."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from echomatch_core.errors import InputError
from echomatch_core.evaluation.harms import Harm
from echomatch_core.evaluation.predictions import by_shape_pair, some_pairs
from echomatch_core.evaluation.rows import Row
from echomatch_core.evaluation.stress import Point, seed_groups
from echomatch_core.evaluation.stress_plan import HARMS, StressPlan
from echomatch_core.methods.settings import EchoSettings
from echomatch_core.progress import Progress, silent, tracked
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
    known: dict[Harm | None, dict[str, list[Row]]] = {}

    def rows_under(harm: Harm | None, task: str) -> dict[str, list[Row]]:
        if harm not in known:
            known[harm] = defaultdict(list)
            for pair in tracked(pairs, task, progress):
                for rows in kept_rows(pair, matchers, echo, threshold, silent, fresh, harm):
                    for row in rows:
                        known[harm][row.method].append(row)
        return known[harm]

    for kind in plan.kinds:
        for level in plan.levels_of(kind):
            harms = [None if level == HARMS[kind].levels[0] else Harm(kind, level, draw) for draw in range(plan.draws)]
            draws = [rows_under(harm, f"{HARMS[kind].axis}: {level:g}") for harm in harms]
            yield [
                Point.of(
                    kind,
                    level,
                    title + report.title(names[0]).removeprefix(names[0]),
                    [rows[name] for name in names for rows in draws],
                )
                for title, names in groups.items()
            ]
