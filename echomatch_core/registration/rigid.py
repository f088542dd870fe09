"""Turning, shifting and scaling one surface onto another."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from echomatch_core.arrays import Floats
from echomatch_core.geometry.axes import nearest_rotations
from echomatch_core.registration.contact import Contact
from echomatch_core.shapes.samples import Level

_NORMAL = 2.0  # the length that a unit normal counts as, where it helps to tell a turn


@dataclass(frozen=True, eq=False)
class Similarity:
    turn: Floats  # (3, 3)
    shift: Floats  # (3,)
    scale: float = 1.0

    def moved(self, points: Floats, normals: Floats) -> tuple[Floats, Floats]:
        return self.scale * points @ self.turn.T + self.shift, normals @ self.turn.T

    def undone(self, points: Floats, normals: Floats) -> Floats:
        return (points - self.shift) @ self.turn / self.scale


def best_motions(
    source: tuple[Floats, Floats], target: tuple[Floats, Floats], weights: Floats
) -> tuple[Floats, Floats]:
    """(g, 3, 3) turns and (g, 3) shifts that best carry (c, 3) points and normals over, under each row of weights."""
    weights = weights / (weights.sum(axis=1, keepdims=True) + 1e-30)
    start, end = weights @ source[0], weights @ target[0]
    products = target[0][:, :, None] * source[0][:, None] + _NORMAL**2 * target[1][:, :, None] * source[1][:, None]
    turns = nearest_rotations((weights @ products.reshape(-1, 9)).reshape(-1, 3, 3) - end[:, :, None] * start[:, None])
    return turns, end - np.einsum("gij,gj->gi", turns, start)


def aligned(source: Level, target: Level, start: Similarity, reaches: Floats, scaling: bool) -> Similarity:
    """Point-to-plane ICP: a step for each reach, beyond which a point counts little."""
    now = start
    for reach in reaches:
        points, normals = now.moved(source.points, source.normals)
        contact = Contact.of(points, normals, target)
        weights = contact.weights(reach)
        if weights.sum() < 4:
            break
        middle = weights @ points / weights.sum()
        across, arms = contact.normals, points - middle
        rows = np.column_stack([np.cross(arms, across), across, (arms * across).sum(axis=1) * scaling])
        damping = np.diag([3, 3, 3, 0.05, 0.05, 0.05, 3])
        step = np.linalg.solve((rows.T * weights) @ rows + damping, -(rows.T * weights) @ contact.height)
        turn, growth = Rotation.from_rotvec(step[:3]).as_matrix(), np.exp(step[6].clip(-0.1, 0.1))
        now = Similarity(turn @ now.turn, growth * turn @ (now.shift - middle) + middle + step[3:6], now.scale * growth)
    return now
