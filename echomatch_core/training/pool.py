"""Freshly deformed and cut pieces of the training bodies, kept on disk."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file

from echomatch_core.arrays import Floats, Indices
from echomatch_core.datasets.deformation import Deformer
from echomatch_core.datasets.pieces import Cut, random_piece
from echomatch_core.progress import Progress, tracked
from echomatch_core.shapes.geodesics import distance_to_border
from echomatch_core.shapes.geometry import vertex_normals
from echomatch_core.shapes.operators import Operators, compute_operators
from echomatch_core.shapes.shape import Shape
from echomatch_core.shapes.working import centred, mended, of_usual_size
from echomatch_core.training.prepared import Arrays, keep
from echomatch_core.training.preset import PieceStage
from echomatch_core.training.sources import Group


@dataclass(frozen=True, eq=False)
class Piece:
    """In the centred frame."""

    cut: Cut
    points: Floats  # (m, 3)
    normals: Floats
    faces: Indices
    border: Floats  # (m,) distance to it
    operators: Operators  # with the three large arrays in float16


class Pool:
    def __init__(
        self,
        folder: Path,
        groups: list[Group],
        stage: PieceStage,
        eigenpairs: int,
        seed: list[int],
        progress: Progress,
    ) -> None:
        self._folder, self.groups = folder, groups
        shares = np.array([group.source.share for group in groups])
        draws = np.random.default_rng(seed).random(stage.pieces)
        self.group_of = np.searchsorted(shares.cumsum() / shares.sum(), draws)  # (pieces,)
        deformer = cache(Deformer)
        for index in tracked(
            np.argsort(self.group_of, kind="stable").tolist(), "Deforming and cutting", progress
        ):
            if not self._path(index).exists():
                rng, group = np.random.default_rng([*seed, index]), groups[self.group_of[index]]
                number, partner = rng.integers(len(group.bodies), size=2)
                body, source = group.bodies[number], group.source
                posed = deformer(body).deformed(group.bodies[partner], stage.deformation, source.joints, rng)
                piece, cut, _ = random_piece(body, posed, source.cuts, rng)
                keep(self._path(index), _piece_arrays(piece, cut, eigenpairs) | {"body": np.array([number])})

    def __len__(self) -> int:
        return len(self.group_of)

    def __getitem__(self, index: int) -> Piece:
        stored = load_file(self._path(index))
        body = self.groups[self.group_of[index]].bodies[stored.pop("body")[0]]
        cut = Cut(body, stored.pop("origin"), stored.pop("cover"))
        own = {name: stored.pop(name) for name in ("points", "normals", "faces", "border")}
        return Piece(cut, operators=Operators(**stored), **own)

    def _path(self, index: int) -> Path:
        return self._folder / f"{index:05}.safetensors"


def _piece_arrays(piece: Shape, cut: Cut, eigenpairs: int) -> Arrays:
    """Of the working copy that matching would make, but for its winding, which here is known."""
    copy = of_usual_size(piece, mended(piece, orient=False))
    mesh = centred(copy.shape)
    operators = vars(compute_operators(mesh, eigenpairs, tolerance=1e-4))
    halved = {
        name: array.clip(-1e4, 1e4).astype(np.float16) for name, array in operators.items() if array.ndim == 2
    }
    return (
        operators
        | halved
        | {
            "origin": cut.origin[copy.to_file].astype(np.int32),
            "cover": np.append(copy.from_file, -1)[cut.cover].astype(np.int32),
            "points": mesh.vertices.astype(np.float32),
            "normals": vertex_normals(mesh).astype(np.float32),
            "faces": mesh.faces.astype(np.int32),
            "border": distance_to_border(mesh).astype(np.float32),
        }
    )
