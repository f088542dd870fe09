"""`python tests/turned.py DIR CHECKPOINT [clouds]` scores a dataset with each shape turned, moved and rescaled.

With `clouds` the shapes also lose their faces; errors are still measured on the meshes.
"""

import sys

import numpy as np
from scipy.spatial.transform import Rotation

from echomatch_core import Matcher, Shape
from echomatch_core.datasets.layouts import open_dataset
from echomatch_core.evaluation.metrics import score, summarise
from echomatch_core.evaluation.predictions import predictions


class Disturbed:
    def __init__(self, name, clouds):
        self.matcher, self.clouds, self.rng = Matcher(name), clouds, np.random.default_rng(0)

    def changed(self, shape):
        points = shape.vertices @ Rotation.random(rng=self.rng).as_matrix() + self.rng.normal(size=3)
        return Shape(points * 10 ** self.rng.uniform(-3, 3), [] if self.clouds else shape.faces)

    def match(self, a, b, settings):
        return self.matcher.match(self.changed(a), self.changed(b))


if __name__ == "__main__":
    found = predictions(open_dataset(sys.argv[1]).samples, Disturbed(sys.argv[2], sys.argv[3:] == ["clouds"]))
    figures = summarise([score(pair, match) for _, pair, match in found])
    print(", ".join(f"{name} {figure:.2f}" for name, figure in figures.items()))
