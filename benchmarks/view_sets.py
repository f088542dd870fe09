"""How much a collection gains on direct matching, on sets of 8 views of the field test's subjects.

    .venv/bin/python benchmarks/view_sets.py DATA SEED [SUBJECT...]

DATA holds `subjects`, and the field test's scanner lies in `shared` beside the clone. Errors are the field test's.
"""

import sys
from dataclasses import dataclass, replace
from importlib import import_module
from itertools import combinations, permutations
from pathlib import Path
from typing import Any

import numpy as np
from scipy.spatial import KDTree

from echomatch_core import Collection, Match, Matcher, Shape, match_all
from echomatch_core.geometry.axes import best_similarity
from echomatch_core.geometry.mesh import lengths
from echomatch_core.shapes.remeshing import subdivided

RIGID = ("boot", "goathead", "scorpion", "koala", "demosthenes")
POSED = ("lion", "crane", "frog", "dragon", "spider", "stegosaurus")
VIEWS = 8
Matches = dict[tuple[int, int], Match]


@dataclass(frozen=True)
class ViewSet:
    shapes: list[Shape]  # each turned and moved at random
    seen: list[np.ndarray]  # their vertices, where the scanner saw them
    truth: dict[tuple[int, int], np.ndarray]
    whole: Shape
    size: float


class Remembering(Matcher):
    """So that the collection is made from the very matches that it is compared with."""

    def __init__(self) -> None:
        super().__init__()
        self._found: dict[tuple[Shape, Shape], Match] = {}

    def match(self, a: Shape, b: Shape, *rest: Any, **named: Any) -> Match:
        if (a, b) not in self._found:
            self._found[a, b] = replace(super().match(a, b, *rest, **named), embeddings=None)
        return self._found[a, b]


def view_set(data: Path, name: str, seed: int) -> ViewSet:
    sys.path.append(str(Path(__file__).resolve().parents[2] / "shared" / "field"))
    scanner, stored = import_module("scanner"), np.load(data / "subjects" / f"{name}.npz")
    poses, faces, rng = (
        stored["poses"].astype(float),
        stored["faces"].astype(int),
        np.random.default_rng([seed, *name.encode()]),
    )
    poses = poses[rng.choice(len(poses), VIEWS, replace=len(poses) < VIEWS)]
    scans, pixels = zip(*(scanner.view(pose, faces, rng) for pose in poses), strict=True)
    size = np.sqrt(scanner.area(poses[0], faces))
    truth = {
        (i, j): scanner.truth(scans[i], scans[j], poses[j], faces, 0.7 * pixels[j])
        for i, j in permutations(range(VIEWS), 2)
    }
    shapes = [
        Shape(scanner.tumble(own.vertices, size, rng), own.faces, name=f"{name}-{seed}/{i}")
        for i, own in enumerate(scans)
    ]
    return ViewSet(shapes, [own.vertices for own in scans], truth, Shape(poses[0], faces), size)


def scores(views: ViewSet, matches: Matches) -> dict[str, float]:
    """Over the pairs that share a tenth of each view; and the gap between the ways i, j, k and i, k."""
    both, pairs, gaps = matches | {(j, i): own.swapped() for (i, j), own in matches.items()}, [], []
    for pair in (pair for pair in matches if min((views.truth[way] >= 0).mean() for way in (pair, pair[::-1])) >= 0.1):
        ways = []
        for way in (pair, pair[::-1]):
            true, own, points = views.truth[way], both[way], views.shapes[way[1]].vertices
            known, inside = true >= 0, own.a_to_b >= 0
            misses = np.where(own.a.nearest >= 0, lengths(points[own.a.nearest] - points[true]) / views.size, 0.5)
            ways.append((100 * misses[known].mean(), 100 * (known & inside).sum() / (known | inside).sum()))
        pairs.append((*np.mean(ways, axis=0), both[pair].warning is None))
    for i, j, k in permutations(range(VIEWS), 3):
        first, second, direct = (both[way].a_to_b for way in ((i, j), (j, k), (i, k)))
        rows, points = (first >= 0) & (second[first] >= 0) & (direct >= 0), views.shapes[k].vertices
        gaps.append(100 * lengths(points[second[first[rows]]] - points[direct[rows]]) / views.size)
    error, iou, is_sure = np.array(pairs).T
    solved = (error <= 6) & (iou >= 60)
    figures = {"pairs": len(pairs), "error": error.mean(), "solved": solved.sum(), "unwarned": is_sure @ ~solved}
    by_triple = np.mean([own.mean() for own in gaps if len(own) > 30])
    return figures | {"cycle": np.concatenate(gaps).mean(), "cycle by triple": by_triple}


def fusion(views: ViewSet, collection: Collection) -> dict[str, float]:
    """Its mean distance from the true surface, and the share of all the views' vertices within 1 of it."""
    surface, posed, true = collection.fused(), collection.pose_of(None), views.whole
    points = best_similarity(views.shapes[posed].vertices, views.seen[posed])(surface.vertices)
    while len(true) < 400_000:  # so that its nearest vertex is as near as its nearest point
        true = subdivided(true)
    gaps = 100 * KDTree(points).query(np.concatenate(views.seen))[0] / views.size
    return {
        "distance": 100 * KDTree(true.vertices).query(points)[0].mean() / views.size,
        "covered": 100 * (gaps < 1).mean(),
    }


def measure(data: Path, seed: int, names: list[str], matcher: Matcher) -> None:
    for name in names:
        views = view_set(data, name, seed)
        direct = {(i, j): matcher.match(views.shapes[i], views.shapes[j]) for i, j in combinations(range(VIEWS), 2)}
        collection = match_all(views.shapes, matcher)
        before, after = scores(views, direct), scores(views, {pair: collection[pair] for pair in direct})
        said = [f"{key} {before[key]:.3g} -> {after[key]:.3g}" for key in before]
        said += [f"{key} {value:.3g}" for key, value in fusion(views, collection).items()] if name in RIGID else []
        print(name, f"groups {[len(group) for group in collection.layout.groups]}", *said, sep="; ", flush=True)


if __name__ == "__main__":
    measure(Path(sys.argv[1]).expanduser(), int(sys.argv[2]), sys.argv[3:] or [*RIGID, *POSED], Remembering())
