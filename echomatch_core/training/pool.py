"""Freshly deformed and cut pieces of the training bodies, kept on disk."""

from dataclasses import dataclass, fields
from functools import partial
from pathlib import Path

import numpy as np
import torch
from safetensors.numpy import load_file
from scipy.spatial.transform import Rotation

from echomatch_core.arrays import Floats, Indices
from echomatch_core.datasets.deformation import Deformer
from echomatch_core.datasets.pieces import Cut, random_piece
from echomatch_core.geometry.mesh import vertex_normals
from echomatch_core.geometry.operators import Operators
from echomatch_core.model.config import DinoConfig
from echomatch_core.model.echomatch import EchoMatch
from echomatch_core.model.features.dino import dino_features, stood_up, training_setting
from echomatch_core.progress import tracked
from echomatch_core.shapes.cache import Cache
from echomatch_core.shapes.clouds import distance_to_border
from echomatch_core.shapes.operators import compute_operators
from echomatch_core.shapes.shape import Shape
from echomatch_core.shapes.working import centred, mended, of_usual_size
from echomatch_core.training.objective import Context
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
    dino: Floats  # (m, c) float16; c is 0 for a model without DINOv2


class Pool:
    def __init__(self, name: str, groups: list[Group], stage: PieceStage, stream: int, context: Context) -> None:
        """`stream` keeps the stages' random numbers apart."""
        self._folder, self.groups, seed = context.scratch / name, groups, [context.preset.seed, stream]
        shares = np.array([group.source.share for group in groups])
        firsts = np.arange(stage.pieces) // stage.of_one_body * stage.of_one_body  # whose body each piece takes
        draws = np.random.default_rng(seed).random(stage.pieces)[firsts]
        self.group_of = np.searchsorted(shares.cumsum() / shares.sum(), draws)  # (pieces,)

        def draw(index: int) -> tuple[np.random.Generator, Group, int, int]:
            rng, group = np.random.default_rng([*seed, index]), groups[self.group_of[index]]
            number, partner = rng.integers(len(group.bodies), size=2).tolist()
            return rng, group, number, partner

        numbers = [draw(index)[2] for index in firsts.tolist()]
        self._bodies = [groups[group].bodies[n] for group, n in zip(self.group_of, numbers, strict=True)]
        kins = [f"{group} {body.kin}" for group, body in zip(self.group_of, self._bodies, strict=True)]
        self.kin_of = np.unique(kins, return_inverse=True)[1]  # equal where the true map is known well
        deformers = Cache(0)  # it keeps only the latest
        by_body = np.lexsort(np.array([numbers, self.group_of])).tolist()
        for index in tracked(context.processes.share(by_body), "Deforming and cutting", context.progress):
            if not self._path(index).exists():
                (rng, group, _, partner), body = draw(index), self._bodies[index]
                how = group.source
                posed = deformers.get(body, partial(Deformer, body)).deformed(
                    group.bodies[partner], stage.deformation, how.joints, rng, how.bend, how.parts
                )
                piece, cut, _ = random_piece(body, posed, how.cuts, rng)
                keep(self._path(index), _piece_arrays(piece, cut, context.model, rng))
        context.processes.wait()

    def __len__(self) -> int:
        return len(self.group_of)

    def __getitem__(self, index: int) -> Piece:
        stored = load_file(self._path(index))
        operators = Operators(*(stored[field.name] for field in fields(Operators)))
        own = {name: stored[name] for name in ("points", "normals", "faces", "border")}
        own["dino"] = stored.get("dino", own["points"][:, :0])
        return Piece(Cut(self._bodies[index], stored["origin"], stored["cover"]), operators=operators, **own)

    def _path(self, index: int) -> Path:
        return self._folder / f"{index:05}.safetensors"


def _piece_arrays(piece: Shape, cut: Cut, model: EchoMatch, rng: np.random.Generator) -> Arrays:
    """Of the working copy that matching would make, but for its winding, which here is known."""
    copy = of_usual_size(piece, mended(piece, orient=False))
    mesh = centred(copy.shape)
    operators = vars(compute_operators(mesh, model.config.eigenpairs, tolerance=1e-4))
    halved = {name: array.clip(-1e4, 1e4).astype(np.float16) for name, array in operators.items() if array.ndim == 2}
    return (
        operators
        | halved
        | ({"dino": _dino_of(mesh, config, model.device, rng)} if (config := model.config.dino) else {})
        | {
            "origin": cut.origin[copy.to_file].astype(np.int32),
            "cover": np.append(copy.from_file, -1)[cut.cover].astype(np.int32),
            "points": mesh.vertices.astype(np.float32),
            "normals": vertex_normals(mesh).astype(np.float32),
            "faces": mesh.faces.astype(np.int32),
            "border": distance_to_border(mesh).astype(np.float32),
        }
    )


def _dino_of(mesh: Shape, config: DinoConfig, device: torch.device, rng: np.random.Generator) -> Floats:
    """Seen facing any way, and a little tilted."""
    turn = Rotation.from_rotvec(rng.normal(0, 0.1, 3)) * Rotation.from_rotvec((0, rng.uniform(-np.pi, np.pi), 0))
    turned = Shape(stood_up(mesh, config).vertices @ turn.as_matrix().T, mesh.faces)
    return dino_features(turned, training_setting(config), device).astype(np.float16)
