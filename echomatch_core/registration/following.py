"""Registering along a map that is given, such as a body plan's. The surfaces then correct it in the small."""

from dataclasses import replace

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist
from scipy.special import logsumexp

from echomatch_core.arrays import Floats, Indices
from echomatch_core.geometry.searches import columns
from echomatch_core.maps.correspondence import Correspondence
from echomatch_core.registration.attempt import Attempt
from echomatch_core.registration.bending import bent_toward
from echomatch_core.registration.growth import grown, settled
from echomatch_core.registration.hypothesis import Hypothesis
from echomatch_core.registration.proposals import Proposals
from echomatch_core.registration.subject import Subject
from echomatch_core.shapes.samples import Pyramid

_DOUBT = 1.0  # of the given map, in spacings
_NETWORK = 0.3  # the say that the network's own proposals keep


def following(attempt: Attempt, maps: tuple[Correspondence, Correspondence]) -> Hypothesis:
    """`maps` are from the first subject's mesh to the second's, and back."""
    proposals, (own, other) = attempt.proposals, attempt.source_and_target
    source, target = proposals.source, proposals.target
    forth, back = maps[::-1] if attempt.swapped else maps
    there, chances = _on_samples(forth, (own, other), (source, target))
    returning = _on_samples(back, (other, own), (target, source))
    guided = _guided(proposals, (there, chances), returning).told(proposals.known)
    sure = chances * (chances >= 0.5 * chances.max())  # what has no partner must keep its form
    start = bent_toward(source, (target.middle.points[there], target.middle.normals[there]), sure)
    trusted = np.flatnonzero(chances[: len(source.coarse)] >= 0.5 * chances[: len(source.coarse)].max())
    return Hypothesis(guided, settled(guided, grown(guided, start, trusted)))


def _on_samples(
    given: Correspondence, subjects: tuple[Subject, Subject], pyramids: tuple[Pyramid, Pyramid]
) -> tuple[Indices, Floats]:
    """Each middle point's match among the other's, and the chance that it has one."""
    (own, other), (source, target) = subjects, pyramids
    vertices = np.column_stack([(own.mesh.vertices - source.origin) / source.unit, 0.75 * own.normals])
    rows = KDTree(vertices).query(np.column_stack([source.middle.points, 0.75 * source.middle.normals]))[1]
    found = given.nearest[rows]
    return target.nearest_middle(other.mesh.vertices[found], other.normals[found]), given.overlap[rows] + 1e-4


def _guided(proposals: Proposals, forth: tuple[Indices, Floats], back: tuple[Indices, Floats]) -> Proposals:
    def near(pyramid: Pyramid, found: Indices, chances: Floats) -> Floats:
        points = columns(pyramid.middle.points, pyramid.middle.normals).T
        return np.log(chances)[:, None] - cdist(points[found], points, "sqeuclidean") / (2 * _DOUBT**2)

    prior = np.logaddexp(near(proposals.target, *forth), near(proposals.source, *back).T)
    logs = prior + _NETWORK * proposals.logs.clip(min=-10)
    logs += (prior.max(axis=1).clip(max=0) - logsumexp(logs, axis=1))[:, None]
    return replace(proposals, logs=logs.clip(-25, 0).astype(np.float32), shared=(forth[1], back[1]))
