"""Links between groups that no pair connects. Each group's fused surface has more in common than any of its pieces."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import combinations, islice, product

import numpy as np
from scipy.spatial import KDTree
from scipy.special import expit, logit

from echomatch_core.collection.cycles import JOINING
from echomatch_core.collection.fusion import fused
from echomatch_core.collection.layout import Layout
from echomatch_core.collection.links import Link, Pair
from echomatch_core.collection.pieces import Piece
from echomatch_core.geometry.axes import best_similarity
from echomatch_core.geometry.mesh import vertex_normals
from echomatch_core.matching.match import Match
from echomatch_core.matching.transfer import Transfer
from echomatch_core.progress import Progress, tracked
from echomatch_core.shapes.disk_cache import Arrays
from echomatch_core.shapes.shape import Shape

_MOST_TRIED = 12  # pairs of groups
_MOST_ADDED = 4  # links for each, beside the pairs that were matched
_MISSABLE, _DOUBT = 0.2, 12.0  # the overlap that a direct match may miss; and the logits that each unit beyond costs
_LEAST_SHARED = 0.01  # of a surface, for a map to lay it on the other


def bend_of(match: Match, a: Shape, b: Shape) -> Arrays:
    """All that a bridge needs of the match of two fused surfaces; nothing if it has found nothing."""
    if match.a.bent is None and match.overlap_share(0) < _LEAST_SHARED:
        return {}
    figures = np.array([np.nan_to_num(match.confidence), match.transform is not None])
    return {"bent": Transfer(match, a, b).registered(), "figures": figures}


def bridges(
    layout: Layout, direct: dict[Pair, Link], bend: Callable[[Shape, Shape], Arrays], progress: Progress
) -> dict[Pair, Link]:
    """They take the place of the direct links between the groups, and join them if they are to be trusted."""
    groups, surfaces = layout.groups, {}
    tried = list(islice((pair for pair in combinations(groups, 2) if len(pair[0]) > 1), _MOST_TRIED))
    links: dict[Pair, Link] = {}
    for large, small in tracked(tried, "Matching the groups", progress):
        for group in (group for group in (large, small) if group not in surfaces):
            surfaces[group] = fused([layout.pieces[index] for index in group], "a group", detailed=False)
        if found := bend(surfaces[small], surfaces[large]):
            moved = dict(zip(small, _moved(layout, small, surfaces[small], found["bent"]), strict=True))
            links |= _doubted(_links(layout, moved, large, *found["figures"].tolist()), direct)
    return links


def _doubted(links: dict[Pair, Link], direct: dict[Pair, Link]) -> dict[Pair, Link]:
    """Had the pieces shared so much, their own matches would have found it. One side is then taken for the other."""
    if not (tried := [pair for pair in links if pair in direct]):
        return links
    excess = max(0.0, float(np.mean([links[pair].overlap for pair in tried])) - _MISSABLE)
    missed = max(0.0, 1 - max(direct[pair].confidence for pair in tried) / JOINING)
    confidence = float(expit(logit(links[tried[0]].confidence) - _DOUBT * excess * missed))
    if confidence < JOINING and excess > 0.1:
        return {}
    return {pair: replace(link, confidence=confidence) for pair, link in links.items()}


def _moved(layout: Layout, group: tuple[int, ...], surface: Shape, bent: np.ndarray) -> Iterator[Piece]:
    reach, move = layout.pieces[group[0]].edge, best_similarity(surface.vertices, bent)
    tree = KDTree(np.column_stack([surface.vertices, reach * vertex_normals(surface)]))
    shifts, normals = bent - move(surface.vertices), vertex_normals(Shape(bent, surface.faces))
    for piece in (layout.pieces[index] for index in group):
        under = tree.query(np.column_stack([piece.points, reach * piece.normals]))[1]
        yield replace(
            piece, points=move(piece.points) + shifts[under], normals=normals[under], is_rigid=False, sites=None
        )


def _links(
    layout: Layout, moved: dict[int, Piece], large: tuple[int, ...], confidence: float, is_rigid: float
) -> dict[Pair, Link]:
    def shared(ends: Pair) -> float:
        own = moved[ends[0]]
        return float(layout.pieces[ends[1]].covers(own.points[::20], own.normals[::20]).mean())

    matched = set(map(tuple, layout.pairs.tolist()))
    ranked, links = sorted(product(moved, large), key=shared, reverse=True), {}
    for rank, (i, j) in enumerate(ranked):
        if rank < _MOST_ADDED or (min(i, j), max(i, j)) in matched:
            own, other = moved[i], replace(layout.pieces[j], sites=None)
            link = Link(own.onto(other), other.onto(own), confidence, bool(is_rigid), False, np.empty((0, 2), int))
            links[min(i, j), max(i, j)] = link if i < j else link.swapped()
    return links
