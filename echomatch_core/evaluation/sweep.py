"""mIoU against the size of the neighbourhood."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from echomatch_core.arrays import Floats, Mask
from echomatch_core.datasets.truth import Pair
from echomatch_core.errors import InputError
from echomatch_core.evaluation.metrics import iou
from echomatch_core.matching.matcher import Matcher
from echomatch_core.methods.settings import EchoSettings
from echomatch_core.model.config import MAX_NEIGHBOURS

SIZES = tuple(2**power for power in range(MAX_NEIGHBOURS.bit_length()))
_ECHO_THRESHOLDS = np.geomspace(1e-4, 64, 240)


@dataclass(frozen=True)
class Sweep:
    """Times 100, for each of `sizes`."""

    sizes: tuple[int, ...]
    refined: tuple[float, ...]  # level if the head has its l built in
    raw: tuple[float, ...]  # of the echo, at the one threshold that suits that l best on this very data


def sweep(matcher: Matcher, pairs: Iterable[Pair], settings: EchoSettings, threshold: float = 0.5) -> Sweep:
    """Over both shapes of each pair. The features are computed once."""
    refined: dict[int, list[float]] = {size: [] for size in SIZES}
    raw: dict[int, list[Floats]] = {size: [] for size in SIZES}
    for pair in pairs:
        for size in reversed(SIZES):  # the widest neighbourhoods hold all the others
            match = matcher.match(pair.a, pair.b, settings.model_copy(update={"neighbours": size}))
            for side, true in ((match.a, pair.truth.a.overlap), (match.b, pair.truth.b.overlap)):
                if true is not None:
                    refined[size].append(iou(side.inside(threshold), true))
                    raw[size].append(_ious_by_threshold(side.echo_or_nan, true))
    if not refined[1]:
        raise InputError("A sweep needs the true overlap. Give a truth map with --truth, or a benchmark's folder.")
    return Sweep(
        SIZES,
        tuple(100 * float(np.mean(refined[size])) for size in SIZES),
        tuple(100 * float(np.mean(raw[size], axis=0).max()) for size in SIZES),
    )


def _ious_by_threshold(echo: Floats, true: Mask) -> Floats:
    hits, false_alarms = (
        len(x) - np.searchsorted(np.sort(x), _ECHO_THRESHOLDS, "right") for x in (echo[true], echo[~true])
    )
    union = true.sum() + false_alarms
    return np.where(union > 0, hits / union.clip(min=1), 1)
