"""A pyramid as the scan network sees it: numbers that no turn or shift changes, and that a mirror does."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from echomatch_core.arrays import Floats, Indices
from echomatch_core.geometry.compiled import compiled
from echomatch_core.shapes.samples import Level, Pyramid

EDGE_NUMBERS, PAIR_NUMBERS = 6, 16
_COARSE_NEIGHBOURS = 24


@dataclass(frozen=True, eq=False)
class Patches:
    """Each point's neighbours, as seen from its tangent plane."""

    neighbours: Tensor  # (n, k)
    numbers: Tensor  # (n, k, 6)
    harmonics: Tensor  # (n, 5, k) a window, and that times the cosine and sine of the angle and of twice it

    @classmethod
    def of(cls, own: Level, among: Level, neighbours: Indices, reach: float, device: torch.device) -> "Patches":
        arrays = _patches(own.points, own.normals, among.points, among.normals, neighbours, reach)
        return cls(*(torch.from_numpy(array).to(device) for array in (neighbours, *arrays)))


@dataclass(frozen=True, eq=False)
class ScanInputs:
    fine: Patches  # of the middle points, among the fine ones
    middle: Patches
    pooled: Patches  # of the coarse points, among the middle ones
    coarse: Patches
    pairs: Tensor  # (coarse, coarse, 16)
    spread: Tensor  # (middle, coarse) interpolates

    @classmethod
    def of(cls, pyramid: Pyramid, device: torch.device) -> "ScanInputs":
        fine, middle, coarse = pyramid.fine, pyramid.middle, pyramid.coarse
        spread = np.zeros((len(middle), len(coarse)), dtype=np.float32)
        np.add.at(spread, (np.arange(len(middle))[:, None], pyramid.owners[0]), pyramid.owners[1])
        wide = coarse.nearest(coarse.points, coarse.normals, _COARSE_NEIGHBOURS)[0]
        return cls(
            Patches.of(middle, fine, pyramid.in_fine, 1.5, device),
            Patches.of(middle, middle, pyramid.around, 2.5, device),
            Patches.of(coarse, middle, pyramid.in_middle, 2.5, device),
            Patches.of(coarse, coarse, wide, 6.0, device),
            torch.from_numpy(_pairs(coarse.points, coarse.normals, pyramid.paths)).to(device),
            torch.from_numpy(spread).to(device),
        )


@compiled
def _patches(
    points: Floats, normals: Floats, others: Floats, their_normals: Floats, neighbours: Indices, reach: float
) -> tuple[Floats, Floats]:
    count, size = neighbours.shape
    numbers = np.empty((count, size, EDGE_NUMBERS), dtype=np.float32)
    harmonics = np.empty((count, 5, size), dtype=np.float32)
    for i in range(count):
        nx, ny, nz = normals[i]
        sign = 1.0 if nz >= 0 else -1.0  # any two tangents will do; these have no singular case
        a = -1 / (sign + nz)
        ux, uy, uz, vx, vy, vz = (
            1 + sign * nx * nx * a,
            sign * nx * ny * a,
            -sign * nx,
            nx * ny * a,
            sign + ny * ny * a,
            -ny,
        )
        for k in range(size):
            j = neighbours[i, k]
            dx, dy, dz = others[j, 0] - points[i, 0], others[j, 1] - points[i, 1], others[j, 2] - points[i, 2]
            mx, my, mz = their_normals[j, 0], their_normals[j, 1], their_normals[j, 2]
            x, y = (dx * ux + dy * uy + dz * uz) / reach, (dx * vx + dy * vy + dz * vz) / reach
            z, p, q = (dx * nx + dy * ny + dz * nz) / reach, mx * ux + my * uy + mz * uz, mx * vx + my * vy + mz * vz
            flat, far = np.sqrt(x * x + y * y + 0.01), np.sqrt(x * x + y * y + z * z + 0.01)
            c, s, window = x / flat, y / flat, 2 / (size * (1 + far**4))
            numbers[i, k, 0], numbers[i, k, 1] = 3 * min(far, 2.0) - 2, 3 * z / far
            numbers[i, k, 2], numbers[i, k, 3] = 2 * (mx * nx + my * ny + mz * nz) - 1, 2.5 * (p * c + q * s)
            numbers[i, k, 4], numbers[i, k, 5] = 3 * (q * c - p * s), 3 * max(-1.0, min(z, 1.0))
            harmonics[i, 0, k], harmonics[i, 1, k], harmonics[i, 2, k] = window, 2 * window * c, 2 * window * s
            harmonics[i, 3, k], harmonics[i, 4, k] = 2 * window * (c * c - s * s), 4 * window * c * s
    return numbers, harmonics


@compiled
def _pairs(points: Floats, normals: Floats, paths: Floats) -> Floats:
    """Two distances with their waves, and the angles of the two normals and the line between the points."""
    result = np.empty((len(points), len(points), PAIR_NUMBERS), dtype=np.float32)
    for i in range(len(points)):
        nx, ny, nz = normals[i]
        for j in range(i + 1):
            dx, dy, dz = points[j, 0] - points[i, 0], points[j, 1] - points[i, 1], points[j, 2] - points[i, 2]
            mx, my, mz = normals[j, 0], normals[j, 1], normals[j, 2]
            far, out = np.sqrt(dx * dx + dy * dy + dz * dz + 1), result[i, j]
            out[0], out[1] = 1.5 * (nx * dx + ny * dy + nz * dz) / far, -1.5 * (mx * dx + my * dy + mz * dz) / far
            out[2] = 1.5 * (nx * mx + ny * my + nz * mz)
            out[3] = 2 * (dx * (ny * mz - nz * my) + dy * (nz * mx - nx * mz) + dz * (nx * my - ny * mx)) / far
            for start, length in ((4, far), (10, paths[i, j] + 1.0)):
                log = np.log(np.float32(length + 2))
                c, s = np.cos(np.float32(3) * log), np.sin(np.float32(3) * log)
                out[start], out[start + 1], out[start + 2], out[start + 3] = 1.5 * log - 4, 6 / (length + 2) - 0.5, c, s
                out[start + 4], out[start + 5] = c * c - s * s, 2 * c * s
            for k in range(PAIR_NUMBERS):
                result[j, i, k] = out[k]
            result[j, i, 0], result[j, i, 1] = out[1], out[0]
    return result
