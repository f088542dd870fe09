"""Simulated pairs put through the registration, with how right each hypothesis was."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import expit

from echomatch_core.arrays import Floats, Mask
from echomatch_core.datasets.scan_pairs import PlacedScan, shown
from echomatch_core.geometry.mesh import lengths
from echomatch_core.methods.scans import Scan, Scans
from echomatch_core.progress import silent
from echomatch_core.registration.attempt import guessed_ratio, stated_ratio
from echomatch_core.registration.search import Judged, Search
from echomatch_core.shapes.shape import Shape
from echomatch_core.training.prepared import Arrays
from echomatch_core.training.scan_sources import ScanSources

SOLVED_ERROR, SOLVED_IOU = 0.06, 0.6  # a match within these is right; the error is over the root of the subject's area
_UNRELATED, _CLOUDS, _OTHER_UNITS = 0.13, 0.08, 0.25  # shares of the pairs
_VERTICES = 300  # of each scan, that the head learns from


@dataclass(frozen=True, eq=False)
class Trial:
    relation: str
    placed: tuple[PlacedScan, PlacedScan]
    scans: tuple[Scan, Scan]

    @classmethod
    def drawn(cls, method: Scans, sources: ScanSources, rng: np.random.Generator) -> "Trial":
        relation, a, b = sources.pair(rng, _UNRELATED, floors=True)
        factor = np.exp(
            rng.uniform(-3, 3) if rng.random() < _OTHER_UNITS else rng.normal(0, 0.2) * (relation == "kind")
        )
        as_clouds, scans = rng.random() < _CLOUDS, []
        for own, size in ((a, 1), (b, factor)):
            is_even = (
                np.std(sides := lengths(np.subtract(*own.shape.vertices[own.shape.faces.T[:2]]))) < 0.5 * sides.mean()
            )
            shape = Shape(own.shape.vertices * size, own.shape.faces[: 0 if as_clouds and is_even else None])
            scans.append(method.prepare(shape, silent, True))
        return cls(relation, (a, b), (scans[0], scans[1]))

    @cached_property
    def places(self) -> list[Floats]:
        """(w, 6) of each working copy's vertices."""
        return [own.places[scan.working.to_file] for own, scan in zip(self.placed, self.scans, strict=True)]

    @cached_property
    def _surfaces(self) -> list[Floats]:
        """The places of each scan's vertices, and of its samples."""
        return [np.concatenate([self.placed[side].places, self._sampled(side)]) for side in (0, 1)]

    def _sampled(self, side: int) -> Floats:
        subject = self.scans[side].subject
        return subject.samples.places.blend(self.places[side], subject.mesh)

    def shared(self, side: int, places: Floats) -> Floats:
        """From 0 to 1: whether the other scan shows these places too."""
        return shown(places, self._surfaces[1 - side])

    @cached_property
    def _sample_truth(self) -> list[tuple[Floats, Mask]]:
        sampled = [self._sampled(side) for side in (0, 1)]
        return [(own, self.shared(side, own[:2500]) > 0.5) for side, own in enumerate(sampled)]

    def scores(self, judged: Judged) -> tuple[float, float]:
        """The error and about the IoU of a hypothesis."""
        if any(own is not scan.subject for own, scan in zip(judged.attempt.subjects, self.scans, strict=True)):
            return 1.0, 0.0  # of a scan that was turned inside out, or that kept its floor
        figures = []
        for side, fit in zip((1, 0) if judged.attempt.swapped else (0, 1), judged.hypothesis.fits, strict=True):
            (own, shared), (other, _) = self._sample_truth[side], self._sample_truth[1 - side]
            count = min(len(fit.partners), len(shared))
            inside = fit.contact.weights(1.2)[:count] > 0.3
            figures.append(_error_and_iou(own[:count], other[fit.contact.nearest[:count]], shared[:count], inside))
        error, iou = np.mean(figures, axis=0)
        return float(error), float(iou)

    def is_right(self, error: float, iou: float) -> float:
        """Softly. Where two of a kind overlap is vague, and counts less."""
        return float(
            expit((SOLVED_ERROR - error) / 0.005)
            * expit((iou - SOLVED_IOU + (0.2 if self.relation == "kind" else 0.04)) / 0.03)
        )

    def record(self, method: Scans, rng: np.random.Generator) -> Arrays:
        """Many hypotheses' figures with their true verdicts, and some vertices' cues with their true overlap."""
        search = Search(method.model, (self.scans[0].subject, self.scans[1].subject))
        guess = guessed_ratio(search.subjects)
        stated = stated_ratio(search.subjects, guess)
        search.explore(search.attempt(stated or guess, follow=not stated), to_the_end=True)
        if rng.random() < 0.3:
            search.explore(search.attempt(guess * rng.choice([0.6, 1, 1.7]), rng.choice([1400, 2100])), to_the_end=True)
        verdicts = []
        for judged in search.found:
            error, iou = self.scores(judged)
            exact = judged.hypothesis.is_rigid and self.relation == "rigid" and error < 0.015
            verdicts.append(
                (self.is_right(error, iou), iou * np.exp(-error / 0.08), exact, self.relation == "unrelated")
            )
        figures = [list(judged.hypothesis.figures.values()) for judged in search.found]
        record = {"figures": np.array(figures, dtype=np.float32), "verdicts": np.array(verdicts, dtype=np.float32)}
        best = int((record["verdicts"][:, 1:3].sum(axis=1) + rng.normal(0, 0.04, len(verdicts))).argmax())
        return record | (self._cues(method, search.found[best], rng) if verdicts[best][0] > 0.1 else {})

    def _cues(self, method: Scans, judged: Judged, rng: np.random.Generator) -> Arrays:
        overlay, config, cues, shared = judged.overlay(), method.model.config, [], []
        for index, side in enumerate((1, 0) if judged.attempt.swapped else (0, 1)):
            rows = rng.choice(np.flatnonzero(~self.scans[side].subject.floor), _VERTICES)
            cues.append(overlay.cues(index, overlay.usual_echo(index, config.neighbours, config.temperature))[rows])
            shared.append(self.shared(side, self.places[side][rows]))
        return {"cues": np.concatenate(cues), "shared": np.concatenate(shared).astype(np.float32)[:, None]}


def _error_and_iou(own: Floats, matched: Floats, shared: Mask, inside: Mask) -> tuple[float, float]:
    if not shared.any():
        return 1.0, 0.0
    error = lengths(own[shared, :3] - matched[shared, :3]).clip(max=0.5).mean()
    return float(error), float((shared & inside).sum() / (shared | inside).sum())
