"""Procedural hands: a kind of shape that no bundled checkpoint has seen.

`python tests/hands.py DIR` writes `DIR/scans`, twelve hands that share no vertex order, and `DIR/unseen`,
one more hand in ten poses.
"""

import sys
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from echomatch_core import Shape
from echomatch_core.shapes.files import save_off
from echomatch_core.shapes.isosurface import isosurface

# Each finger's knuckle, its direction in degrees from +y, its length and its radius; the thumb first.
FINGERS = [((-0.33, -0.1), 52, 0.55, 0.085), ((-0.27, 0.4), 11, 0.66, 0.07), ((-0.08, 0.44), 1, 0.74, 0.072)]
FINGERS += [((0.11, 0.41), -9, 0.68, 0.068), ((0.28, 0.33), -22, 0.52, 0.06)]


def capsule(points, start, end, radius):
    along = ((points - start) @ (end - start) / ((end - start) @ (end - start))).clip(0, 1)
    return np.linalg.norm(points - start - along[:, None] * (end - start), axis=1) - radius


def hand(seed, vertices=4000):
    """A function from a pose's seed to a right hand. Its poses share their vertex order."""
    rng = np.random.default_rng(seed)
    wrist, fingers = np.array([0, -0.4, 0]), []
    for (x, y), degrees, length, radius in FINGERS:
        angle, knuckle = np.radians(degrees + rng.uniform(-2, 2)), np.array([x, y, 0.1 * (y < 0)])
        direction = np.array([-np.sin(angle), np.cos(angle), 0.35 * (y < 0)])
        fingers.append(
            (knuckle, direction / np.linalg.norm(direction), *(np.array([length, radius]) * rng.uniform(0.88, 1.12, 2)))
        )
    arm = rng.uniform(0.25, 0.5)

    def distance(points):
        parts = [capsule(points * (1, 1, 1.3), wrist, wrist - (0, arm, 0), 0.2)]
        for knuckle, direction, length, radius in fingers:
            parts.append(capsule(points, wrist + knuckle * (0.4, 0, 0), knuckle, 1.35 * radius))
            parts.append(capsule(points, knuckle, knuckle + length * direction, radius))
        return -np.logaddexp.reduce(-70 * np.array(parts)) / 70

    skin = isosurface(distance, np.array([(-1, -1.2, -0.25), (0.7, 1.45, 0.5)]), 0.024, vertices + 7 * seed)
    nearest = np.argmin([capsule(skin.vertices, k, k + n * d, r) for k, d, n, r in fingers], axis=0)

    def posed(pose):
        curls, points = np.random.default_rng([seed, pose]).uniform(-0.05, 0.6, 5), skin.vertices.copy()
        for index, (knuckle, direction, length, _) in enumerate(fingers):
            axis, reach = np.cross(direction, (0, 0, 1)), (skin.vertices - knuckle) @ direction / length
            for joint in (0.7, 0.4, 0.08):
                share = ((reach - joint) / 0.2 + 0.5).clip(0, 1) * (nearest == index)
                pivot = knuckle + joint * length * direction
                points = pivot + Rotation.from_rotvec(share[:, None] * curls[index] * axis).apply(points - pivot)
        return Shape(points, skin.faces, name=f"hand {seed}")

    return posed


if __name__ == "__main__":
    folder, unseen = Path(sys.argv[1]), hand(12)
    for number in range(12):
        save_off(hand(number)(0), folder / "scans" / f"hand{number}.off")
    for number in range(10):
        save_off(unseen(number), folder / "unseen" / f"pose{number}.off")
