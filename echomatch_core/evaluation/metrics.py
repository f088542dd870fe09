"""The authors' protocol, on the files' own meshes."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from echomatch_core.arrays import Floats, Mask
from echomatch_core.datasets.truth import Pair, SideTruth
from echomatch_core.geometry.geodesics import distances_between
from echomatch_core.maps.correspondence import Correspondence
from echomatch_core.matching.match import Match
from echomatch_core.shapes.shape import Shape

PCK_THRESHOLDS = np.linspace(0, 0.25, 40)
OVERLAP_THRESHOLDS = np.arange(100) / 100


def iou(predicted: Mask, true: Mask) -> float:
    """Counted in vertices. Predicting no overlap where there is none is right."""
    union = np.count_nonzero(predicted | true)
    return np.count_nonzero(predicted & true) / union if union else 1.0


def balanced_accuracy(predicted: Mask, true: Mask) -> float:
    """The mean of the recalls inside and outside the true overlap, of those that exist."""
    return float(np.mean([(predicted == true)[part].mean() for part in (true, ~true) if part.any()]))


def geodesic_errors(side: Correspondence, truth: SideTruth, target: Shape) -> Floats:
    """(p,) for each true pair. Infinite where there is no match, or it lies on a separate piece."""
    predicted = side.nearest[truth.sources]
    errors = np.full(len(predicted), np.inf)
    given = predicted >= 0
    errors[given] = distances_between(target, predicted[given], truth.targets[given]) / truth.scale
    return errors


def mean_of_known(values: Sequence[float] | Floats) -> float:
    """The mean of the finite values; NaN if there are none."""
    known = np.asarray(values, dtype=np.float64)[np.isfinite(values)]
    return float(known.mean()) if known.size else np.nan


def overlap_scores(side: Correspondence, truth: SideTruth, threshold: float) -> tuple[float, float]:
    """IoU and balanced accuracy; NaN if the truth or the match says nothing of this shape's overlap."""
    if truth.overlap is None or not side.has_overlap:
        return np.nan, np.nan
    inside = side.inside(threshold)
    return iou(inside, truth.overlap), balanced_accuracy(inside, truth.overlap)


@dataclass(frozen=True, eq=False)
class Score:
    """Of one sample: the overlap on both shapes and the map from A to B. It holds counts, so it can be pooled."""

    iou_a: float
    iou_b: float
    balanced_accuracy: float
    true_share: float  # of A's vertices in the true overlap
    error_sum: float
    measured: int  # vertices with a finite error
    unmeasured: int  # those with a true match but no finite error
    within: Floats  # (40,) errors at or below each of PCK_THRESHOLDS
    judged: int  # vertices in the true or the predicted overlap
    within_with_overlap: Floats  # (100,) those in both, and at or below each of OVERLAP_THRESHOLDS

    @property
    def iou(self) -> float:
        return mean_of_known([self.iou_a, self.iou_b])

    @property
    def geodesic_error(self) -> float:
        return self.error_sum / self.measured if self.measured else np.nan

    @property
    def unmeasured_share(self) -> float:
        """Of the true pairs: those that the mean error leaves out."""
        return self.unmeasured / (self.measured + self.unmeasured or np.nan)


def score(pair: Pair, match: Match, errors: Floats | None = None) -> Score:
    """`errors` are A's `geodesic_errors`, if the caller already has them."""
    truth = pair.truth.a
    if errors is None:
        errors = geodesic_errors(match.a, truth, pair.b)
    iou_a, accuracy_a = overlap_scores(match.a, truth, match.threshold)
    iou_b, accuracy_b = overlap_scores(match.b, pair.truth.b, match.threshold)
    inside, true = match.a.inside(match.threshold), truth.overlap
    agreed = inside[truth.sources] & (True if true is None else true[truth.sources])
    disagreed = np.count_nonzero(~agreed if true is None else inside != true)
    finite = np.isfinite(errors)
    return Score(
        iou_a=iou_a,
        iou_b=iou_b,
        balanced_accuracy=mean_of_known([accuracy_a, accuracy_b]),
        true_share=np.nan if true is None else float(true.mean()),
        error_sum=float(errors[finite].sum()),
        measured=int(finite.sum()),
        unmeasured=int((~finite).sum()),
        within=(errors[:, None] <= PCK_THRESHOLDS).sum(axis=0),
        judged=int(agreed.sum() + disagreed) if len(errors) else 0,
        within_with_overlap=(errors[agreed, None] <= OVERLAP_THRESHOLDS).sum(axis=0),
    )


def pck(scores: Sequence[Score]) -> Floats:
    """(40,) the share of all samples' errors at or below each of PCK_THRESHOLDS."""
    return np.sum([s.within for s in scores], axis=0) / (sum(s.measured + s.unmeasured for s in scores) or np.nan)


def pck_with_overlap(scores: Sequence[Score]) -> Floats:
    """(100,) the paper's curve, on which a wrong overlap counts as an infinite error."""
    return np.sum([s.within_with_overlap for s in scores], axis=0) / (sum(s.judged for s in scores) or np.nan)


def summarise(scores: Sequence[Score]) -> dict[str, float]:
    """The headline figures, each times 100. Errors pool the vertices of all samples."""
    measured, unmeasured = sum(s.measured for s in scores), sum(s.unmeasured for s in scores)
    figures = {
        "miou": mean_of_known([value for s in scores for value in (s.iou_a, s.iou_b)]),
        "balanced_accuracy": mean_of_known([s.balanced_accuracy for s in scores]),
        "geodesic_error": sum(s.error_sum for s in scores) / (measured or np.nan),
        "auc": np.trapezoid(pck(scores), PCK_THRESHOLDS / PCK_THRESHOLDS[-1]),
        "auc_with_overlap": np.trapezoid(pck_with_overlap(scores), OVERLAP_THRESHOLDS),
        "unmeasured_share": unmeasured / (measured + unmeasured or np.nan),
    }
    return {name: 100 * float(value) for name, value in figures.items()}
