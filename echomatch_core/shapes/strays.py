"""Which points of a cloud lie on its surface. Each is judged by its own neighbourhood, so density may vary."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial import ConvexHull, KDTree

from echomatch_core.arrays import Floats, Indices, Mask
from echomatch_core.geometry.axes import planes
from echomatch_core.geometry.mesh import unit

_NEIGHBOURS, _OUTLINE = 12, 300  # points that tell a neighbourhood, and a hull
_CROWD = 1.35  # times the median spacing. Strays are the fewer and the sparser, so closer points are none
_CONTRAST = 0.55  # of the spacing that is found in the space between: points that are closer stand out from it
_FLAT = 0.02  # of a neighbourhood's variance across its plane: points that fill space have about 0.15
_BARE = 0.85  # of the points around, that have empty space beside them
_SURROUNDED = 0.4  # of the dense points, within the hull of those that are far sparser
_FINE = 0.13  # of the cloud's width: a few strays are all at its hull, but lie farther apart
_SPARSER = 1.7  # than its neighbours: such a point hovers over them
_REACH, _HEIGHT = 1.3, 0.3  # spacings from a point of the surface, and over its plane
_WAYS = unit(np.array([way for way in np.ndindex(3, 3, 3) if way.count(1) in (0, 2)]) - 1.0)


@dataclass(frozen=True, eq=False)
class Trusted:
    """Points that are surely of the surface, each with the disc around it in which others are too."""

    points: Floats  # (p, 3)
    normals: Floats  # (p, 3)
    reach: Floats  # (p,)
    height: Floats  # (p,)

    @cached_property
    def _tree(self) -> KDTree:
        return KDTree(self.points)

    def holds(self, points: Floats, tried: int = 3, slack: float = 0.0) -> Mask:
        """(q,) whether each lies in the disc of one of the nearest few, or within `slack` of that."""
        farthest = self.reach.max() + slack
        gaps, near = self._tree.query(points, range(1, tried + 1), distance_upper_bound=farthest, workers=-1)
        near = near.clip(max=len(self.points) - 1)
        heights = np.abs(np.einsum("qki,qki->qk", points[:, None] - self.points[near], self.normals[near]))
        return ((gaps <= self.reach[near] + slack) & (heights <= self.height[near] + slack)).any(axis=1)


def on_surface(points: Floats, clump_width: float) -> tuple[Mask, Trusted]:
    """(p,) which of some different points are no strays; and what tells that of any other point."""
    firsts, sizes = _clumps(points, clump_width)
    single = points[firsts]
    tree = KDTree(single)
    gaps, near = tree.query(single, range(2, min(_NEIGHBOURS + 1, len(single)) + 1), workers=-1)
    spacing = gaps[:, gaps.shape[1] // 4 :].mean(axis=1)
    middles, variances, normals = planes(single[near])
    height = _HEIGHT * spacing + 2 * np.sqrt(variances[:, 0].clip(min=0))
    is_level = np.abs(((single - middles) * normals).sum(axis=1)) <= height
    is_level &= spacing <= _SPARSER * np.quantile(spacing[near], 0.25, axis=1)
    crowding = spacing / np.sqrt(sizes.clip(max=np.median(np.repeat(sizes, sizes))))
    is_crowded = crowding <= _CROWD * np.median(np.repeat(crowding, sizes))
    is_flat = (variances[:, 0] / variances.sum(axis=1))[near].mean(axis=1) < _FLAT
    stands_out = spacing < _CONTRAST * _background(tree, single[~is_crowded], near.shape[1])
    trusted = is_level & (is_crowded | is_flat | stands_out | _is_bare(tree, spacing, near, ~is_crowded))
    trusted = trusted if trusted.any() else is_crowded
    found = Trusted(single[trusted], normals[trusted], _REACH * spacing[trusted], height[trusted])
    return found.holds(points), found


def _clumps(points: Floats, width: float) -> tuple[Indices, Indices]:
    """A point of each clump, none within that width of another; and how many each stands for."""
    if not width:
        return np.arange(len(points)), np.ones(len(points), dtype=np.int64)
    tree, is_taken, firsts = KDTree(points), np.zeros(len(points), dtype=bool), []
    for row in range(len(points)):
        if not is_taken[row]:
            firsts.append(row)
            is_taken[tree.query_ball_point(points[row], width)] = True
    return np.array(firsts), np.bincount(KDTree(points[firsts]).query(points, workers=-1)[1])


def _is_bare(tree: KDTree, spacing: Floats, near: Indices, sparse: Mask) -> Mask:
    """(p,) whether nearly all the sparse points around each have an empty ball beside them, as on any surface.

    A fog's outermost points have one too. So if the sparse points surround the rest, as a fog does, a ball counts only
    within their hull.
    """
    bare, asked, rows = np.zeros(len(spacing)), np.zeros(len(spacing)), np.flatnonzero(sparse)
    if len(rows) <= _NEIGHBOURS:
        return bare > 0
    points, coarse = tree.data, spacing > 2 * _CROWD * np.median(spacing)
    may_be_fog = coarse.sum() < 5 * _NEIGHBOURS or _within(points[coarse])(points[~sparse]).mean() > _SURROUNDED
    outline = np.concatenate([own[:: len(own) // _OUTLINE + 1] for own in (points[sparse], points[~sparse])])
    is_within = _within(outline)
    for way in _WAYS:
        beside = points[rows] + 1.5 * spacing[rows, None] * way
        counts = is_within(beside) | (not may_be_fog)
        asked[rows[counts]] += 1
        bare[rows[counts][tree.query(beside[counts])[0] > 1.2 * spacing[rows[counts]]]] = 1
    is_fine = (spacing < _FINE * np.linalg.norm(2 * outline.std(axis=0))) | (not may_be_fog)
    bare *= is_fine
    voting = np.maximum(bare, (asked > len(_WAYS) / 2) | (sparse & ~is_fine))  # a limb's end is left to the limb
    for _ in range(8):
        bare[rows], voting[rows] = (own[near[rows]].sum(axis=1) + own[rows] for own in (bare, voting))
    return is_fine & (bare > _BARE * voting)


def _within(points: Floats) -> Callable[[Floats], Mask]:
    """The test of lying in about their convex hull."""
    middle = points.mean(axis=0)
    sides = ConvexHull(points[:: len(points) // (2 * _OUTLINE + 2) + 1] - middle, qhull_options="QJ").equations
    return lambda others: ((others - middle) @ sides[:, :3].T + sides[:, 3]).max(axis=1) < 0


def _background(tree: KDTree, sparse: Floats, neighbours: int) -> float:
    """The spacing that is found between the sparse points: their own if they fill space, and more if it is empty."""
    if not len(sparse):
        return 0.0
    between = np.random.default_rng(0).choice(sparse, (1000, 2)).mean(axis=1)
    return float(np.quantile(tree.query(between, range(neighbours // 4 + 1, neighbours + 1))[0].mean(axis=1), 0.75))
