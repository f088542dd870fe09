"""Scoring a method on every sample of a dataset."""

import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from echomatch_core.datasets.samples import Sample
from echomatch_core.datasets.truth import Pair
from echomatch_core.errors import InputError
from echomatch_core.evaluation.diagnosis import failure_kind
from echomatch_core.evaluation.metrics import Score, score
from echomatch_core.evaluation.predictions import Method, by_shape_pair
from echomatch_core.matching.match import Match, Side
from echomatch_core.matching.quality import Quality, quality
from echomatch_core.matching.settings import EchoSettings
from echomatch_core.shapes.working import working_copy

REFERENCE = "all overlap"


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
    seconds: float = 0.0


def scored_rows(
    samples: Sequence[Sample], methods: Mapping[str, Method], settings: EchoSettings | None, threshold: float = 0.5
) -> Iterator[list[Row]]:
    """For each pair of shapes, the rows of its samples, for all methods and for the reference."""
    for group in by_shape_pair(samples):
        rows, pairs = [], {}
        for sample in group:
            try:
                pairs[sample] = sample.load()
            except InputError as error:
                rows += [_row(name, sample, None, fault=str(error)) for name in (*methods, REFERENCE)]
        if pairs:
            for name, method in methods.items():
                rows += _method_rows(name, method, pairs, settings, threshold)
            rows += [_row(REFERENCE, sample, score(pair, _constant(pair, 1))) for sample, pair in pairs.items()]
        yield rows


def _method_rows(
    name: str, method: Method, pairs: dict[Sample, Pair], settings: EchoSettings | None, threshold: float
) -> list[Row]:
    (first, shapes), started = next(iter(pairs.items())), time.perf_counter()
    try:
        match = replace(method.match(shapes.a, shapes.b, settings), threshold=threshold)
        seconds = time.perf_counter() - started
        judged = quality(working_copy(shapes.a, "centred"), working_copy(shapes.b, "centred"), match)
    except InputError as error:
        return [_failed(name, sample, pair, str(error)) for sample, pair in pairs.items()]
    return [
        _matched(name, sample, pair, match if sample.a == first.a else match.swapped(), judged, seconds)
        for sample, pair in pairs.items()
    ]


def _matched(name: str, sample: Sample, pair: Pair, match: Match, judged: Quality, seconds: float) -> Row:
    if not match.a.has_overlap:
        return _failed(name, sample, pair, f"there is no map named {sample.name}, only its reverse.")
    scored = score(pair, match)
    failure = failure_kind(pair, match, scored, judged)
    return replace(_row(name, sample, scored), confidence=judged.confidence, failure=failure, seconds=seconds)


def _failed(name: str, sample: Sample, pair: Pair, fault: str) -> Row:
    return _row(name, sample, score(pair, _constant(pair, 0)), fault)


def _row(name: str, sample: Sample, scored: Score | None, fault: str = "") -> Row:
    return Row(name, sample.name, str(sample.a), str(sample.b), scored, fault=fault)


def _constant(pair: Pair, overlap: float) -> Match:
    sizes = len(pair.a), len(pair.b)
    a, b = (Side(np.full(size, -1), np.full(size, float(overlap)), np.full(size, np.nan)) for size in sizes)
    return Match(a, b)
