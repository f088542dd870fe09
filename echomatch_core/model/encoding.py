"""One shape, taken as far as it can be without the other: working copy, operators, features."""

import hashlib
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from echomatch_core.arrays import Floats, Indices
from echomatch_core.geometry.mesh import vertex_normals
from echomatch_core.model.basis import Basis
from echomatch_core.model.config import ModelConfig
from echomatch_core.model.echomatch import EchoMatch
from echomatch_core.model.features.coordinates import poses
from echomatch_core.model.features.inputs import feature_inputs, joined_inputs, users_features
from echomatch_core.model.surface import Surface
from echomatch_core.model.tiling import Tiling
from echomatch_core.progress import Progress, silent
from echomatch_core.shapes.clouds import distance_to_border
from echomatch_core.shapes.operators import cached_neighbours, working_operators
from echomatch_core.shapes.shape import Shape
from echomatch_core.shapes.working import WorkingCopy, working_copy


@dataclass(frozen=True, eq=False)
class Geometry:
    """All that the model needs of a shape and that no weights change."""

    working: WorkingCopy
    basis: Basis
    mass: Floats
    border: Tensor  # (w,) distance to it; all zero for a model that makes no use of it
    _tilings: dict[tuple[str, int], Tiling] = field(default_factory=dict)  # the last one

    @classmethod
    def of(
        cls, shape: Shape, config: ModelConfig, device: torch.device, progress: Progress = silent, simplify: bool = True
    ) -> "Geometry":
        progress("Preparing the mesh", 0, 3)
        working = working_copy(shape, config.frame, simplify)
        progress("Computing operators", 1, 3)
        operators = working_operators(working, config.eigenpairs, config.links_pieces)
        mesh, wanted = working.shape, config.cues or not config.head
        border = distance_to_border(mesh, working.of_cloud) if wanted else np.zeros(len(mesh))
        on_device = torch.tensor(border, dtype=torch.float32, device=device)
        return cls(working, Basis.of(operators, device), operators.mass, on_device)

    @cached_property
    def normals(self) -> Floats:
        return vertex_normals(self.working.shape)

    @property
    def size(self) -> int:
        """Roughly, in bytes."""
        return 7 * self.basis.values.nbytes

    def tiling(self, kind: str, count: int) -> Tiling:
        if (found := self._tilings.get((kind, count))) is None:
            found = Tiling.of(self.working.shape.vertices, self.neighbours(kind, count), self.border.device)
            self._tilings.clear()
            self._tilings[kind, count] = found
        return found

    def neighbours(self, kind: str, count: int) -> Indices:
        return cached_neighbours(self.working.shape, kind, 1 << (count - 1).bit_length())[:, :count]


@dataclass(frozen=True, eq=False)
class Encoding:
    geometry: Geometry
    surface: Surface
    key: str  # equal for two encodings, by one model, that are alike

    @property
    def working(self) -> WorkingCopy:
        return self.geometry.working

    @cached_property
    def features(self) -> Floats:
        """(w, c) of unit length."""
        return self.surface.unit.cpu().numpy()


def encoding_key(config: ModelConfig, shape: Shape) -> str:
    own = users_features(config, shape)
    return shape.key + ("" if own is None else hashlib.sha256(own.tobytes()).hexdigest())


def encode(model: EchoMatch, shape: Shape, progress: Progress = silent, simplify: bool = True) -> Encoding:
    own = Geometry.of(shape, model.config, model.device, progress, simplify)
    given = feature_inputs(model.config, shape, own.working, model.device, progress)
    progress("Extracting features", 2, 3)
    features = extract(model, own.working.shape.vertices, own.normals, own.mass, own.basis, given)
    return Encoding(own, Surface(features, own.border), f"{encoding_key(model.config, shape)} {simplify}")


@torch.no_grad()
def extract(model: EchoMatch, points: Floats, normals: Floats, mass: Floats, basis: Basis, given: Floats) -> Tensor:
    """(m, c) the extractor's output, averaged over the model's poses. `given` are the `feature_inputs`."""
    turns = poses(model.config, points, mass)
    inputs = np.stack([joined_inputs(model.config, points @ turn, normals @ turn, given) for turn in turns])
    batch = torch.from_numpy(inputs).to(model.device)
    ways = (False, True) if model.config.mirror else (False,)
    if batch.is_cpu:  # one pose at a time stays in the cache
        return torch.stack([model.features(x, basis, way) for way in ways for x in batch]).mean(dim=0)
    return torch.cat([model.features(batch, basis, way) for way in ways]).mean(dim=0)
