"""Scoring a method on every sample of a dataset."""

import time
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from echomatch_core.datasets.samples import Sample
from echomatch_core.datasets.truth import Pair
from echomatch_core.errors import InputError
from echomatch_core.evaluation.diagnosis import failure_kind
from echomatch_core.evaluation.map_quality import map_quality
from echomatch_core.evaluation.metrics import Score, score
from echomatch_core.evaluation.predictions import Method, by_shape_pair
from echomatch_core.matching.match import Match, Side
from echomatch_core.matching.quality import Quality, quality
from echomatch_core.matching.settings import EchoSettings
from echomatch_core.shapes.working import working_copy

REFERENCE = "all overlap"
_MOST_HELD = 200  # shapes, of about 6 MB each, whose features wait for a later pair


@dataclass(frozen=True, eq=False)
class Row:
    """One method on one sample. If the method failed, it is scored as having matched nothing."""

    method: str
    sample: str
    a: str  # the files
    b: str
    score: Score | None  # None if the sample itself cannot be read
    confidence: float = np.nan
    failure: str = ""  # its likely kind
    fault: str = ""  # why there is no match
    seconds: float = 0.0  # for both directions of the pair
    measures: dict[str, float] = field(default_factory=dict)  # the map's quality, which needs no truth


def scored_rows(
    samples: Sequence[Sample], methods: Mapping[str, Method], settings: EchoSettings | None, threshold: float = 0.5
) -> Iterator[list[Row]]:
    """For each pair of shapes, the rows of its samples, for all methods and for the reference."""
    groups = by_shape_pair(samples)
    uses = Counter(path for group in groups for path in (group[0].a, group[0].b))
    held: dict[tuple[str, Path], object] = {}
    for group in groups:
        uses.subtract((group[0].a, group[0].b))
        rows, pairs = [], {}
        for sample in group:
            try:
                pairs[sample] = sample.load()
            except InputError as error:
                rows += [_row(name, sample, None, fault=str(error)) for name in (*methods, REFERENCE)]
        for name, method in methods.items() if pairs else ():
            first, pair = next(iter(pairs.items()))
            try:
                rows += _method_rows(name, method, pairs, settings, threshold)
                if len(held) < _MOST_HELD:
                    held |= {(name, first.a): method.encode(pair.a), (name, first.b): method.encode(pair.b)}
            except Exception as error:  # whatever one pair does to a method, the others are still to be scored
                fault = str(error) if isinstance(error, InputError) else f"{first.name}: {name} failed: {error!r}"
                rows += [_failed(name, sample, own, fault) for sample, own in pairs.items()]
        rows += [_row(REFERENCE, sample, score(pair, _constant(pair, 1))) for sample, pair in pairs.items()]
        held = {key: value for key, value in held.items() if uses[key[1]] > 0}
        yield rows


def _method_rows(
    name: str, method: Method, pairs: dict[Sample, Pair], settings: EchoSettings | None, threshold: float
) -> list[Row]:
    (first, shapes), started = next(iter(pairs.items())), time.perf_counter()
    match = replace(method.match(shapes.a, shapes.b, settings), threshold=threshold)
    seconds = time.perf_counter() - started
    judged = quality(working_copy(shapes.a, "centred"), working_copy(shapes.b, "centred"), match)
    return [
        _matched(name, sample, pair, match if sample.a == first.a else match.swapped(), judged, seconds)
        for sample, pair in pairs.items()
    ]


def _matched(name: str, sample: Sample, pair: Pair, match: Match, judged: Quality, seconds: float) -> Row:
    if not match.a.has_overlap:
        return _failed(name, sample, pair, f"there is no map named {sample.name}, only its reverse.")
    scored = score(pair, match)
    return replace(
        _row(name, sample, scored),
        confidence=judged.confidence,
        failure=failure_kind(pair, match, scored, judged),
        seconds=seconds,
        measures=map_quality(working_copy(pair.a, "centred"), working_copy(pair.b, "centred"), match).figures,
    )


def _failed(name: str, sample: Sample, pair: Pair, fault: str) -> Row:
    return _row(name, sample, score(pair, _constant(pair, 0)), fault)


def _row(name: str, sample: Sample, scored: Score | None, fault: str = "") -> Row:
    return Row(name, sample.name, str(sample.a), str(sample.b), scored, fault=fault)


def _constant(pair: Pair, overlap: float) -> Match:
    sizes = len(pair.a), len(pair.b)
    a, b = (Side(np.full(size, -1), np.full(size, float(overlap)), np.full(size, np.nan)) for size in sizes)
    return Match(a, b)
