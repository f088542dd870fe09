"""From a cloud as it was scanned to an even sample of its surface."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from echomatch_core.arrays import Floats, Indices, Mask
from echomatch_core.errors import InputError
from echomatch_core.geometry.sorting import distinct_rows
from echomatch_core.shapes.denoising import denoised_cloud
from echomatch_core.shapes.shape import Shape
from echomatch_core.shapes.strays import Trusted, on_surface

_FEWEST = 13  # points that make a surface
_MOST, _SAMPLED = 6000, 3000  # a cloud of more points is thinned to so many
_JUDGED = 40_000  # points, drawn at random, that tell where the surface is
_CLUMPED = 0.3  # of the spacing of a quarter as many points. On an evenly covered surface that is 0.5
_MOST_FRAMES = 40
_BUNCHED = 0.72  # of the spacing at a wider scale: a grid comes down to 0.78, and clumps further
_PILE = 4  # points at the origin that are no coincidence


@dataclass(frozen=True, eq=False)
class Thinned:
    kept: Indices  # ascending
    points: Floats  # (k, 3) where those are, or would be without noise
    trusted: Trusted  # which tells the cloud's strays
    was_noisy: bool


def invalid_points(shape: Shape) -> Mask:
    """(m,) the pixels with no depth, which many cameras put at the origin."""
    at_origin = ~shape.vertices.any(axis=1) & shape.used
    return at_origin & (at_origin.sum() >= _PILE)


def thinned(shape: Shape, simplify: bool) -> Thinned:
    """Without copies, strays, heavy noise and the clumps of merged frames; and with `simplify`, of a bounded size."""
    among: Indices = np.flatnonzero(shape.used & ~invalid_points(shape))
    if simplify and len(among) > 10 * _JUDGED:
        among = _drawn(among, 10 * _JUDGED)
    among = among[np.sort(distinct_rows(shape.vertices[among])[0])] if len(among) else among
    among = _drawn(among, _JUDGED) if simplify else among
    _check_count(shape, among)
    width = _clump_width(shape.vertices[among])
    is_kept, trusted = on_surface(shape.vertices[among], width)
    among = among[is_kept]

    def sample(points: Floats) -> Indices:
        if len(points) <= _MOST:
            return _evenly(points, _MOST, width)
        return _evenly(points, _SAMPLED, width) if simplify else np.arange(len(points))

    rows = sample(points := shape.vertices[among])
    if was_noisy := (calm := denoised_cloud(points, rows)) is not points:
        rows = sample(calm)
    _check_count(shape, rows)
    return Thinned(among[rows], calm[rows], trusted, was_noisy)


def _drawn(among: Indices, most: int) -> Indices:
    return among if len(among) <= most else np.sort(np.random.default_rng(0).choice(among, most, replace=False))


def _check_count(shape: Shape, among: Indices) -> None:
    if len(among) < _FEWEST:
        raise InputError(f"{shape.name}: has no faces, and {len(among)} different points are too few for a surface.")


def _clump_width(points: Floats) -> float:
    """Merged frames show one spot several times, a little apart. 0 if the points do not come in such clumps."""
    if (most := min(_MOST_FRAMES, len(points) // 100)) < 2:
        return 0.0
    gaps = np.median(KDTree(points).query(points[:: len(points) // 1000 + 1], range(2, 3 * most + 2))[0], axis=0)
    spacings = gaps / np.sqrt(np.arange(1, len(gaps) + 1))  # which is constant on an evenly covered surface
    mates = int(spacings[:most].argmin())
    return (
        1.5 * float(gaps[mates]) if spacings[mates] < _BUNCHED * spacings[2 * mates + 2 : 3 * mates + 6].mean() else 0.0
    )


def _evenly(points: Floats, most: int, clump_width: float) -> Indices:
    """Farthest first, until all that is left lies in clumps, on scan lines or in one dense corner."""
    from echomatch_core.geometry.searches import columns, farthest_first  # Numba is slow to import

    size = np.ptp(points, axis=0).max() or 1.0
    points = (points - points.mean(axis=0)) / size
    chosen, gaps = farthest_first(columns(points, np.zeros_like(points)), most, clump_width / size)
    ranks = np.arange(min(200, len(gaps)), len(gaps))
    if len(clumped := ranks[gaps[ranks] < _CLUMPED * gaps[ranks // 4]]):
        chosen = chosen[: clumped[0]]
    if len(points) < 3 * len(chosen):
        return np.sort(chosen)
    # The farthest points are the noisiest, so each gives way to the most central of those that it stands for.
    cell = KDTree(points[chosen]).query(points, workers=-1)[1]
    means = np.stack([np.bincount(cell, along) for along in points.T], axis=1) / np.bincount(cell)[:, None]
    order = np.lexsort((((points - means[cell]) ** 2).sum(axis=1), cell))
    return np.sort(order[np.searchsorted(cell[order], np.arange(len(chosen)))])
