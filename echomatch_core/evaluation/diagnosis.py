"""Naming what went wrong with a pair, and finding where.

Each wrong vertex is put down to a cause, by where it was sent, and the cause with the most vertices is the pair's.
"""

from collections import Counter
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from echomatch_core.arrays import Floats
from echomatch_core.datasets.truth import Pair
from echomatch_core.evaluation.metrics import Score
from echomatch_core.evaluation.missteps import Missteps
from echomatch_core.matching.match import Match


class Cause(NamedTuple):
    meaning: str
    remedy: str


CAUSES = {
    "left for right": Cause(
        "The map is a mirror image of the true one.",
        "Mirror the match; if only one part is exchanged, fix a pair on it.",
    ),
    "front for back": Cause(
        "One shape is matched with the other turned round.", "Try the next hypothesis, or fix a pair at each end."
    ),
    "wrong limb": Cause(
        "A part is matched with another that looks like it.",
        "Fix a pair on that part, or brush it out of the overlap if its partner is missing.",
    ),
    "slid along a limb": Cause(
        "The right limb is found, but too high or too low on it.", "Fix a pair at its tip, and one at a joint."
    ),
    "slid sideways": Cause(
        "The right part is found, but the map has slipped round it or across it.",
        "Refine the map, or fix a few pairs near the overlap's border.",
    ),
    "torn map": Cause("Neighbours are sent far apart.", "Refine the map, or try another method."),
    "overlap too large": Cause(
        "The map is right, but the overlap runs on where there is no partner.",
        "Brush the excess out, or try a higher threshold.",
    ),
    "overlap too small": Cause(
        "The map is right, but some of what it matches is left out of the overlap.",
        "Brush the rest in, or try a lower threshold.",
    ),
    "ragged border": Cause(
        "The map is right, but the overlap's border errs both ways.",
        "Brush it: a threshold only trades one error for the other.",
    ),
    "too little shared": Cause(
        "The shapes truly share too little to go by.",
        "Match each with a third shape that overlaps both, as a collection; or fix a few pairs.",
    ),
}
_GOOD_IOU, _GOOD_ERROR = 0.8, 0.08
_HARDLY_SHARED, _LITTLE_SHARED = 0.1, 0.25  # of the vertices, on both shapes
_BALANCED = 2.0  # a border whose excess and lack are within this factor is neither too large nor too small
_ONLY_THE_BORDER = 0.5  # of the true overlap: so much excess, or lack, is more than the border of a narrow strip


def failure_kind(pair: Pair, match: Match, score: Score) -> str:
    """One of CAUSES, by the maps in both directions; empty for a good match."""
    poor_map, poor_overlap = score.geodesic_error > _GOOD_ERROR, score.iou < _GOOD_IOU
    if not (poor_map or poor_overlap):
        return ""
    overlaps = [side.overlap for side in (pair.truth.a, pair.truth.b) if side.overlap is not None]
    shared = max(overlap.mean() for overlap in overlaps) if len(overlaps) == 2 else 1
    if shared < _HARDLY_SHARED:
        return "too little shared"
    blamed: Counter[str] = Counter()
    for steps in (Missteps(pair, match), Missteps(Pair(pair.b, pair.a, pair.truth.swapped()), match.swapped())):
        blamed.update(steps.blame(poor_map, poor_overlap))
    excess, lack = blamed.pop("overlap too large", 0), blamed.pop("overlap too small", 0)
    if blamed.total() > excess + lack:
        return blamed.most_common(1)[0][0]
    if not poor_overlap:  # a few far outliers, which no sample has met
        return "torn map"
    if shared < _LITTLE_SHARED and abs(excess - lack) < _ONLY_THE_BORDER * sum(map(np.count_nonzero, overlaps)):
        return "too little shared"
    if max(excess, lack) < _BALANCED * min(excess, lack):
        return "ragged border"
    return "overlap too large" if excess > lack else "overlap too small"


def worst_vertex(points: Floats, badness: Floats) -> tuple[int, float]:
    """A bad vertex amid the region of highest mean badness, and that mean. A region is 2% of the vertices."""
    rows = np.arange(0, len(points), max(1, len(points) // 4000))
    near = KDTree(points[rows]).query(points[rows], max(2, len(rows) // 50))[1].clip(max=len(rows) - 1)
    regional = badness[rows][near].mean(axis=1)
    worst = int((regional * (badness[rows] >= regional - 1e-9)).argmax())
    return int(rows[worst]), float(regional[worst])
