"""`python tests/turned.py DIR CHECKPOINT` scores a dataset with each shape turned, moved and rescaled at random."""

import sys

import numpy as np
from scipy.spatial.transform import Rotation

from echomatch_core import Matcher, Shape
from echomatch_core.datasets.layouts import open_dataset
from echomatch_core.evaluation.metrics import score, summarise


def disturbed(shape, rng):
    points = shape.vertices @ Rotation.random(rng=rng).as_matrix() + rng.normal(size=3)
    return Shape(points * 10 ** rng.uniform(-3, 3), shape.faces)


if __name__ == "__main__":
    rng, matcher, scores = np.random.default_rng(0), Matcher(sys.argv[2]), []
    for sample in open_dataset(sys.argv[1]).samples:
        pair = sample.load()
        scores.append(score(pair, matcher.match(disturbed(pair.a, rng), disturbed(pair.b, rng))))
    print(", ".join(f"{name} {figure:.2f}" for name, figure in summarise(scores).items()))
