"""Searches among a few thousand points, where trying all of them is quicker than a tree."""

import numpy as np

from echomatch_core.arrays import Floats, Indices
from echomatch_core.geometry.compiled import compiled
from echomatch_core.geometry.sorting import curve_order

_OPPOSED = np.float32(-0.5)  # the cosine below which two normals are of the two sides of a thin part
_BOX = 128  # neighbouring points, which a new sample that is far from their box need not visit


def columns(*parts: Floats) -> Floats:
    """(c, n) float32: (n, ...) arrays side by side, as the searches want them."""
    return np.ascontiguousarray(np.column_stack(parts).T, dtype=np.float32)


def farthest_first(oriented: Floats, count: int, least_gap: float) -> tuple[Indices, Floats]:
    """Up to `count` points, each the farthest from those before it, and how far that is.

    The two sides of a thin part are sampled apart.

    Args:
        oriented: (6, n) points and unit normals.
    """
    order = curve_order(oriented[:3].T)
    order = np.append(order, np.repeat(order[-1], -len(order) % _BOX)).reshape(-1, _BOX)
    boxed = np.ascontiguousarray(oriented[:, order].transpose(1, 0, 2))
    bounds = np.ascontiguousarray(np.hstack([boxed[:, :3].min(axis=2), boxed[:, :3].max(axis=2)]).T)
    return _farthest_first(oriented, boxed, order, bounds, int(count), float(least_gap))


@compiled
def _farthest_first(
    oriented: Floats, boxed: Floats, order: Indices, bounds: Floats, count: int, least_gap: float
) -> tuple[Indices, Floats]:
    """The points come once more in (b, 6, k) boxes, with (b, k) their numbers and (6, b) the boxes' corners."""
    x, y, z = oriented[0], oriented[1], oriented[2]
    chosen, gaps = np.empty(min(count, len(x)), dtype=np.int64), np.empty(min(count, len(x)))
    squares, largest = np.full(order.shape, np.float32(1e30)), np.full(len(order), np.float32(1e30))
    bits = squares.view(np.int32)  # which order as the squares do, and whose largest is found several at a time
    largest_bits, best, apart = largest.view(np.int32), np.zeros(len(order), dtype=np.int64), np.empty_like(largest)
    last, widest = np.int64(np.argmax((x - x.mean()) ** 2 + (y - y.mean()) ** 2 + (z - z.mean()) ** 2)), np.int64(0)
    for rank in range(len(chosen)):
        chosen[rank], gaps[rank] = last, np.sqrt(largest[widest])
        if gaps[rank] <= least_gap:
            return chosen[:rank], gaps[:rank]
        px, py, pz, pu, pv, pw = x[last], y[last], z[last], oriented[3, last], oriented[4, last], oriented[5, last]
        for box in range(len(order)):
            dx = px - min(max(px, bounds[0, box]), bounds[3, box])
            dy = py - min(max(py, bounds[1, box]), bounds[4, box])
            dz = pz - min(max(pz, bounds[2, box]), bounds[5, box])
            apart[box] = np.float32(0.999) * (dx * dx + dy * dy + dz * dz)
        for box in range(len(order)):
            if apart[box] > largest[box]:
                continue
            for i in range(_BOX):
                square = (boxed[box, 0, i] - px) ** 2 + (boxed[box, 1, i] - py) ** 2 + (boxed[box, 2, i] - pz) ** 2
                facing = boxed[box, 3, i] * pu + boxed[box, 4, i] * pv + boxed[box, 5, i] * pw
                squares[box, i] = square if (facing > _OPPOSED) & (square < squares[box, i]) else squares[box, i]
            top = np.int64(0)
            for i in range(_BOX):
                top = np.maximum(top, (np.int64(bits[box, i]) << 32) | order[box, i])
            best[box], largest_bits[box] = top, top >> 32
        top = np.int64(0)
        for box in range(len(order)):
            top = np.maximum(top, best[box])
        last, widest = top & 0xFFFFFFFF, np.int64(0)
        while best[widest] != top:
            widest += 1
    return chosen, gaps


@compiled
def _squares(query: Floats, among: Floats, out: Floats) -> None:
    x, y, z, u, v, w = among[0], among[1], among[2], among[3], among[4], among[5]
    px, py, pz, pu, pv, pw = query[0], query[1], query[2], query[3], query[4], query[5]
    for j in range(len(out)):
        apart = (x[j] - px) ** 2 + (y[j] - py) ** 2 + (z[j] - pz) ** 2
        out[j] = apart + (u[j] - pu) ** 2 + (v[j] - pv) ** 2 + (w[j] - pw) ** 2


@compiled
def least(values: Floats) -> int:
    """Where the least of some float32 values is, none of which is negative."""
    bits, best = values.view(np.int32), np.int64(1) << 62
    for j in range(len(bits)):
        best = min(best, (np.int64(bits[j]) << 32) | j)
    return int(best & 0xFFFFFFFF)


@compiled
def k_nearest(queries: Floats, among: Floats, count: int) -> tuple[Indices, Floats]:
    """(q, count) nearest first, and their distances, for (6, q) queries among (6, n) points.

    Where there are too few, the nearest stands for the rest, at a great distance.
    """
    size = queries.shape[1]
    found, squares = np.zeros((size, count), dtype=np.int64), np.full((size, count), np.float32(1e12))
    row = np.empty(among.shape[1], dtype=np.float32)
    for i in range(size):
        _squares(queries[:, i], among, row)
        found[i] = least(row)
        if count == 1:
            squares[i, 0] = row[found[i, 0]]
            continue
        near, kept = found[i], squares[i]
        for j in range(len(row)):
            if row[j] < kept[count - 1]:
                place = count - 1
                while place > 0 and kept[place - 1] > row[j]:
                    near[place], kept[place] = near[place - 1], kept[place - 1]
                    place -= 1
                near[place], kept[place] = j, row[j]
    return found, np.sqrt(squares)


@compiled
def shortest_paths(lengths: Floats) -> Floats:
    """(n, n) from the float32 lengths of all direct steps (Floyd and Warshall)."""
    paths = lengths.copy()
    for via in range(len(paths)):
        onward = paths[via].copy()
        for start in range(len(paths)):
            row, first = paths[start], paths[start, via]
            for end in range(len(row)):
                row[end] = min(row[end], first + onward[end])
    return paths
