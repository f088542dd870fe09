"""How far to trust each link, given whether it agrees with the ways round through third shapes."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import permutations

import numpy as np
from scipy.special import expit, logit

from echomatch_core.collection.links import Link, Pair, both_ways
from echomatch_core.geometry.mesh import lengths
from echomatch_core.shapes.shape import Shape

JOINING = 0.5  # the trust from which a link puts two shapes in one group
SURE = 0.8
_IF_RIGID, _IF_BENT = 1.2, -2.0  # in logits
_IF_THIN, _THIN, _WIDE, _LEAST_BELIEVED = 1.5, 0.2, 0.5, 0.2  # logits; two overlaps; a confidence
_NEAR = 0.07  # in the centred frame, where an edge is about 0.015 long
_MOST_RAISED = 0.3  # in logits: like shapes are matched wrongly alike, so a triangle that closes proves little
_TELLING = 0.05  # of a shape; a triangle whose three shapes share less counts for less
_DENIED = 0.5  # what a vertex counts for that goes round, though the direct map says that it has no match
_CLOSES = 0.97  # the chance that a triangle of right links does


def trusts(links: dict[Pair, Link], meshes: Sequence[Shape]) -> dict[Pair, float]:
    """From 0 to 1: each link's confidence, less the blame for the triangles that do not close."""
    usable = {pair: link for pair, link in links.items() if link.is_usable}
    number, directed = {pair: index for index, pair in enumerate(usable)}, both_ways(usable)
    partners = defaultdict(set)
    for i, j in directed:
        partners[i].add(j)
    triangles = [(i, j, k) for i, j in usable for k in sorted(partners[i] & partners[j]) if k > j]
    sides = np.array([[number[i, j], number[j, k], number[i, k]] for i, j, k in triangles], dtype=int).reshape(-1, 3)
    found = np.array([_closure(triangle, directed, meshes) for triangle in triangles]).reshape(-1, 2)
    closed, weight = found[:, :1], found[:, 1:]

    rigid = rigid_members(usable)
    prior = np.array([20.0 if own.is_fixed else prior_logit(own, set(pair) <= rigid) for pair, own in usable.items()])
    for_it = np.bincount(sides.ravel(), np.repeat(closed * weight, 3), len(prior))
    belief, against = (prior := prior + _MOST_RAISED * for_it.clip(max=1)), np.zeros(sides.shape)
    for _ in range(20):
        right = expit(belief[sides] - against)
        others = np.roll(right, 1, axis=1) * np.roll(right, 2, axis=1)
        against = (against + weight * (1 - closed) * np.log(1 - _CLOSES * others)) / 2
        belief = prior + np.bincount(sides.ravel(), against.ravel(), len(prior))
    return dict.fromkeys(links, 0.0) | dict(zip(usable, expit(belief).tolist(), strict=True))


def rigid_members(links: dict[Pair, Link]) -> set[int]:
    """If nearly all the sure links are rigid, these are scans of one rigid thing: the shapes that have such a link."""
    sure = [pair for pair, link in links.items() if link.confidence >= SURE and link.is_usable]
    rigid = [pair for pair in sure if links[pair].is_rigid]
    return {index for pair in rigid for index in pair} if len(rigid) >= max(2, 0.8 * len(sure)) else set()


def prior_logit(link: Link, of_rigid_thing: bool) -> float:
    """Its confidence allows for things that bend. Of a rigid one, a rigid fit is likelier, and a bent one suspect."""
    return own_logit(link) + of_rigid_thing * (_IF_RIGID if link.is_rigid else _IF_BENT)


def own_logit(link: Link) -> float:
    """Within a collection, a doubtful match is mostly right if it is thin. A wide one takes one side for the other."""
    thinness = np.clip((_WIDE - link.overlap) / (_WIDE - _THIN), 0, 1) * (link.confidence > _LEAST_BELIEVED)
    return float(logit(np.clip(link.confidence, 0.02, 0.98)) + _IF_THIN * thinness)


def _closure(triangle: tuple[int, int, int], links: dict[Pair, Link], meshes: Sequence[Shape]) -> tuple[float, float]:
    """From 0 to 1: whether the ways round end where the direct maps do, and how much there is to tell that by."""
    agreed = compared = 0.0
    for i, j, k in permutations(triangle):
        direct, round_about = links[i, k].there, links[i, j].there.composed(links[j, k].there)
        arrives = round_about.masked(0.5) >= 0
        near = lengths(direct.positions(meshes[k]) - round_about.positions(meshes[k])) < _NEAR
        near &= direct.nearest >= 0
        says = arrives * np.where(near | direct.inside(0.5), 1, _DENIED)
        agreed, compared = agreed + (says * near).mean() / 6, compared + says.mean() / 6
    return float(np.clip(2.5 * agreed / (compared + 1e-12) - 0.5, 0, 1)), compared / (compared + _TELLING)
