"""EchoMatch for any two scans: register them, and take the echo of the hypothesis that the judge likes best."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import expit, logit

from echomatch_core.arrays import Floats, Indices
from echomatch_core.geometry.neighbourhoods import euclidean_neighbours, geodesic_neighbours
from echomatch_core.maps.correspondence import Correspondence
from echomatch_core.maps.finding import Finding
from echomatch_core.maps.lifting import lifted
from echomatch_core.maps.quality import TRUSTED
from echomatch_core.methods.body_plan import BodyPlan, likeness
from echomatch_core.methods.interface import Method, MethodResult, Prepared, Query, S, T
from echomatch_core.methods.settings import EchoSettings, Tuning
from echomatch_core.methods.trained import Trained
from echomatch_core.model.scan_model import ScanModel
from echomatch_core.progress import Progress, silent
from echomatch_core.registration.causes import DOUBTFUL_PLAN, NOTHING_SHARED, cause_of_doubt
from echomatch_core.registration.search import Judged, Search
from echomatch_core.registration.subject import Subject
from echomatch_core.shapes.cache import Cache
from echomatch_core.shapes.shape import Shape
from echomatch_core.shapes.working import WorkingCopy, working_copy
from echomatch_core.threads import side_by_side

_HOPELESS = 0.12  # a match of lower confidence gets no overlap at the usual threshold
_EVIDENT = 0.8  # unless so much of one shape coincides with the other
_ONE_BODY = 0.8  # the merit from which a bend is so close that no body plan could better it
_UNLIKE, _FAR_UNLIKE = 0.0, -0.3  # likenesses, of the two on average and of the first, that rule out a body plan
_SURE_OF_PLAN = 0.7  # the confidence in a body plan that ends the search
_PLAN_FAVOUR = 0.2  # it leads unless its confidence is this far behind, since it is the better map where both are right
_ECHO_SAY = 0.8  # on the head's logit, of the echo at other settings than its own


@dataclass(frozen=True, eq=False)
class Scan:
    shape: Shape
    working: WorkingCopy
    subject: Subject
    simplify: bool

    @cached_property
    def with_floor(self) -> Subject:
        return Subject.of(self.shape, self.working, keep_floor=True) if self.subject.floor.any() else self.subject


@dataclass(frozen=True, eq=False)
class Option:
    """A hypothesis that the user can step to."""

    judged: Judged
    finding: Finding
    plan: BodyPlan | None = None  # that it follows


class Scans(Trained[ScanModel]):
    def __init__(self, model: ScanModel, provenance: dict[str, Any], bodies: Callable[[], Method] | None) -> None:
        """`bodies` loads the method for people and animals, when that is first needed."""
        super().__init__(model, provenance)
        self._load_bodies = bodies

    @cached_property
    def bodies(self) -> Method | None:
        return self._load_bodies() if self._load_bodies else None

    def on_both(self, work: Callable[[S], T], both: Sequence[S]) -> tuple[T, T]:
        return side_by_side(work, both)

    def tuning(self, settings: EchoSettings) -> Tuning:
        config = self.model.config
        return Tuning(
            settings.neighbours or config.neighbours,
            settings.temperature or config.temperature,
            settings.neighbourhood,
            True,
        )

    def prepare(self, shape: Shape, progress: Progress, simplify: bool) -> Scan:
        progress("Preparing the mesh", 0, 1)
        working = working_copy(shape, "centred", simplify)
        return Scan(shape, working, Subject.of(shape, working), simplify)

    def match(self, a: Scan, b: Scan, query: Query) -> MethodResult:
        key = (self.identity, a.shape.digest, b.shape.digest, a.simplify, query.pairs)
        options = query.cache.get(("hypotheses", *key), lambda: self._options(a, b, query))
        option = options[min(query.rank, len(options) - 1)]
        overlap = query.cache.get(("overlay", *key, option.finding.rank), lambda: _Overlap(self.model, option))
        result = self._result(overlap, option.finding, query)
        if option.plan and self.bodies:
            up_a, up_b = (self.bodies.up(self._encoded(scan, query.cache)) for scan in (a, b))
            result = replace(result, ups=(up_a, up_b))
        return result

    def body_plan(self, a: Scan, b: Scan, search: Search, cache: Cache) -> BodyPlan | None:
        """After the search's first attempt."""
        if not self._wants_body_plan(search):
            return None
        assert self.bodies is not None
        bodies = self.bodies
        first, second = bodies.on_both(lambda own: likeness(bodies, own.shape, cache), (a, b))
        if first < _FAR_UNLIKE or (first + second) / 2 < _UNLIKE:
            return None
        encoded = bodies.on_both(lambda own: self._encoded(own, cache), (a, b))
        result = bodies.match(*encoded, Query(EchoSettings(), cache))
        there, back = _on_scans(result.a_to_b, (a, b), encoded), _on_scans(result.b_to_a, (b, a), encoded[::-1])
        return BodyPlan.of((there, back), search)

    def _wants_body_plan(self, search: Search) -> bool:
        has_floor = any(subject.floor.any() for subject in search.subjects)
        return self._load_bodies is not None and not has_floor and search.best.merit < _ONE_BODY

    def _options(self, a: Scan, b: Scan, query: Query) -> list[Option]:
        search = Search(self.model, (a.subject, b.subject), np.array(query.pairs, dtype=np.int64).reshape(-1, 2))
        steps = search.steps((a.with_floor, b.with_floor) if a.subject.floor.any() or b.subject.floor.any() else None)
        next(steps)
        if query.preview and (self._wants_body_plan(search) or not search.is_sure):
            first = _option(search, 0, told=True)
            query.preview(self._result(_Overlap(self.model, first), first.finding, query))
        plan = self.body_plan(a, b, search, query.cache)
        for _ in () if plan and plan.confidence > _SURE_OF_PLAN else steps:
            pass
        options = [_option(search, rank, bool(query.pairs)) for rank in range(len(search.ranked()))]
        rivals = search.rivals()
        if plan and plan.confidence >= min(TRUSTED, max(_HOPELESS, options[0].finding.confidence)):
            options, rivals = _with_plan(options, rivals, plan)
        return [
            replace(own, finding=replace(own.finding, rank=rank, rivals=rivals)) for rank, own in enumerate(options)
        ]

    def _encoded(self, scan: Scan, cache: Cache) -> Prepared:
        bodies = self.bodies
        assert bodies is not None
        key = ("prepared", bodies.identity, True, bodies.key(scan.shape))
        return cache.get(key, lambda: bodies.prepare(scan.shape, silent, True))

    def _result(self, overlap: "_Overlap", finding: Finding, query: Query) -> MethodResult:
        tuning = self.tuning(query.settings)
        both = [overlap.correspondence(side, tuning, tuning == self.tuning(EchoSettings())) for side in (0, 1)]
        if finding.warning == NOTHING_SHARED:  # a lower threshold still shows the best guess
            both = [replace(own, overlap=own.overlap * np.float32(0.4)) for own in both]
        features = [side.features for side in overlap.overlay.sides]
        first = int(overlap.swapped)
        ordered = features[first], features[1 - first]
        return MethodResult(both[first], both[1 - first], ordered, overlap.is_exact, finding, fits_pairs=True)

    def up(self, prepared: Scan) -> Floats | None:
        return prepared.subject.up


