"""Scoring a method on every sample of a dataset."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from echomatch_core.datasets.samples import Sample
from echomatch_core.datasets.truth import Pair
from echomatch_core.errors import InputError, WriteError, explained
from echomatch_core.evaluation.diagnosis import failure_kind
from echomatch_core.evaluation.harms import Harm, HarmedPair
from echomatch_core.evaluation.map_quality import map_quality, true_quality
from echomatch_core.evaluation.metrics import Score, score
from echomatch_core.evaluation.predictions import by_shape_pair
from echomatch_core.maps.correspondence import Correspondence
from echomatch_core.matching.match import Match
from echomatch_core.matching.matcher import Matcher
from echomatch_core.methods.settings import EchoSettings
from echomatch_core.shapes.shape import Shape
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
    seconds: float = 0.0  # for both directions of the pair
    measures: dict[str, float] = field(default_factory=dict)  # the map's quality, which needs no truth
    true_measures: dict[str, float] = field(default_factory=dict)  # the same of the true map
    warning: str = ""
    found: str = ""  # the kind of its `Finding`
    scale: float = np.nan
    group: str = ""  # its dataset or category, in a table that has several
    kept: bool = False  # it was scored in an earlier run


def scored_rows(
    samples: Sequence[Sample],
    methods: Mapping[str, Matcher],
    settings: EchoSettings | None,
    threshold: float = 0.5,
    harm: Harm | None = None,
) -> Iterator[list[Row]]:
    """For each pair of shapes, the rows of its samples, for all methods and for the reference.

    Under a harm, a row has only its score and its time.
    """
    for group in by_shape_pair(samples):
        rows, pairs, harmed = [], {}, None
        for sample in group:
            try:
                pair = sample.load()
                harmed = harmed or (harm.done_to(pair) if harm else None)
                pairs[sample] = harmed.remaining(pair) if harmed else pair
            except InputError as error:
                rows += [_row(name, sample, None, fault=str(error)) for name in (*methods, REFERENCE)]
        for name, method in methods.items() if pairs else ():
            first = next(iter(pairs))
            try:
                rows += _method_rows(name, partial(method.match, settings=settings), pairs, harmed, threshold)
            except WriteError:
                raise
            except Exception as error:  # whatever one pair does to a method, the others are still to be scored
                fault = str(explained(error) or f"{first.name}: {name} failed: {error!r}")
                rows += [_failed(name, sample, own, fault) for sample, own in pairs.items()]
        rows += [_row(REFERENCE, sample, score(pair, _constant(pair, 1))) for sample, pair in pairs.items()]
        yield rows


def _method_rows(
    name: str,
    method: Callable[[Shape, Shape], Match],
    pairs: dict[Sample, Pair],
    harmed: HarmedPair | None,
    threshold: float,
) -> list[Row]:
    """One match serves both directions, unless the method gives only one."""
    matches: dict[Sample, Match] = {}
    method, started = partial(harmed.matched, method) if harmed else method, time.perf_counter()
    for sample, pair in pairs.items():
        reverse = next((own for other, own in matches.items() if other.a == sample.b and own.b.has_map), None)
        match = reverse.swapped() if reverse else method(pair.a, pair.b)
        matches[sample] = replace(match, threshold=threshold)
    seconds = time.perf_counter() - started
    if harmed:
        return [replace(_row(name, own, score(pair, matches[own])), seconds=seconds) for own, pair in pairs.items()]
    return [_matched(name, sample, pair, matches[sample], seconds) for sample, pair in pairs.items()]


def _matched(name: str, sample: Sample, pair: Pair, match: Match, seconds: float) -> Row:
    if not match.a.has_overlap or (match.b.has_map and not match.a.has_map):
        return _failed(name, sample, pair, f"there is no map named {sample.name}, only its reverse.")
    scored, copies = score(pair, match), (working_copy(pair.a, "centred"), working_copy(pair.b, "centred"))
    return replace(
        _row(name, sample, scored),
        **match.verdict,
        failure=failure_kind(pair, match, scored),
        seconds=seconds,
        measures=map_quality(*copies, match).figures,
        true_measures=true_quality(*copies, pair.truth),
    )


def _failed(name: str, sample: Sample, pair: Pair, fault: str) -> Row:
    return _row(name, sample, score(pair, _constant(pair, 0)), fault)


def _row(name: str, sample: Sample, scored: Score | None, fault: str = "") -> Row:
    return Row(name, sample.name, str(sample.a), str(sample.b), scored, fault=fault)


def _constant(pair: Pair, overlap: float) -> Match:
    a, b = (Correspondence(np.full(len(shape), -1), np.full(len(shape), float(overlap))) for shape in (pair.a, pair.b))
    return Match(a, b)
