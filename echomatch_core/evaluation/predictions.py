"""A method's matches over a dataset's samples."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from echomatch_core.datasets.samples import Sample
from echomatch_core.datasets.truth import Pair
from echomatch_core.matching.match import Match
from echomatch_core.matching.matcher import Matcher
from echomatch_core.methods.settings import EchoSettings


def by_shape_pair(samples: Sequence[Sample]) -> list[list[Sample]]:
    """The samples in groups of the same two shapes: usually a pair's two directions."""
    groups = defaultdict(list)
    for sample in samples:
        groups[frozenset((sample.a, sample.b))].append(sample)
    return list(groups.values())


def some_pairs(samples: Sequence[Sample], count: int) -> tuple[Sample, ...]:
    """Both directions of at most `count` pairs, the same on every call. More pairs hold the fewer."""
    groups = by_shape_pair(samples)
    chosen = {sample for i in np.random.default_rng(0).permutation(len(groups))[:count] for sample in groups[i]}
    return tuple(sample for sample in samples if sample in chosen)


def predictions(
    samples: Sequence[Sample], matcher: Matcher, settings: EchoSettings | None = None
) -> Iterator[tuple[Sample, Pair, Match]]:
    """Each pair of shapes is matched once, for both of its directions."""
    for first, *others in by_shape_pair(samples):
        pair = first.load()
        match = matcher.match(pair.a, pair.b, settings)
        yield first, pair, match
        for sample in others:
            yield sample, sample.load(), match if sample.a == first.a else match.swapped()
