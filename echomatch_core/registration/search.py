"""Propose widely, register, and let the geometry judge. The search widens only while nothing convinces."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
from scipy.special import expit

from echomatch_core.arrays import Floats, Indices
from echomatch_core.geometry.mesh import lengths
from echomatch_core.model.scan_model import ScanModel, Verdict
from echomatch_core.registration.attempt import Attempt, Subjects, guessed_ratio, stated_ratio
from echomatch_core.registration.echoes import Overlay
from echomatch_core.registration.hypothesis import Hypothesis

_SURE, _DOUBTFUL = 0.93, 0.5  # confidences that end the search, and below which it tries the unlikely
_EXACT = 1.5  # the logit from which a rigid motion is not bent
_POINTS, _MORE_POINTS = 1400, 2100
_ALIKE = 3.0  # spacings; two hypotheses that move the points to within this of each other are one
_NEARLY_AS_GOOD = 0.8  # of the best one's merit
_SLID = 3  # the other placements that a contact which slides counts as


@dataclass(frozen=True, eq=False)
class Judged:
    attempt: Attempt
    hypothesis: Hypothesis
    verdict: Verdict

    @property
    def is_exact(self) -> bool:
        """Whether it is a rigid motion that no bending would improve."""
        return self.hypothesis.is_rigid and self.verdict.exact > _EXACT

    @property
    def merit(self) -> float:
        return float(expit(self.verdict.merit) + self.is_exact)

    @property
    def scale(self) -> float:
        """The second file's units for each of the first's."""
        first, second = self.attempt.subjects
        return self.attempt.fitted_ratio(self.hypothesis) * second.unit / first.unit

    @property
    def transform(self) -> Floats | None:
        """(4, 4) from the first file's frame to the second's, if it is rigid."""
        if not self.hypothesis.is_rigid:
            return None
        source, target = self.attempt.source_and_target
        corners = np.eye(4, 3)
        images = self.hypothesis.on_target(corners, corners)[0] * target.unit + target.origin
        matrix = np.eye(4)
        matrix[:3, :3] = (images[:3] - images[3]).T / source.unit
        matrix[:3, 3] = images[3] - matrix[:3, :3] @ source.origin
        return np.linalg.inv(matrix) if self.attempt.swapped else matrix

    def is_twin_of(self, other: "Judged") -> bool:
        """Whether two different rigid motions fit equally well, as they do on a symmetric thing."""
        less, more = sorted(own.hypothesis.coinciding for own in (self, other))
        return less > 0.93 * more and less > 0.5

    def overlay(self) -> Overlay:
        return Overlay.of(self.hypothesis, *self.attempt.source_and_target)

    def differs_from(self, other: "Judged") -> bool:
        return self.distance_to(other) > _ALIKE

    def distance_to(self, other: "Judged") -> float:
        """Between where the two put the part of the source that this one matches, in spacings."""
        source, fit = self.hypothesis.proposals.source, self.hypothesis.fits[0]
        points, normals = source.middle.points[:150] * source.unit + source.origin, source.middle.normals[:150]
        there = self.hypothesis.on_target(points, normals)
        if other.attempt.swapped == self.attempt.swapped:
            gaps = (
                lengths(other.hypothesis.on_target(points, normals)[0] - there[0])
                / self.hypothesis.proposals.target.unit
            )
        else:
            gaps = lengths(other.hypothesis.on_target(*there)[0] - points) / source.unit
        return float(np.average(gaps.clip(max=15), weights=fit.touching[:150] + 0.01))


@dataclass(eq=False)
class Search:
    """Args:
    pairs: (p, 2) vertices of the two subjects that are known to match.
    """

    model: ScanModel
    subjects: Subjects
    pairs: Indices = field(default_factory=lambda: np.empty((0, 2), dtype=np.int64))
    found: list[Judged] = field(default_factory=list, init=False)
    _ranked: list[Judged] = field(default_factory=list, init=False)

    def steps(self, with_floors: Subjects | None = None) -> Iterator[None]:
        """Makes attempt after attempt, and pauses after each."""
        for needed, attempt in self._attempts(with_floors):
            if self.found and self.belief(0) >= needed:
                return
            self.explore(attempt())
            yield

    def explore(self, attempt: Attempt, to_the_end: bool = False) -> None:
        rigid = self._kept(attempt, attempt.rigid())
        if to_the_end or not rigid[0].is_exact:
            self._kept(attempt, attempt.bent(rigid[0].hypothesis))

    def ranked(self) -> list[Judged]:
        """The hypotheses that differ, the best first."""
        if not self._ranked:
            for judged in sorted(self.found, key=lambda judged: -judged.merit):
                if len(self._ranked) < 4 and all(better.differs_from(judged) for better in self._ranked):
                    self._ranked.append(judged)
        return list(self._ranked)

    def standing(self, rank: int) -> Floats:
        """What the confidence in a hypothesis rests on: its own verdict, and its lead on the best of the others."""
        others = self.ranked()
        own = others.pop(rank).verdict
        rival = max(
            (judged.verdict for judged in others), key=lambda verdict: verdict.right, default=Verdict(-9, -9, 0, 0)
        )
        lead = np.clip(expit(own.merit) - expit(rival.merit), -0.3, 0.3)
        return np.array([own.right, own.merit, 10 * lead, 3 * expit(rival.right)])

    def belief(self, rank: int) -> float:
        """The judge's calibrated chance that a hypothesis is right."""
        return self.model.confidence("scans", self.standing(rank))

    def confidence(self, rank: int) -> float:
        """No more than an even share among the placements that the geometry cannot tell apart."""
        own = (ranked := self.ranked())[rank]
        alike = sum(own.is_twin_of(other) for other in ranked if other is not own)
        return self.belief(rank) / (1 + alike + _SLID * own.hypothesis.slides)

    def rivals(self) -> int:
        """How many of the ranked hypotheses are nearly as good as the best."""
        best, *others = self.ranked()
        least = _NEARLY_AS_GOOD * expit(best.verdict.merit)
        good = [expit(other.verdict.merit) > least or best.is_twin_of(other) for other in others]
        return max((rank for rank, is_good in enumerate(good, 1) if is_good), default=0)

    @property
    def is_sure(self) -> bool:
        return self.belief(0) >= _SURE

    @property
    def best(self) -> Judged:
        return max(self.found, key=lambda judged: judged.merit)

    def attempt(
        self, ratio: float, points: int = _POINTS, subjects: Subjects | None = None, follow: bool = True
    ) -> Attempt:
        """If it may `follow`, at the ratio that the network's own matches then suggest."""
        for _ in range(3 if follow else 1):
            attempt = Attempt.of(self.model.extractor, subjects or self.subjects, ratio, points, self.pairs)
            if abs(np.log(attempt.suggested_ratio / ratio)) < 0.13:
                break
            ratio = attempt.suggested_ratio
        return attempt

    def judged(self, attempt: Attempt, hypothesis: Hypothesis) -> Judged:
        verdict = self.model.verdict(np.array(list(hypothesis.figures.values())))
        return Judged(attempt, hypothesis, _less(verdict, attempt.defiance(hypothesis)))

    def _kept(self, attempt: Attempt, hypotheses: list[Hypothesis]) -> list[Judged]:
        judged = [self.judged(attempt, own) for own in hypotheses]
        self.found, self._ranked = self.found + judged, []
        return sorted(judged, key=lambda own: -own.merit)

    def _attempts(self, with_floors: Subjects | None) -> Iterator[tuple[float, Callable[[], Attempt]]]:
        """Each with the confidence that makes it needless."""
        guess = guessed_ratio(self.subjects)
        stated = stated_ratio(self.subjects, guess)
        yield _SURE, lambda: self.attempt(stated or guess, follow=not stated)
        if stated and abs(np.log(guess / stated)) + abs(np.log(self.best.attempt.suggested_ratio / stated)) > 0.15:
            yield _SURE, lambda: self.attempt(guess)
        yield (
            _SURE,
            lambda: self.attempt(self.best.attempt.fitted_ratio(self.best.hypothesis), _MORE_POINTS, follow=False),
        )
        if with_floors:
            yield _DOUBTFUL, lambda: self.attempt(stated or guessed_ratio(with_floors), subjects=with_floors)
        for factor in (0.6, 1.7):
            yield _DOUBTFUL, partial(self.attempt, factor * guess)
        side = int(self.subjects[1].openness > self.subjects[0].openness)
        if self.subjects[side].openness > 0.3:  # one view does not always tell which side of it is outside
            a, b = (own.inside_out() if index == side else own for index, own in enumerate(self.subjects))
            yield _DOUBTFUL, lambda: self.attempt(stated or guess, subjects=(a, b), follow=not stated)


def _less(verdict: Verdict, penalty: float) -> Verdict:
    return replace(
        verdict, right=verdict.right - penalty, merit=verdict.merit - penalty, exact=verdict.exact - 3 * penalty
    )
