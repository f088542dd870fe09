"""From points on a mesh to its vertices, without turning triangles over."""

import numpy as np

from echomatch_core.arrays import Floats, Indices

_ROUNDS = 10


def untangled(candidates: Indices, faces: Indices, points: Floats, normals: Floats) -> Indices:
    """(m,) one of each vertex's (m, k) candidates, the best first. It is the first unless another flips fewer faces.

    Args:
        faces: the source's triangles that count.
        points, normals: (n, 3) of the target.
    """
    chosen, rng = candidates[:, 0].copy(), np.random.default_rng(0)
    corners = np.concatenate([np.roll(faces, -shift, axis=1) for shift in range(3)])  # each face, from each corner
    reluctance = 0.5 * np.arange(candidates.shape[1]) / candidates.shape[1]

    def flipped(a: Indices, b: Indices, c: Indices) -> np.ndarray:
        return (np.cross(points[b] - points[a], points[c] - points[a]) * (normals[a] + normals[b] + normals[c])).sum(
            -1
        ) < 0

    for _ in range(_ROUNDS):
        turn = np.zeros(len(chosen))  # no two neighbours move at once: the one that drew the higher number does
        wrong = np.unique(faces[flipped(*chosen[faces].T)])
        turn[wrong] = 1 + rng.random(len(wrong))
        moving = turn > 0
        moving[corners[turn[corners[:, 0]] < turn[corners[:, 1:]].max(axis=1), 0]] = False
        own, second, third = corners[moving[corners[:, 0]]].T
        costs = np.tile(reluctance, (len(chosen), 1))
        np.add.at(costs, own, flipped(candidates[own], chosen[second, None], chosen[third, None]))
        chosen[moving] = candidates[moving, costs[moving].argmin(axis=1)]
    return chosen
