"""Refinement: each shape is bent as rigidly as possible onto its trusted matches, which gives a new map."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree

from echomatch_core.arrays import Floats, Indices
from echomatch_core.geometry.mesh import edges, lengths, smoothed, vertex_normals
from echomatch_core.maps.correspondence import Correspondence
from echomatch_core.registration.arap import Arap, differences, factorised
from echomatch_core.registration.guidance import guided
from echomatch_core.registration.rounding import untangled
from echomatch_core.shapes.shape import Shape
from echomatch_core.shapes.surface_points import projected
from echomatch_core.shapes.working import WorkingCopy
from echomatch_core.threads import side_by_side

# Lengths are in the centred frame, where an edge is about 0.015 long.
_PULL = 0.2  # of a trusted match, where an edge's stiffness is 1
_OUTLIER = 0.06  # a match that is this far from where its neighbours put it counts a quarter
_NORMAL = 0.02  # what a unit of difference in the normals counts as
_NEAR_HOME = 0.05
_FIX_WEIGHT = 100
_CANDIDATES = 5


@dataclass(frozen=True, eq=False)
class Refinement:
    """What becomes of one correspondence."""

    nearest: Indices
    points: Floats
    overlap: Floats  # NaN where the method's own stands, as it does unless the user's pairs say otherwise

    def applied(self, rough: Correspondence) -> Correspondence:
        overlap = np.where(np.isnan(self.overlap), rough.overlap, self.overlap)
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

    def one_way(own: int) -> Refinement:
        other = 1 - own
        votes = sparse.csr_array(
            (trusts[other], (maps[other], np.arange(len(meshes[other])))), (len(meshes[own]), len(meshes[other]))
        )
        weights = trusts[own] + votes.sum(axis=1)  # the map back has its say too
        goals = (trusts[own][:, None] * meshes[other].vertices[maps[own]] + votes @ meshes[other].vertices) / weights[
            :, None
        ]
        goals[pairs[:, own]] = meshes[other].vertices[pairs[:, other]]
        inside = np.where(np.isnan(overlaps[own]), rough[own].overlap, overlaps[own]) > 0.5
        bent = _bent(meshes[own], goals, weights, pairs[:, own])
        nearest, points = _projected(Shape(bent, meshes[own].faces), meshes[other], inside)
        at, by = frames[other]
        return Refinement(nearest, points / by + at, overlaps[own])

    return side_by_side(one_way, (0, 1))


def _trust(own: Correspondence) -> Floats:
    """(w,) the probability of overlap, times the echo against what is usual in the overlap. Never quite zero."""
    trust = own.overlap
    if own.echo is not None and (inside := own.overlap > 0.5).any():
        trust = trust * (own.echo / (np.median(own.echo[inside]) + 1e-30)).clip(max=1.5)
    return np.where(own.nearest >= 0, trust + 1e-3, 1e-9)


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
    """(w, 3). A membrane through the goals comes first: it tells the outliers, the size, and each part's turn."""
    pairs = edges(mesh.faces)
    along = differences(pairs, len(mesh))
    points = factorised(along.T @ along + sparse.diags_array(0.3 * weights)).solve(0.3 * weights[:, None] * goals)
    counted = np.minimum(*weights[pairs.T]).clip(max=1) ** 2
    scale = (counted @ lengths(along @ points)) / (counted @ lengths(along @ mesh.vertices))
    arap = Arap(np.clip(scale, 0.1, 10) * mesh.vertices, pairs)
    for _ in range(2):
        pulls = _PULL * weights / (1 + (lengths(points - goals) / _OUTLIER) ** 2) ** 2
        pulls[fixed] = _FIX_WEIGHT
        points = arap.fitted(points, goals, pulls, rounds=1)
    return points


def _projected(bent: Shape, target: Shape, inside: np.ndarray) -> tuple[Indices, Floats]:
    normals = vertex_normals(target)
    tree = KDTree(np.hstack([target.vertices, _NORMAL * normals]))
    asked = np.hstack([bent.vertices, _NORMAL * vertex_normals(bent)])
    candidates = tree.query(asked, list(range(1, min(_CANDIDATES, len(target)) + 1)))[1]
    nearest = untangled(candidates, bent.faces[inside[bent.faces].all(axis=1)], target.vertices, normals)
    return nearest, projected(bent.vertices, candidates[:, 0], target).positions(target)
