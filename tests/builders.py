"""Small inputs that several test files build."""

import numpy as np
import trimesh

from echomatch_core import Shape
from echomatch_core.shapes.files import save_off

TINY_NET = "{width: 8, blocks: 2, normed: true, regions: 3, dropout: 0.2}"
TINY_MODEL = [f"model.extractor={TINY_NET}", f"model.head={TINY_NET}", "model.features=8", "model.eigenpairs=12"]
TINY_HEAD = ["head.steps=4", "head.pieces=4", "head.pairs=2", "head.vertices=64"]
TINY_FAST = [
    *TINY_MODEL,
    *TINY_HEAD,
    "anchors.steps=8",
    "anchors.pieces=4",
    "anchors.anchors=16",
    "anchors.vertices=64",
]
TINY_FAST += ["validate_every=4", "validation_pairs=1"]


def write_map(path, matches):
    path.parent.mkdir(parents=True, exist_ok=True)
    np.savetxt(path, matches, "%d")


def write_pair(folder, pair, a, b):
    for shape, truth, name, other in ((pair.a, pair.truth.a, a, b), (pair.b, pair.truth.b, b, a)):
        save_off(shape, folder / "shapes" / f"{name}.off")
        write_map(folder / "maps" / f"{name}_{other}.vts", truth.as_map(len(shape)))


def sphere(subdivisions=3):
    mesh = trimesh.creation.icosphere(subdivisions)
    return Shape(mesh.vertices, mesh.faces)


def box():
    mesh = trimesh.creation.box((1, 0.6, 0.4))
    return Shape(mesh.vertices, mesh.faces)


def grid(count, size=1.0):
    """A flat square in the plane y = 0, about the origin."""
    x, z = np.meshgrid(*[np.linspace(-size / 2, size / 2, count)] * 2, indexing="ij")
    corner = np.arange(count * count).reshape(count, count)[:-1, :-1].ravel()
    faces = [
        np.stack([corner, corner + 1, corner + count + 1], 1),
        np.stack([corner, corner + count + 1, corner + count], 1),
    ]
    return Shape(np.stack([x.ravel(), 0 * x.ravel(), z.ravel()], 1), np.concatenate(faces))


def joined(*shapes):
    starts = np.cumsum([0, *map(len, shapes)])
    faces = [shape.faces + start for shape, start in zip(shapes, starts, strict=False)]
    return Shape(np.concatenate([shape.vertices for shape in shapes]), np.concatenate(faces))


def on_a_floor(shape):
    """The animal, whose -y is up, over a floor that it does not touch."""
    floor = grid(24, 0.9)
    return joined(shape, Shape(floor.vertices + np.array([0, shape.vertices[:, 1].max() + 0.02, 0]), floor.faces))
