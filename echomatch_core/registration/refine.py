"""Refinement: each shape is bent as rigidly as possible onto its trusted matches, which gives a new map.

Where the bent shapes lie on each other, that speaks for the overlap.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial import KDTree
from scipy.special import expit, logit

from echomatch_core.arrays import Floats, Indices
from echomatch_core.geometry.mesh import edges, lengths, smoothed, vertex_normals
from echomatch_core.maps.correspondence import Correspondence
from echomatch_core.registration.arap import Arap, Membrane, differences
from echomatch_core.registration.fitting import mutual_goals, with_normals
from echomatch_core.registration.guidance import guided
from echomatch_core.registration.rounding import untangled
from echomatch_core.shapes.shape import Shape
from echomatch_core.shapes.surface_points import projected
from echomatch_core.shapes.working import WorkingCopy
from echomatch_core.threads import side_by_side

# Lengths are in the centred frame, where an edge is about 0.015 long.
_PULL = 0.25  # of a trusted match, where an edge's stiffness is 1
_OUTLIER = 0.1  # a match that is this far from where its neighbours put it counts a quarter
_NEAR_HOME = 0.05
_FIX_WEIGHT = 100
_CANDIDATES = 5
# A logistic regression for the overlap, fitted on a held-out species: on the method's own logit, and on two gaps.
_OWN_SAY, _TOUCHING, _APART, _GAP = 0.6, 2.3, (1.7, 2.9), 0.04


@dataclass(frozen=True, eq=False)
class Refinement:
    """What becomes of one correspondence."""

    nearest: Indices
    points: Floats
    evidence: Floats  # what the registration adds to the logit of the overlap
    overruled: Floats  # the overlap where the user's pairs contradict the method; NaN elsewhere

    def applied(self, rough: Correspondence, sharpen: bool = True) -> Correspondence:
        """A probability of exactly 0 or 1 is not sharpened."""
        own = expit(_OWN_SAY * logit(rough.overlap) + self.evidence) if sharpen else rough.overlap
        overlap = np.where(np.isnan(self.overruled), own, self.overruled)
        return replace(rough, nearest=self.nearest, points=self.points, overlap=overlap)


def refined(
    rough: tuple[Correspondence, Correspondence],
    copies: tuple[WorkingCopy, WorkingCopy],
    pairs: Indices,
    features: tuple[Floats, Floats] | None = None,
) -> tuple[Refinement, Refinement]:
    """All on the working copies. `pairs` are (p, 2) true ones, and any `features` help to bend the maps to them."""
    frames = [copy.centring for copy in copies]
    meshes = [Shape((c.shape.vertices - at) * by, c.shape.faces) for c, (at, by) in zip(copies, frames, strict=True)]
    maps, trusts = [own.nearest.clip(min=0) for own in rough], [_trust(own) for own in rough]
    overlaps = [np.full(len(mesh), np.nan) for mesh in meshes]
    if len(pairs):
        maps, overlaps = _guided_both(maps, meshes, pairs, features)
        trusts = [np.where(np.isnan(new), old, new + 1e-3) for new, old in zip(overlaps, trusts, strict=True)]

    def bend(own: int) -> Shape:
        other = 1 - own
        goals, weights = mutual_goals(meshes[other].vertices, maps[own], maps[other], (trusts[own], trusts[other]))
        goals[pairs[:, own]] = meshes[other].vertices[pairs[:, other]]
        return Shape(_bent(meshes[own], goals, weights, pairs[:, own]), meshes[own].faces)

    bent = side_by_side(bend, (0, 1))
    at_rest, moved = ([with_normals(mesh) for mesh in both] for both in (meshes, bent))

    def one_way(own: int) -> Refinement:
        other = 1 - own
        inside = np.where(np.isnan(overlaps[own]), rough[own].overlap, overlaps[own]) > 0.5
        target, faces = meshes[other], meshes[own].faces
        gaps, candidates = KDTree(at_rest[other]).query(moved[own], range(1, min(_CANDIDATES, len(target)) + 1))
        nearest = untangled(candidates, faces[inside[faces].all(axis=1)], target.vertices, vertex_normals(target))
        points = projected(bent[own].vertices, candidates[:, 0], target).positions(target)
        covering_gaps = KDTree(moved[other]).query(at_rest[own])[0]
        evidence = _TOUCHING - np.tanh(np.column_stack([gaps[:, 0], covering_gaps]) / _GAP) @ _APART
        at, by = frames[other]
        return Refinement(nearest, points / by + at, evidence, overlaps[own])

    return side_by_side(one_way, (0, 1))


def _trust(own: Correspondence) -> Floats:
    """(w,) the squared probability of overlap, times the echo against what is usual there. Never quite zero."""
    trust = own.overlap**2
    if own.echo is not None and (inside := own.overlap > 0.5).any():
        trust = trust * (own.echo / (np.median(own.echo[inside]) + 1e-30)).clip(max=1.5)
    return np.where(own.nearest >= 0, trust + 1e-6, 1e-9)


def _guided_both(
    maps: list[Indices], meshes: list[Shape], pairs: Indices, features: tuple[Floats, Floats] | None
) -> tuple[list[Indices], list[Floats]]:
    """Where the pairs overrule a map its old overlap means nothing, and a vertex is in it if the new maps return it."""
    a_to_b, against_a = guided(maps[0], meshes[0], meshes[1], pairs, features)
    b_to_a, against_b = guided(maps[1], meshes[1], meshes[0], pairs[:, ::-1], features and features[::-1])

    def overlap(mesh: Shape, home: Indices, contradicted: Floats, clicked: Indices) -> Floats:
        links = edges(mesh.faces)
        returning = smoothed((lengths(mesh.vertices[home] - mesh.vertices) < _NEAR_HOME).astype(float), links, 10)
        result = np.where(smoothed(contradicted, links, 10) > 0.3, returning, np.nan)
        result[clicked] = 1
        return result

    return [a_to_b, b_to_a], [
        overlap(meshes[0], b_to_a[a_to_b], np.maximum(against_a, against_b[a_to_b]), pairs[:, 0]),
        overlap(meshes[1], a_to_b[b_to_a], np.maximum(against_b, against_a[b_to_a]), pairs[:, 1]),
    ]


def _bent(mesh: Shape, goals: Floats, weights: Floats, fixed: Indices) -> Floats:
    """(w, 3). A membrane through the goals comes first: it tells the outliers, the size, and each part's turn.

    What is not trusted keeps its shape, and so reaches past the other's border.
    """
    pairs = edges(mesh.faces)
    along, membrane = differences(pairs, len(mesh)), Membrane(pairs, 0.3 * weights)
    points = membrane.through(goals)
    counted = np.minimum(*weights[pairs.T]).clip(max=1) ** 2
    scale = (counted @ lengths(along @ points)) / (counted @ lengths(along @ mesh.vertices))
    pulls = _PULL * weights / (1 + (lengths(points - goals) / _OUTLIER) ** 2) ** 2
    pulls[fixed] = _FIX_WEIGHT
    return Arap(np.clip(scale, 0.1, 10) * mesh.vertices, pairs).fitted(points, goals, pulls, 2, membrane)
