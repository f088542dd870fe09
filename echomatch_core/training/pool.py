"""Freshly deformed and cut pieces of the training bodies, kept on disk so that preparation resumes too."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file, save

from echomatch_core.arrays import Floats, Indices
from echomatch_core.datasets.bodies import Body, labelled_bodies
from echomatch_core.datasets.cuts import plane_cut
from echomatch_core.datasets.deformation import Deformer
from echomatch_core.datasets.samples import Sample
from echomatch_core.errors import InputError
from echomatch_core.progress import Progress, tracked
from echomatch_core.shapes.geodesics import distance_to_border
from echomatch_core.shapes.geometry import unit, vertex_normals
from echomatch_core.shapes.operators import Operators, compute_operators
from echomatch_core.shapes.shape import Shape
from echomatch_core.shapes.working import centred
from echomatch_core.storage import write_bytes
from echomatch_core.training.preset import PieceStage

Arrays = dict[str, np.ndarray]
_SMALLEST_SHARE = 0.15  # of a body's vertices


def prepared(path: Path, make: Callable[[], Arrays]) -> Arrays:
    """What `make` gives, computed only the first time."""
    if not path.exists():
        write_bytes(path, save({name: np.ascontiguousarray(array) for name, array in make().items()}))
    return load_file(path)


def prepared_bodies(folder: Path, samples: Sequence[Sample], progress: Progress) -> list[Body]:
    names = ("vertices", "faces", "labels", "reliable", "from_template")

    def make() -> Arrays:
        return {
            f"{name}{i}": getattr(body.shape if name in names[:2] else body, name)
            for i, body in enumerate(labelled_bodies(samples, progress))
            for name in names
        }

    stored = prepared(folder / "bodies.safetensors", make)
    parts = ([stored[f"{name}{i}"] for name in names] for i in range(len(stored) // len(names)))
    return [Body(Shape(vertices, faces), *rest) for vertices, faces, *rest in parts]


@dataclass(frozen=True, eq=False)
class Piece:
    """In the centred frame."""

    body: Body
    origin: Indices  # (m,) each vertex's number in the body
    points: Floats
    normals: Floats
    faces: Indices
    border: Floats  # (m,) distance to it
    operators: Operators  # with the three large arrays in float16


class Pool:
    def __init__(
        self, folder: Path, bodies: list[Body], stage: PieceStage, eigenpairs: int, seed: list[int], progress: Progress
    ) -> None:
        self._folder, self._bodies, self._size = folder, bodies, stage.pieces
        deformer = cache(lambda index: Deformer(bodies[index]))
        for index in tracked(range(stage.pieces), "Deforming and cutting", progress):
            if not self._path(index).exists():
                rng = np.random.default_rng([*seed, index])
                body, partner = index % len(bodies), bodies[rng.integers(len(bodies))]
                whole = deformer(body).deformed(partner, stage.deformation, rng)
                arrays = _cut_arrays(whole, eigenpairs, rng) | {"body": np.array([body])}
                write_bytes(self._path(index), save(arrays))

    def __len__(self) -> int:
        return self._size

    def __getitem__(self, index: int) -> Piece:
        stored = load_file(self._path(index))
        own = (stored.pop(name) for name in ("origin", "points", "normals", "faces", "border"))
        return Piece(self._bodies[stored.pop("body")[0]], *own, Operators(**stored))  # type: ignore[call-arg]

    def _path(self, index: int) -> Path:
        return self._folder / f"{index:05}.safetensors"


def _cut_arrays(whole: Shape, eigenpairs: int, rng: np.random.Generator) -> Arrays:
    for _ in range(100):
        cut = plane_cut(whole, unit(rng.normal(size=3)), rng.normal(0, 0.035))
        if cut and len(cut[0]) >= _SMALLEST_SHARE * len(whole):
            break
    else:
        raise InputError("No plane through a training body leaves a usable piece. Are its cuts PSMAL's?")
    piece = centred(cut[0])
    operators = vars(compute_operators(piece, eigenpairs, tolerance=1e-4))
    return {name: array.astype(np.float16) if array.ndim == 2 else array for name, array in operators.items()} | {
        "origin": cut[1].astype(np.int32),
        "points": piece.vertices.astype(np.float32),
        "normals": vertex_normals(piece).astype(np.float32),
        "faces": piece.faces.astype(np.int32),
        "border": distance_to_border(piece).astype(np.float32),
    }
