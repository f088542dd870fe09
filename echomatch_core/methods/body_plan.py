"""One more hypothesis: the match of the checkpoint for people and animals, with the surfaces registered along it."""

from dataclasses import dataclass

import numpy as np
from scipy.special import logit

from echomatch_core.arrays import Floats
from echomatch_core.geometry.axes import best_similarity
from echomatch_core.geometry.mesh import even_sample
from echomatch_core.maps.correspondence import Correspondence
from echomatch_core.maps.quality import quality
from echomatch_core.methods.interface import Method
from echomatch_core.model.echomatch import EchoMatch
from echomatch_core.model.encoding import Encoding
from echomatch_core.progress import silent
from echomatch_core.registration.attempt import Subjects
from echomatch_core.registration.following import following
from echomatch_core.registration.search import Judged, Search
from echomatch_core.shapes.cache import Cache
from echomatch_core.shapes.remeshing import simplified
from echomatch_core.shapes.shape import Shape
from echomatch_core.shapes.working import unchanged, working_copy

_GLANCE = 900  # vertices
_CLOSE = 0.86  # two poses of one body have about 0.9, and two species 0.8
_NO_BODY = 0.3  # the measured confidence below which its map is not worth registering


@dataclass(frozen=True, eq=False)
class BodyPlan:
    judged: Judged
    maps: tuple[Correspondence, Correspondence]  # its own, from the first subject and from the second
    figures: Floats  # that its confidence rests on
    confidence: float

    @classmethod
    def of(cls, maps: tuple[Correspondence, Correspondence], search: Search) -> "BodyPlan | None":
        """None if the maps are poor, or if they contradict the pairs that the search was told."""
        measured = quality(unchanged(search.subjects[0].mesh), unchanged(search.subjects[1].mesh), *maps)
        if not measured.confidence > _NO_BODY:
            return None
        best, ratio = search.best, _ratio(search.subjects, maps[0])
        is_near = abs(np.log(ratio / best.attempt.ratio)) < 0.13
        attempt = best.attempt if is_near else search.attempt(ratio, follow=False)
        if attempt.defiance(followed := following(attempt, maps)) > 0.3:
            return None
        # Not the judge's figures: it doubts every bend from one species to another.
        figures = np.array([logit(np.clip(measured.confidence, 0.02, 0.98)), 5 * np.nan_to_num(measured.torn, nan=1)])
        confidence = search.model.confidence("bodies", figures)
        return cls(search.judged(attempt, followed), maps, figures, confidence)

    @property
    def is_one_body(self) -> bool:
        """Whether the surfaces coincide closely enough to correct its map. Those of two species do not."""
        return self.judged.hypothesis.figures["source close"] > _CLOSE


def likeness(bodies: Method, shape: Shape, cache: Cache) -> float:
    """About 0.6 for a part of a person or a four-legged animal, and under 0.2 for a boot, a skull or a spider.

    It is how much of the spread of a coarse copy's places on the template is explained by turning it as a whole.
    """

    def measured() -> float:
        mesh = working_copy(shape, "centred").shape
        if shape.is_cloud:
            coarse = Shape(mesh.vertices[even_sample(mesh.vertices, 2 * _GLANCE)], mesh.faces[:0], name=shape.name)
        else:
            coarse = simplified(mesh, _GLANCE) if len(mesh) > _GLANCE else mesh
        encoding, model = bodies.prepare(coarse, silent, True), bodies.model
        if not isinstance(encoding, Encoding) or not isinstance(model, EchoMatch) or model.compass is None:
            return 1.0
        points, places = encoding.working.shape.vertices, encoding.features @ model.compass.cpu().numpy()
        misses = best_similarity(points, places)(points) - places
        return float(1 - misses.var(axis=0).sum() / places.var(axis=0).sum())

    return cache.get(("likeness", bodies.identity, shape.key), measured)


def _ratio(subjects: Subjects, own: Correspondence) -> float:
    """By the spread of its overlap; if it has next to none, of the vertices that come nearest."""
    rows = np.flatnonzero(own.overlap >= min(0.5, float(np.quantile(own.overlap, 0.97))))
    ends = subjects[0].mesh.vertices[rows], subjects[1].mesh.vertices[own.nearest[rows]]
    before, after = (x.var(axis=0).sum() + 1e-12 for x in ends)
    return float(np.sqrt(after / before).clip(0.05, 20))