class _Overlap:
    """The head's overlap for one hypothesis. Other settings of the echo move it, and never the map."""

    def __init__(self, model: ScanModel, option: Option) -> None:
        self.swapped, self.overlay = option.judged.attempt.swapped, option.judged.overlay()
        self.is_exact = option.judged.is_exact

        def one_side(side: int) -> tuple[Floats, Floats, tuple[Indices, Floats, Floats]]:
            echo = self.overlay.usual_echo(side, model.config.neighbours, model.config.temperature)
            return echo.sum(axis=1), self.overlay.cues(side, echo), self.overlay.matches(side)

        sides = side_by_side(one_side, (0, 1))
        self._usual, self._matches = [echo for echo, _, _ in sides], [matches for _, _, matches in sides]
        self._logits = [model.overlap_logits(cues) for _, cues, _ in sides]
        if option.plan:
            for side, planned in enumerate(option.plan.maps[:: -1 if self.swapped else 1]):
                self._logits[side] = (self._logits[side] + logit(planned.overlap.clip(1e-4, 1 - 1e-4))) / 2
                if not option.plan.is_one_body and planned.points is not None:
                    self._matches[side] = planned.nearest, planned.points, self._matches[side][2]

    def correspondence(self, side: int, tuning: Tuning, is_usual: bool) -> Correspondence:
        subject, echo = self.overlay.sides[side].subject, self._usual[side]
        if not is_usual:
            echo = self.overlay.echo(side, _neighbours(subject.mesh, tuning), tuning.temperature).sum(axis=1)
        now, usual = (logit(0.02 + 0.96 * own) for own in (echo, self._usual[side]))
        overlap = expit(self._logits[side] + _ECHO_SAY * (now - usual)) * ~subject.floor
        nearest, points, bent = self._matches[side]
        return Correspondence(nearest, overlap.astype(np.float32), echo, points, bent)


def _on_scans(own: Correspondence, scans: Sequence[Scan], encoded: Sequence[Prepared]) -> Correspondence:
    """A body plan is only a guide, so it is found on simplified copies also where the scans are not."""
    (a, b), copies = scans, (encoded[0].working, encoded[1].working)
    if all(len(copy.shape) == len(scan.working.shape) for copy, scan in zip(copies, scans, strict=True)):
        return own
    return lifted(own, (a.shape, b.shape), copies, True).on_copies(a.working, b.working)


def _neighbours(mesh: Shape, tuning: Tuning) -> Indices:
    if tuning.neighbourhood == "geodesic":
        return geodesic_neighbours(mesh, tuning.neighbours)
    return euclidean_neighbours(mesh.vertices, tuning.neighbours)


def _with_plan(options: list[Option], rivals: int, plan: BodyPlan) -> tuple[list[Option], int]:
    """It takes the place of the hypotheses that agree with it, and is as likely as any of them."""
    others = [own for own in options if plan.judged.differs_from(own.judged)]
    confidence = max([plan.confidence, *(own.finding.confidence for own in options if own not in others)])
    warning = None if confidence >= TRUSTED else DOUBTFUL_PLAN
    planned = Option(plan.judged, Finding("body plan", plan.judged.scale, None, confidence, warning), plan)
    if options[0] in others and confidence < options[0].finding.confidence - _PLAN_FAVOUR:
        return [others[0], planned, *others[1:]], min(rivals + 1, len(others))
    return [planned, *others], sum(own.finding.confidence > max(TRUSTED, 0.8 * confidence) for own in others[:1])


def _option(search: Search, rank: int, told: bool) -> Option:
    """`told` that the two do overlap, it never says that they share nothing."""
    judged, belief, confidence = search.ranked()[rank], search.belief(rank), search.confidence(rank)
    warning = None if confidence >= TRUSTED else cause_of_doubt(judged, search.rivals())
    is_hopeless = belief < _HOPELESS or (belief < TRUSTED and judged.verdict.unrelated > 0)
    if is_hopeless and not rank and not told and judged.hypothesis.coinciding < _EVIDENT:
        warning = NOTHING_SHARED
    motion = judged.transform
    return Option(judged, Finding("bent" if motion is None else "rigid", judged.scale, motion, confidence, warning))
