"""EchoMatch for any two scans: register them, and take the echo of the hypothesis that the judge likes best."""

import uuid
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import expit, logit

from echomatch_core.arrays import Floats, Indices
from echomatch_core.geometry.neighbourhoods import euclidean_neighbours, geodesic_neighbours
from echomatch_core.maps.correspondence import Correspondence
from echomatch_core.maps.finding import Finding
from echomatch_core.maps.quality import TRUSTED
from echomatch_core.methods.body_plan import BodyPlan
from echomatch_core.methods.interface import Method, MethodResult, Prepared, Query
from echomatch_core.methods.settings import EchoSettings, Tuning
from echomatch_core.model.scan_model import ScanModel
from echomatch_core.progress import Progress, silent
from echomatch_core.registration.causes import NOTHING_SHARED, cause_of_doubt
from echomatch_core.registration.search import Judged, Search
from echomatch_core.registration.subject import Subject
from echomatch_core.shapes.cache import Cache
from echomatch_core.shapes.shape import Shape
from echomatch_core.shapes.working import WorkingCopy, working_copy

_HOPELESS = 0.12  # a match of lower confidence gets no overlap at the usual threshold
_EVIDENT = 0.8  # unless so much of one shape coincides with the other
_ONE_BODY = 0.7  # the merit from which a bend is so close that no body plan could better it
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

    judged: Judged | None  # None for the body plan
    finding: Finding


class Scans(Method):
    def __init__(self, model: ScanModel, provenance: dict[str, Any], bodies: Callable[[], Method] | None) -> None:
        """`bodies` loads the method for people and animals, when that is first needed."""
        self._model, self._provenance, self._load_bodies = model, provenance, bodies
        self._identity = f"{provenance.get('sha256') or uuid.uuid4()} on {model.device}"

    @property
    def provenance(self) -> dict[str, Any]:
        return self._provenance

    @property
    def identity(self) -> str:
        return self._identity

    @property
    def model(self) -> ScanModel:
        return self._model

    @cached_property
    def bodies(self) -> Method | None:
        return self._load_bodies() if self._load_bodies else None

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
        key = (self.identity, a.shape.key, b.shape.key, a.simplify, query.pairs)
        options = query.cache.get(("hypotheses", *key), lambda: self._options(a, b, query))
        option = options[min(query.rank, len(options) - 1)]
        if (judged := option.judged) is None:
            result = self._of_bodies(a, b, replace(query, rank=0, preview=None))
            return replace(result, finding=option.finding)
        overlay = query.cache.get(("overlay", *key, option.finding.rank), lambda: _Overlap(self.model, judged))
        return self._result(overlay, option.finding, query)

    def wants_body_plan(self, search: Search) -> bool:
        has_floor = any(subject.floor.any() for subject in search.subjects)
        return self._load_bodies is not None and not has_floor and search.best.merit < _ONE_BODY

    def body_plan(self, a: Scan, b: Scan, best: Judged, cache: Cache) -> tuple[BodyPlan, MethodResult]:
        result = self._of_bodies(a, b, Query(EchoSettings(), cache))
        return BodyPlan.of(result, best), result

    def _options(self, a: Scan, b: Scan, query: Query) -> list[Option]:
        search = Search(self.model, (a.subject, b.subject), np.array(query.pairs, dtype=np.int64).reshape(-1, 2))
        floors = (a.with_floor, b.with_floor) if a.subject.floor.any() or b.subject.floor.any() else None
        watchers = [query.preview] if query.preview else []

        def show_first() -> None:
            if watchers:
                watchers.pop()(self._result(_Overlap(self.model, search.best), _finding(search, 0, True), query))

        for _ in search.steps(floors):
            show_first()
        options = [
            Option(judged, _finding(search, rank, bool(query.pairs))) for rank, judged in enumerate(search.ranked())
        ]
        rivals = search.rivals()
        if self.wants_body_plan(search):
            show_first()
            plan = self.body_plan(a, b, search.best, query.cache)[0]
            confidence = self.model.confidence("bodies", plan.figures)
            if confidence >= TRUSTED:
                scale = plan.ratio * b.subject.unit / a.subject.unit
                leads = confidence > options[0].finding.confidence - 0.2 and not (query.pairs and plan.agreement < 0.8)
                options.insert(0 if leads else 1, Option(None, Finding("body plan", scale, None, confidence)))
                rivals = int(options[1].finding.confidence >= TRUSTED) + rivals * (not leads)
        return [
            replace(own, finding=replace(own.finding, rank=rank, rivals=rivals)) for rank, own in enumerate(options)
        ]

    def _encoded(self, scan: Scan, cache: Cache) -> Prepared:
        bodies = self.bodies
        assert bodies is not None
        key = ("prepared", bodies.identity, scan.simplify, bodies.key(scan.shape))
        return cache.get(key, lambda: bodies.prepare(scan.shape, silent, scan.simplify))

    def _of_bodies(self, a: Scan, b: Scan, query: Query) -> MethodResult:
        assert self.bodies is not None
        first, second = self._encoded(a, query.cache), self._encoded(b, query.cache)
        ups = self.bodies.up(first), self.bodies.up(second)
        return replace(self.bodies.match(first, second, query), tuning=self.bodies.tuning(query.settings), ups=ups)

    def _result(self, overlap: "_Overlap", finding: Finding, query: Query) -> MethodResult:
        tuning = self.tuning(query.settings)
        both = [overlap.correspondence(side, tuning, tuning == self.tuning(EchoSettings())) for side in (0, 1)]
        if finding.warning == NOTHING_SHARED:  # a lower threshold still shows the best guess
            both = [replace(own, overlap=own.overlap * np.float32(0.4)) for own in both]
        features = [side.features for side in overlap.overlay.sides]
        first = int(overlap.swapped)
        return MethodResult(
            both[first], both[1 - first], (features[first], features[1 - first]), True, finding, fits_pairs=True
        )

    def up(self, prepared: Scan) -> Floats | None:
        return prepared.subject.up


