"""Small collections with a known truth, and methods that know it."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from echomatch_core import Shape
from echomatch_core.datasets.procedural import animal
from echomatch_core.shapes.files import save_off
from echomatch_core.shapes.shape import submesh

SAME_ORDER = """import numpy as np

def same(a, b):
    with open(__file__ + ".log", "a") as log:
        print(a.name, b.name, file=log)
    return tuple(np.arange(len(own)) if len(a) == len(b) else np.full(len(own), -1) for own in (a, b))
"""


@dataclass
class Oracle:
    """Pieces of one body, each in its own pose, frame and units. As a method, it gives their true maps."""

    shapes: list[Shape]
    origins: dict[str, np.ndarray]  # each piece's vertices, in the body

    @classmethod
    def of(cls, spans, posed=True):
        """Each span is the shares of the body's length between which a piece lies."""
        body, shapes, origins = animal(0, 2400), [], {}
        along = np.argsort(np.argsort(body.posed(0).vertices[:, 0])) / len(body.skin)
        for number, (start, end) in enumerate(spans):
            whole = body.posed(number * posed)
            piece, origins[str(number)] = submesh(
                whole, whole.faces[((along >= start) & (along < end))[whole.faces].all(1)]
            )
            turn = Rotation.random(random_state=number).as_matrix() * (1, 1000)[number == 1]
            shapes.append(Shape(piece.vertices @ turn + number, piece.faces, name=str(number)))
        return cls(shapes, origins)

    def truth(self, a, b):
        if a.name not in self.origins or b.name not in self.origins:
            return np.full(len(a), -1)
        place = np.full(10_000, -1)
        place[self.origins[b.name]] = np.arange(len(b))
        return place[self.origins[a.name]]

    def __call__(self, a, b):
        return self.truth(a, b), self.truth(b, a)

    def error(self, collection, i, j):
        """Of the true pairs from i to j, in j's extent; and the IoU."""
        a, b, match = collection.shapes[i], collection.shapes[j], collection[i, j]
        true = self.truth(a, b)
        gaps = np.linalg.norm(b.vertices[match.nearest_a_to_b] - b.vertices[true], axis=1)[true >= 0]
        inside = match.a_to_b >= 0
        return gaps.mean() / np.ptp(b.vertices, axis=0).max(), (inside & (true >= 0)).sum() / (
            inside | (true >= 0)
        ).sum()


def specimens(count):
    """In one vertex order, each longer than the one before, and in units of its own."""
    whole = animal(0, 1500).posed(0)
    return [
        Shape(whole.vertices * (1 + 0.3 * number / count, 1, 1) * (1 + number), whole.faces, name=f"s{number}")
        for number in range(count)
    ]


def write_specimens(folder, count):
    """With a method for them beside the folder, which logs its calls. Returns its name."""
    for shape in specimens(count):
        save_off(shape, folder / f"{shape.name}.off")
    (file := folder.parent / "same.py").write_text(SAME_ORDER)
    return f"{file}:same"
