"""Two methods on the same samples, and how well confidence foretells a score."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from echomatch_core.arrays import Floats
from echomatch_core.evaluation.metrics import Score
from echomatch_core.evaluation.rows import Row

_RESAMPLES = 4000
_TIE = 0.1  # times 100


@dataclass(frozen=True)
class Difference:
    """The second method's figure minus the first's, times 100."""

    mean: float
    low: float  # of the 95% bootstrap interval
    high: float
    wins: int  # pairs of shapes on which the second is better
    losses: int
    pairs: int
    largest: tuple[tuple[str, float], ...]  # a sample of each pair and the pair's difference, largest first


def _sum_and_count(score: Score, metric: str) -> tuple[float, float]:
    if metric == "geodesic_error":
        return score.error_sum, score.measured
    known = [value for value in (score.iou_a, score.iou_b) if not np.isnan(value)]
    return sum(known), len(known)


def _resampled(table: Floats) -> Floats:
    """The sums over each of many draws, with repeats, of the table's pairs of shapes."""
    draws = np.random.default_rng(0).multinomial(len(table), np.full(len(table), 1 / len(table)), _RESAMPLES)
    return np.tensordot(draws, table, 1)


def interval(rows: Sequence[Row], metric: str) -> tuple[float, float]:
    """The 95% bootstrap interval of "miou" or "geodesic_error", times 100; NaN if there is no such figure."""
    totals: dict[frozenset[str], Floats] = defaultdict(lambda: np.zeros(2))
    for row in rows:
        if row.score:
            totals[frozenset((row.a, row.b))] += _sum_and_count(row.score, metric)
    if not (usable := [total for total in totals.values() if total[1]]):
        return np.nan, np.nan
    low, high = np.percentile(100 * np.divide(*_resampled(np.array(usable)).T), (2.5, 97.5))
    return float(low), float(high)


def paired_difference(first: Sequence[Row], second: Sequence[Row], metric: str) -> Difference | None:
    """In "miou" or "geodesic_error". Pairs of shapes are resampled: a pair's two directions are not independent."""
    others = {(row.a, row.b): row.score for row in second}
    totals: dict[frozenset[str], Floats] = defaultdict(lambda: np.zeros((2, 2)))
    names: dict[frozenset[str], str] = {}
    for row in first:
        if row.score and (other := others.get((row.a, row.b))):
            key = frozenset((row.a, row.b))
            totals[key] += [_sum_and_count(row.score, metric), _sum_and_count(other, metric)]
            names.setdefault(key, row.sample)
    usable = [key for key, total in totals.items() if total[:, 1].all()]
    if not usable:
        return None
    table = np.array([totals[key] for key in usable])  # (pairs, method, sum and count)

    def gap(sums: Floats) -> Floats:
        return 100 * (sums[..., 1, 0] / sums[..., 1, 1] - sums[..., 0, 0] / sums[..., 0, 1])

    low, high = np.percentile(gap(_resampled(table)), (2.5, 97.5))
    each = gap(table)
    gain = -each if metric == "geodesic_error" else each
    return Difference(
        mean=float(gap(table.sum(axis=0))),
        low=float(low),
        high=float(high),
        wins=int((gain > _TIE).sum()),
        losses=int((gain < -_TIE).sum()),
        pairs=len(table),
        largest=tuple((names[usable[i]], float(each[i])) for i in np.argsort(-np.abs(each), kind="stable")),
    )


def confidence_correlation(rows: Sequence[Row]) -> float:
    """Spearman's, between confidence and IoU; NaN if either does not vary."""
    from scipy.stats import spearmanr  # slow to import

    table = np.array([(row.confidence, row.score.iou) for row in rows if row.score]).reshape(-1, 2)
    table = table[np.isfinite(table).all(axis=1)]
    return float(spearmanr(table).statistic) if len(table) > 2 and np.ptp(table, axis=0).all() else np.nan
