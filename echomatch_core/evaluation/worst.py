"""A method's worst pairs of shapes, each once, however many directions it was scored in."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from echomatch_core.evaluation.metrics import summarise
from echomatch_core.evaluation.rows import Row

Ranking = Literal["iou", "error"]
WORST = 12


@dataclass(frozen=True)
class WorstPair:
    """The figures are times 100, over both directions."""

    a: str
    b: str
    iou: float
    error: float
    cause: str


def worst_pairs(rows: Iterable[Row], by: Ranking = "iou", count: int = WORST) -> list[WorstPair]:
    """The worst first; the other score breaks ties. A pair that could not be matched has no picture, and no place."""
    groups: dict[frozenset[str], list[Row]] = defaultdict(list)
    for row in rows:
        if row.score and not row.fault:
            groups[frozenset((row.a, row.b))].append(row)
    pairs = []
    for own in groups.values():
        figures = summarise([row.score for row in own if row.score])
        cause = next((row.failure for row in own if row.failure), "")
        pairs.append(WorstPair(own[0].a, own[0].b, figures["miou"], figures["geodesic_error"], cause))

    def rank(pair: WorstPair) -> list[float]:
        return np.nan_to_num([pair.iou, -pair.error], nan=np.inf).tolist()[:: 1 if by == "iou" else -1]

    return sorted(pairs, key=rank)[:count]
