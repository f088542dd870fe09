"""Stress curves: scores against a harm. Runs that differ only in their seed make one curve."""

import json
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from echomatch_core.evaluation.comparison import interval
from echomatch_core.evaluation.metrics import mean_of_known, summarise
from echomatch_core.evaluation.rows import Row
from echomatch_core.matching.matcher import Matcher

PLOTTED = {"miou": "mIoU × 100", "geodesic_error": "Geodesic error × 100"}


@dataclass(frozen=True)
class Estimate:
    """Times 100."""

    mean: float  # over the repeats
    low: float  # of its 95% bootstrap interval, over the pairs of shapes
    high: float
    spread: float  # the standard deviation among the repeats; NaN if there is one


@dataclass(frozen=True)
class Point:
    """One method at one level of one harm. A repeat is one run on one draw."""

    harm: str
    level: float
    method: str
    estimates: dict[str, Estimate]  # of each of PLOTTED
    others: dict[str, float]  # the other headline figures, and the true overlap: means over the repeats
    repeats: int
    samples: int
    faults: tuple[str, ...]  # one for each sample of a repeat that failed

    @classmethod
    def of(cls, harm: str, level: float, method: str, repeats: Sequence[Sequence[Row]]) -> "Point":
        pooled = [row for rows in repeats for row in rows]
        figures = [summarise(scores) for rows in repeats if (scores := [row.score for row in rows if row.score])]
        means = {key: mean_of_known([own[key] for own in figures]) for key in (figures[0] if figures else PLOTTED)}

        def estimate(metric: str) -> Estimate:
            spread = np.std([own[metric] for own in figures], ddof=1) if len(figures) > 1 else np.nan
            return Estimate(means.pop(metric), *interval(pooled, metric), float(spread))

        estimates = {metric: estimate(metric) for metric in PLOTTED}
        means["true_share"] = 100 * mean_of_known([row.score.true_share for row in pooled if row.score])
        faults = tuple(row.fault for row in pooled if row.fault)
        return cls(harm, level, method, estimates, means, len(repeats), len(repeats[0]), faults)

    @property
    def cells(self) -> dict[str, Any]:
        cells: dict[str, Any] = {"harm": self.harm, "level": self.level, "method": self.method}
        for metric, own in self.estimates.items():
            cells |= {metric: own.mean} | {f"{metric}_{end}": getattr(own, end) for end in ("low", "high", "spread")}
        return cells | self.others | {"repeats": self.repeats, "samples": self.samples, "failed": len(self.faults)}


def curves(points: Sequence[Point], harm: str, metric: str) -> dict[str, np.ndarray]:
    """For each method, (5, levels): the levels, and the four fields of their estimates."""
    found = defaultdict(list)
    for point in points:
        if point.harm == harm:
            found[point.method].append((point.level, *vars(point.estimates[metric]).values()))
    return {method: np.array(rows).T for method, rows in found.items()}


def seed_groups(matchers: Mapping[str, Matcher], given: Mapping[str, str | None]) -> dict[str, list[str]]:
    """Each curve's title, and the names of its methods.

    Those are one curve that were `given` one label; and with none, runs of one recipe that have different seeds.
    """
    alike = defaultdict(list)
    for name, matcher in matchers.items():
        alike[given[name], "" if given[name] else _recipe(matcher) or name].append(name)
    groups: dict[str, list[str]] = {}
    for (label, _), names in alike.items():
        if len(names) == 1 or not (label or len({_seed(matchers[name]) for name in names}) == len(names)):
            groups |= {name: [name] for name in names}
        else:
            stem = label or re.sub(r"[-_ ]*(seed)?[-_ ]*\d+$", "", names[0]) or names[0]
            title = f"{stem} ({len(names)} runs)"
            groups[f"{names[0]} ({len(names)} runs)" if title in groups else title] = names
    return groups


def _seed(matcher: Matcher) -> object:
    return matcher.provenance["training"]["preset"].get("seed")


def _recipe(matcher: Matcher) -> str:
    """Equal for checkpoints that were trained and are run alike, but for the seed. Empty if that is not known."""
    training = matcher.provenance.get("training") or {}
    if matcher.model is None or not isinstance(preset := training.get("preset"), dict):
        return ""
    origin = [training.get(key) for key in ("data", "started_from")]
    return json.dumps([preset | {"seed": 0}, origin, matcher.refine, matcher.model.config.model_dump_json()])
