"""Which points of a cloud lie on its surface. Each is judged by its own neighbourhood, so density may vary."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial import KDTree

from echomatch_core.arrays import Floats, Indices, Mask
from echomatch_core.geometry.mesh import groups, unit

_NEIGHBOURS, _MOST_FRAMES = 12, 24
_APART = 2.5  # a point's neighbours are one clump with it if the next is so many times as far
_CROWD = 1.35  # times the median spacing. Strays are the fewer and the sparser, so closer points are none
_CONTRAST = 0.55  # of the spacing that is found in the space between: points that are closer stand out from it
_FLAT = 0.02  # of a neighbourhood's variance across its plane: points that fill space have about 0.15
_BARE = 0.85  # of the points around, that have empty space beside them: in a fog, only the outermost do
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


def on_surface(points: Floats) -> tuple[Mask, Trusted]:
    """(p,) which of some different points are no strays; and what tells that of any other point."""
    firsts, sizes = _clumps(points)
    single = points[firsts]
    tree = KDTree(single)
    gaps, near = tree.query(single, range(2, min(_NEIGHBOURS + 1, len(single)) + 1), workers=-1)
    spacing = gaps[:, gaps.shape[1] // 4 :].mean(axis=1)
    middles = single[near].mean(axis=1)
    offsets = single[near] - middles[:, None]
    variances, axes = np.linalg.eigh(offsets.mT @ offsets / near.shape[1])
    height = _HEIGHT * spacing + 2 * np.sqrt(variances[:, 0].clip(min=0))
    is_level = np.abs(((single - middles) * axes[..., 0]).sum(axis=1)) <= height
    is_level &= spacing <= _SPARSER * np.quantile(spacing[near], 0.25, axis=1)
    crowding = spacing / np.sqrt(sizes.clip(max=np.median(np.repeat(sizes, sizes))))
    is_crowded = crowding <= _CROWD * np.median(np.repeat(crowding, sizes))
    is_flat = (variances[:, 0] / variances.sum(axis=1))[near].mean(axis=1) < _FLAT
    stands_out = spacing < _CONTRAST * _background(tree, single[~is_crowded], near.shape[1])
    trusted = is_level & (is_crowded | is_flat | stands_out | _is_bare(tree, spacing, near, ~is_crowded))
    trusted = trusted if trusted.any() else is_crowded
    found = Trusted(single[trusted], axes[trusted, :, 0], _REACH * spacing[trusted], height[trusted])
    return found.holds(points), found


def _clumps(points: Floats) -> tuple[Indices, Indices]:
    """The first point of each clump, and its size. Merged frames show one spot several times, a little apart."""
    if len(points) < 10 * _MOST_FRAMES:
        return np.arange(len(points)), np.ones(len(points), dtype=np.int64)
    gaps, near = KDTree(points).query(points, range(2, _MOST_FRAMES + 2), workers=-1)
    is_last = gaps[:, 1:] > _APART * gaps[:, :-1]
    within = is_last[:, ::-1].cumsum(axis=1)[:, ::-1] > 0
    width = np.median((gaps[:, :-1] * within).max(axis=1))  # 0 unless most points are in clumps, which may then touch
    own, rank = np.nonzero(within | (gaps[:, :-1] < width))
    clump = groups(len(points), np.stack([own, near[own, rank]], axis=1))
    _, firsts, sizes = np.unique(clump, return_index=True, return_counts=True)
    return (firsts, sizes) if len(firsts) > _NEIGHBOURS else (np.arange(len(points)), np.ones_like(clump))


def _is_bare(tree: KDTree, spacing: Floats, near: Indices, sparse: Mask) -> Mask:
    """(p,) whether nearly all the sparse points around each have an empty ball beside them, as on any surface."""
    bare, counted, rows = np.zeros(len(spacing)), sparse.astype(float), np.flatnonzero(sparse)
    beside = tree.data[rows, None] + 1.5 * spacing[rows, None, None] * _WAYS
    bare[rows] = tree.query(beside, workers=-1)[0].max(axis=1) > 1.2 * spacing[rows]
    for _ in range(4):
        bare[rows], counted[rows] = (own[near[rows]].sum(axis=1) + own[rows] for own in (bare, counted))
    return bare > _BARE * counted


def _background(tree: KDTree, sparse: Floats, neighbours: int) -> float:
    """The spacing that is found between the sparse points: their own if they fill space, and more if it is empty."""
    if not len(sparse):
        return 0.0
    between = np.random.default_rng(0).choice(sparse, (1000, 2)).mean(axis=1)
    return float(np.quantile(tree.query(between, range(neighbours // 4 + 1, neighbours + 1))[0].mean(axis=1), 0.75))