class _Overlap:
    """The head's overlap for one hypothesis. Other settings of the echo move it, and never the map."""

    def __init__(self, model: ScanModel, judged: Judged) -> None:
        self.swapped, self.overlay = judged.attempt.swapped, judged.overlay()
        echoes = [self.overlay.usual_echo(side, model.config.neighbours, model.config.temperature) for side in (0, 1)]
        self._usual = [echo.sum(axis=1) for echo in echoes]
        self._logits = [model.overlap_logits(self.overlay.cues(side, echo)) for side, echo in enumerate(echoes)]
        self._matches = [self.overlay.matches(side) for side in (0, 1)]

    def correspondence(self, side: int, tuning: Tuning, is_usual: bool) -> Correspondence:
        subject, echo = self.overlay.sides[side].subject, self._usual[side]
        if not is_usual:
            echo = self.overlay.echo(side, _neighbours(subject.mesh, tuning), tuning.temperature).sum(axis=1)
        now, usual = (logit(0.02 + 0.96 * own) for own in (echo, self._usual[side]))
        overlap = expit(self._logits[side] + _ECHO_SAY * (now - usual)) * ~subject.floor
        nearest, points, bent = self._matches[side]
        return Correspondence(nearest, overlap.astype(np.float32), echo, points, bent)


def _neighbours(mesh: Shape, tuning: Tuning) -> Indices:
    if tuning.neighbourhood == "geodesic":
        return geodesic_neighbours(mesh, tuning.neighbours)
    return euclidean_neighbours(mesh.vertices, tuning.neighbours)


def _finding(search: Search, rank: int, told: bool) -> Finding:
    judged, confidence = search.ranked()[rank], search.confidence(rank)
    warning = None if confidence >= TRUSTED else cause_of_doubt(judged, search.rivals())
    is_hopeless = (belief := search.belief(rank)) < _HOPELESS or (belief < TRUSTED and judged.verdict.unrelated > 0)
    if is_hopeless and not rank and not told and judged.hypothesis.coinciding < _EVIDENT:
        warning = NOTHING_SHARED
    motion = judged.transform
    return Finding(
        "bent" if motion is None else "rigid", judged.scale, motion, confidence, warning, rank, search.rivals()
    )
