"""The match of the checkpoint for people and animals, as one more hypothesis beside those that are registered."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from echomatch_core.arrays import Floats, Indices
from echomatch_core.geometry.mesh import lengths
from echomatch_core.maps.correspondence import Correspondence
from echomatch_core.maps.quality import Quality, quality
from echomatch_core.methods.interface import MethodResult
from echomatch_core.registration.search import Judged
from echomatch_core.shapes.working import unchanged


@dataclass(frozen=True, eq=False)
class BodyPlan:
    quality: Quality
    ratio: float  # of lengths, on the two working copies
    agreement: float  # the share of it that the best registered hypothesis has too
    figures: Floats  # that its confidence rests on

    @classmethod
    def of(cls, result: MethodResult, best: Judged) -> "BodyPlan":
        subjects, proposals = best.attempt.subjects, best.hypothesis.proposals
        measured = quality(unchanged(subjects[0].mesh), unchanged(subjects[1].mesh), result.a_to_b, result.b_to_a)
        own, other = best.attempt.source_and_target
        forth = result.b_to_a if best.attempt.swapped else result.a_to_b
        rows = _some_inside(forth)
        ends = [
            pyramid.nearest_middle(subject.mesh.vertices[at], subject.normals[at])
            for pyramid, subject, at in ((proposals.source, own, rows), (proposals.target, other, forth.nearest[rows]))
        ]
        belief = proposals.logs[ends[0][:, None], proposals.target.around[ends[1], :5]].max(axis=1).clip(min=-14).mean()
        gaps = lengths(best.hypothesis.moved.points[ends[0]] - proposals.target.middle.points[ends[1]])
        agreement, right = float((gaps < 3).mean()), float(expit(best.verdict.right))
        figures = [
            logit(np.clip(np.nan_to_num(measured.confidence), 0.02, 0.98)), 5 * np.nan_to_num(measured.torn, nan=1),
            np.sqrt(measured.overlap), np.nan_to_num(measured.mirrored, nan=0.5), belief / 3, 3 * agreement,
            3 * agreement * right, 3 * right, 3 * expit(best.verdict.unrelated),
        ]  # fmt: skip
        rows = _some_inside(result.a_to_b)
        spreads = [
            x.var(axis=0).sum() + 1e-12
            for x in (subjects[0].mesh.vertices[rows], subjects[1].mesh.vertices[result.a_to_b.nearest[rows]])
        ]
        return cls(measured, float(np.sqrt(spreads[1] / spreads[0])), agreement, np.array(figures, dtype=float))


def _some_inside(own: Correspondence) -> Indices:
    """A few hundred vertices of its overlap; if it has next to none, of those that come nearest."""
    rows = np.flatnonzero(own.overlap >= min(0.5, float(np.quantile(own.overlap, 0.97))))
    return rows[:: len(rows) // 400 + 1]
