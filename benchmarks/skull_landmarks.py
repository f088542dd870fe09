"""Landmarks carried from each of four mouse skulls to the other three, beside Open3D with coherent point drift.

    .venv/bin/python benchmarks/skull_landmarks.py DATA SEED

DATA holds the field test's `subjects`. It needs `pip install open3d pycpd`. Errors are the field test's.
"""

import sys
from importlib import import_module
from itertools import permutations
from pathlib import Path

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from echomatch_core import Shape, carry_landmarks, match_all
from echomatch_core.geometry.mesh import lengths, surface_area


def main(data: Path, seed: int) -> None:
    sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))
    peers, turns = import_module("peers"), Rotation.random(4, random_state=seed).as_matrix()
    stored = [np.load(data / "subjects" / f"skull-{number}.npz") for number in range(4)]
    shapes = [Shape(own["poses"][0] @ turn.T, own["faces"]) for own, turn in zip(stored, turns, strict=True)]
    marks, sizes, collection = (
        [own["marks"] for own in stored],
        np.sqrt(list(map(surface_area, shapes))),
        match_all(shapes),
    )
    rows = []
    for i, j in permutations(range(4), 2):
        found = carry_landmarks(collection, {str(k): {i: vertex} for k, vertex in enumerate(marks[i].tolist())})
        a, b = shapes[i].vertices / sizes[i], shapes[j].vertices / sizes[j]
        moved = peers.drifted(peers.rigidly_moved(a, b, (shapes[i].faces, shapes[j].faces)), b)
        ours, theirs = found.positions[j] / sizes[j], b[KDTree(b).query(moved[marks[i]])[1]]
        there = found.vertices[j] >= 0
        rows.append([*(100 * lengths(own - b[marks[j]])[there].mean() for own in (ours, theirs)), (~there).sum()])
        print(
            f"{i} to {j}: ours {rows[-1][0]:.2f}, Open3D with CPD {rows[-1][1]:.2f}, missing {rows[-1][2]}", flush=True
        )
    print("means", np.mean(rows, axis=0).round(2), "medians", np.median(rows, axis=0).round(2))


if __name__ == "__main__":
    main(Path(sys.argv[1]).expanduser(), int(sys.argv[2]))
