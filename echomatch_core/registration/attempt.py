"""Two subjects at one ratio of scale: the network's proposals, and the hypotheses that are registered from them.

A ratio is the length on the second subject's mesh of what is 1 long on the first's.
"""

from dataclasses import dataclass, replace

import numpy as np

from echomatch_core.arrays import Floats, Indices
from echomatch_core.geometry.mesh import lengths
from echomatch_core.model.scan_net import ScanNet
from echomatch_core.registration.bending import Bend, Graph
from echomatch_core.registration.growth import grown, settled
from echomatch_core.registration.hypothesis import Hypothesis
from echomatch_core.registration.proposals import Proposals
from echomatch_core.registration.rigid import Similarity, aligned
from echomatch_core.registration.seeds import Seed, seeds
from echomatch_core.registration.subject import Subject
from echomatch_core.shapes.samples import Pyramid, spacing_for

Subjects = tuple[Subject, Subject]
_RIGID, _BENT = 3, 4  # hypotheses, at most
_SAME_UNITS = 0.01  # a fitted scale that is this near to a power of ten is that power


def guessed_ratio(subjects: Subjects) -> float:
    """As if the two complete things had one area. A view is about a third of it."""
    first, second = (own.samples.area * (1 + 3.3 * min(own.openness, 0.7)) for own in subjects)
    return float(np.sqrt(second / first))


def stated_ratio(subjects: Subjects, near: float, within: float = 2.3) -> float | None:
    """That of the files' own units, or of units that differ by a power of ten, if it is within that factor."""
    own = subjects[0].unit / subjects[1].unit
    if abs(np.log(near / own)) < 2 * np.log(within):  # a small piece of a thing is no reason to doubt its units
        return own
    ratio = own * 10.0 ** np.round(np.log10(near / own))
    return float(ratio) if abs(np.log(near / ratio)) < np.log(within) else None


@dataclass(frozen=True, eq=False)
class Attempt:
    subjects: Subjects
    ratio: float
    swapped: bool  # the second subject is the source, since it is the smaller
    proposals: Proposals

    @classmethod
    def of(cls, net: ScanNet, subjects: Subjects, ratio: float, points: int, pairs: Indices) -> "Attempt":
        """With about so many middle points in all, and (p, 2) vertices that are known to match."""
        areas = subjects[0].samples.area * ratio**2, subjects[1].samples.area
        spacing, swapped = spacing_for(areas, points), areas[0] > areas[1]
        pyramids = [
            Pyramid.of(own.samples, step) for own, step in zip(subjects, (spacing / ratio, spacing), strict=True)
        ]
        known = [
            pyramid.nearest_middle(own.mesh.vertices[rows], own.normals[rows])
            for own, pyramid, rows in zip(subjects, pyramids, pairs.T, strict=True)
        ]
        order = -1 if swapped else 1
        return cls(
            subjects, ratio, swapped, Proposals.of(net, *pyramids[::order]).told(np.column_stack(known[::order]))
        )

    @property
    def source_and_target(self) -> Subjects:
        return (self.subjects[1], self.subjects[0]) if self.swapped else self.subjects

    @property
    def suggested_ratio(self) -> float:
        return self._ratio_at(self.proposals.stretch)

    def fitted_ratio(self, hypothesis: Hypothesis) -> float:
        return self._ratio_at(hypothesis.motion.scale)

    def _ratio_at(self, scale: float) -> float:
        return self.ratio / scale if self.swapped else self.ratio * scale

    def defiance(self, hypothesis: Hypothesis) -> float:
        """From 0 to 3: how far it misses the pairs that are known to match."""
        sources, targets = self.proposals.known.T
        gaps = lengths(hypothesis.moved.points[sources] - self.proposals.target.middle.points[targets])
        return float(((gaps - 2) / 2).clip(0, 3).mean()) if len(gaps) else 0.0

    def rigid(self) -> list[Hypothesis]:
        """At least one, the best supported first."""
        source, target = self.proposals.source, self.proposals.target
        found = seeds(self.proposals, 12, whole=True) or [Seed(0, Similarity(np.eye(3), np.zeros(3)), 1.0)]
        starts: list[Similarity] = []
        for seed in found:
            if (
                len(starts) < _RIGID
                and seed.support >= 0.15 * found[0].support
                and all(self._apart(seed.motion, x) > 3 for x in starts)
            ):
                starts.append(seed.motion)
        motions = [
            aligned(source.middle, target.fine, start, np.geomspace(1.5, 0.3, 8), scaling=True) for start in starts
        ]
        return [Hypothesis(self.proposals, self._polished(motion)) for motion in motions]

    def _apart(self, first: Similarity, second: Similarity) -> float:
        coarse = self.proposals.source.coarse
        return float(lengths(np.subtract(*(x.moved(coarse.points, coarse.normals)[0] for x in (first, second)))).mean())

    def _polished(self, motion: Similarity) -> Similarity:
        """With all the fine points; and in the files' own units, if it has come that near to them."""
        fine, target = self.proposals.source.fine, self.proposals.target.fine
        motion = aligned(fine, target, motion, np.array([0.3, 0.2]), scaling=True)
        ratio = self._ratio_at(motion.scale)
        if stated := stated_ratio(self.subjects, ratio, 1 + _SAME_UNITS):
            motion = replace(motion, scale=self.ratio / stated if self.swapped else stated / self.ratio)
        return aligned(fine, target, motion, np.array([0.2, 0.15]), scaling=not stated)

    def bent(self, rigid: Hypothesis) -> list[Hypothesis]:
        """Each grows from a seed that none before it explains. The last starts from all of a rigid fit."""
        proposals, source = self.proposals, self.proposals.source
        graph, found = Graph.of(source), []
        every = seeds(proposals, 24, whole=False)

        def grow(motion: Similarity, trusted: Indices) -> None:
            found.append(Hypothesis(proposals, settled(proposals, grown(proposals, Bend.of(graph, motion), trusted))))

        for seed in every:
            there: Floats = seed.motion.moved(source.middle.points[seed.source], source.middle.normals[seed.source])[0]
            explained = any(lengths(earlier.moved.points[seed.source] - there) < 3 for earlier in found)
            if len(found) < _BENT and not explained and seed.support > 0.05 * every[0].support:
                grow(seed.motion, source.owners[0][seed.source, :1])
        agreed = np.flatnonzero(rigid.fits[0].agreed[: len(source.coarse)] > 0.5)
        if len(agreed) > 0.25 * len(source.coarse) and isinstance(rigid.motion, Similarity):
            grow(rigid.motion, agreed)
        return found
