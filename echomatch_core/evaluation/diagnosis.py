"""Naming what went wrong with a pair, and finding where."""

import numpy as np
from scipy.spatial import KDTree

from echomatch_core.arrays import Floats
from echomatch_core.datasets.truth import Pair
from echomatch_core.evaluation.metrics import Score
from echomatch_core.matching.match import Match

_GOOD_IOU, _GOOD_ERROR = 0.8, 0.08


def failure_kind(pair: Pair, match: Match, score: Score) -> str:
    """The likeliest kind of failure; empty for a good match. The match is one that has been judged."""
    quality = match.quality
    assert quality is not None
    poor_map, poor_overlap = score.geodesic_error > _GOOD_ERROR, score.iou < _GOOD_IOU
    if poor_map and quality.mirrored > 0.4 and not quality.is_scrambled:
        return "mirrored"
    if poor_map and quality.torn > 0.04:
        return "torn map"
    if poor_overlap:
        sides = ((match.a, pair.truth.a.overlap), (match.b, pair.truth.b.overlap))
        counts = [
            (s.inside(match.threshold).sum(), true.sum()) for s, true in sides if true is not None and s.has_overlap
        ]
        predicted, actual = np.sum(counts, axis=0)
        if predicted > 1.2 * actual:
            return "overlap too large"
        return "overlap too small" if predicted < actual / 1.2 else "overlap misplaced"
    return "map misplaced" if poor_map else ""


def worst_vertex(points: Floats, badness: Floats) -> tuple[int, float]:
    """A bad vertex amid the region of highest mean badness, and that mean. A region is 2% of the vertices."""
    rows = np.arange(0, len(points), max(1, len(points) // 4000))
    near = KDTree(points[rows]).query(points[rows], max(2, len(rows) // 50))[1].clip(max=len(rows) - 1)
    regional = badness[rows][near].mean(axis=1)
    worst = int((regional * (badness[rows] >= regional - 1e-9)).argmax())
    return int(rows[worst]), float(regional[worst])
