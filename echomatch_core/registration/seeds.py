"""Groups of candidate matches that keep one another's distances and angles. Each is one rigid part."""

from dataclasses import dataclass

import numpy as np

from echomatch_core.arrays import Floats
from echomatch_core.geometry.mesh import lengths
from echomatch_core.registration.proposals import Proposals
from echomatch_core.registration.rigid import Similarity, best_motions

_PART = 7.0  # about the radius of a part that stays rigid


@dataclass(frozen=True, eq=False)
class Seed:
    source: int  # a middle point
    motion: Similarity
    support: float


def agreement(proposals: Proposals) -> Floats:
    """(c, c) from 0 to 1: whether two candidates can both be right, if the surface between them is rigid."""
    (own, other), found = proposals.distances, proposals.candidates
    facing = [
        x.astype(np.float32)
        for x in (proposals.source.middle.normals[found.sources], proposals.target.middle.normals[found.targets])
    ]
    misfit = ((own - other) / (1.5 + 0.04 * (own + other))) ** 2 + 2 * (
        facing[0] @ facing[0].T - facing[1] @ facing[1].T
    ) ** 2
    return (1 - misfit).clip(min=0) * (own > 0)


def seeds(proposals: Proposals, count: int, whole: bool) -> list[Seed]:
    """The best first. The motion is that of the part around each; or if `whole`, of all that agrees with it."""
    found, (own, other) = proposals.candidates, proposals.distances
    weights = np.sqrt(found.weights).astype(np.float32)
    agrees = agreement(proposals) * (1 if whole else 1 / (1 + (own / _PART) ** 4))
    merits = np.sqrt(weights) * (agrees @ weights)
    chosen: list[int] = []
    while len(chosen) < count and merits.max() > 0:
        chosen.append(best := int(merits.argmax()))
        merits[(own[best] < 5) & (other[best] < 6)] = 0
    if not chosen:
        return []
    members = agrees[chosen] * weights
    members *= members @ agrees  # a member agrees with the other members too
    members[np.arange(len(chosen)), chosen] = members.max(axis=1) + 1e-9
    ends = [
        (x.points[rows], x.normals[rows])
        for x, rows in ((proposals.source.middle, found.sources), (proposals.target.middle, found.targets))
    ]
    nearness = np.ones(1) if whole else 1 / (1 + (own[chosen] / _PART) ** 4)
    for reach in (3.0, 2.0, 1.5):
        turns, shifts = best_motions(ends[0], ends[1], members)
        gaps = lengths(ends[0][0] @ turns.mT + shifts[:, None] - ends[1][0])
        cosines = np.einsum("gci,ci->gc", ends[0][1] @ turns.mT, ends[1][1])
        members = weights * nearness * cosines.clip(min=1e-3) / (1 + (gaps / reach) ** 2) ** 2
    supports = members.sum(axis=1)
    return [
        Seed(int(found.sources[chosen[i]]), Similarity(turns[i], shifts[i]), float(supports[i]))
        for i in np.argsort(-supports, kind="stable")
    ]
