"""Ordering millions of keys or points, and finding those that are equal."""

import numpy as np

from echomatch_core.arrays import Floats, Indices, blocks

_MIXERS = np.array([0x9E3779B97F4A7C15, 0xC2B2AE3D27D4EB4F, 0x165667B19E3779F9], dtype=np.uint64)
_SPREAD = np.array([int(f"{cell:b}", 8) for cell in range(1024)])  # two zeros between any two bits


def stable_order(keys: Indices) -> Indices:
    """A stable `argsort` of keys that are not negative. Each is packed with its row: `sort` is vectorised."""
    bits, order = len(keys).bit_length(), None
    for shift in range(0, max(1, int(keys.max(initial=0)).bit_length()), 64 - bits):
        packed = (keys if order is None else keys[order]).astype(np.uint64)
        packed >>= shift
        packed <<= bits
        packed |= np.arange(len(keys), dtype=np.uint32)
        packed.sort()
        packed &= (1 << bits) - 1
        order = packed.view(np.int64) if order is None else order[packed.view(np.int64)]
    assert order is not None
    return order


def curve_order(points: Floats) -> Indices:
    """Along a curve that fills their box (Morton's), so that those which follow one another are mostly close."""
    x, y, z = (along - along.min() for along in points.T)
    side = (max(x.max(), y.max(), z.max()) or 1) / 1023
    x, y, z = (_SPREAD.take((along / side).astype(np.int64), mode="clip") for along in (x, y, z))
    return stable_order(x | (y << 1) | (z << 2))


def equal_neighbours(keys: Indices) -> tuple[Indices, Indices]:
    """Pairs of positions that chain together all equal keys, in the order of the keys."""
    order = stable_order(keys).astype(np.int32)
    same = np.concatenate([np.diff(keys[order[some.start : some.stop + 1]]) == 0 for some in blocks(len(keys))])
    return order[:-1][same], order[1:][same]


def distinct_rows(points: Floats) -> tuple[Indices, Indices]:
    """The first row of each different point, by z, y and x; and (p,) each row's place among those."""
    hashes = np.concatenate([_hashed(points[some]) for some in blocks(len(points))])
    firsts, place = _runs(points, stable_order(hashes))  # that leaves the slow sort hardly any copies
    order = np.lexsort((firsts, *points[firsts].T))
    distinct, exact = _runs(points[firsts], order)
    return firsts[distinct], exact[place]


def _hashed(points: Floats) -> Indices:
    bits = (points.astype(np.float64) + 0.0).view(np.uint64)  # the sum has no negative zero
    return (((bits ^ (bits >> 29)) @ _MIXERS) >> 32).astype(np.uint32)


def _runs(points: Floats, order: Indices) -> tuple[Indices, Indices]:
    """The first row of each run of equal points in that order, and (p,) each row's run."""
    is_new = np.ones(len(points), dtype=bool)
    for some in blocks(len(points)):
        rows = points.take(order[some.start : some.stop + 1], axis=0)
        x, y, z = (rows[1:] != rows[:-1]).T
        is_new[1:][some] = x | y | z
    place = np.empty(len(points), dtype=np.int64)
    place[order] = is_new.cumsum(dtype=np.int32) - 1
    return order[is_new], place
