"""One shape, taken as far as it can be without the other: working copy, operators, features."""

from dataclasses import dataclass, field
from functools import cached_property

import torch
from torch import Tensor

from echomatch_core.arrays import Floats, Indices
from echomatch_core.features.coordinates import coordinate_inputs, poses
from echomatch_core.features.own import own_inputs
from echomatch_core.matching.embedding import Embedding
from echomatch_core.model.basis import Basis
from echomatch_core.model.echo import Tiling
from echomatch_core.model.echomatch import EchoMatch, Surface
from echomatch_core.progress import Progress, silent
from echomatch_core.shapes.cache import cached_operators
from echomatch_core.shapes.geodesics import distance_to_border
from echomatch_core.shapes.geometry import vertex_normals
from echomatch_core.shapes.neighbourhoods import euclidean_neighbours, geodesic_neighbours
from echomatch_core.shapes.shape import Shape
from echomatch_core.shapes.working import WorkingCopy, working_copy


@dataclass(frozen=True, eq=False)
class Encoding:
    working: WorkingCopy
    surface: Surface
    _neighbours: dict[str, Indices] = field(default_factory=dict)  # the widest found so far, by kind

    @cached_property
    def embedding(self) -> Embedding:
        return Embedding(self.working, torch.nn.functional.normalize(self.surface.features, dim=1).cpu().numpy())

    def tiling(self, kind: str, count: int) -> Tiling:
        mesh = self.working.shape
        if kind not in self._neighbours or self._neighbours[kind].shape[1] < count:
            wide = 1 << (count - 1).bit_length()  # so that a slider seldom searches again
            found = geodesic_neighbours(mesh, wide) if kind == "geodesic" else euclidean_neighbours(mesh.vertices, wide)
            self._neighbours[kind] = found
        return Tiling.of(mesh.vertices, self._neighbours[kind][:, :count], self.surface.features.device)


def encode(model: EchoMatch, shape: Shape, progress: Progress = silent) -> Encoding:
    own = own_inputs(shape, model.config.inputs) if isinstance(model.config.inputs, int) else None
    progress("Preparing the mesh", 0, 3)
    working = working_copy(shape, model.config.frame)
    mesh = working.shape
    progress("Computing operators", 1, 3)
    operators = cached_operators(mesh, model.config.eigenpairs, model.config.links_pieces)
    basis = Basis.of(operators, model.device)
    progress("Extracting features", 2, 3)
    if own is None:
        features = extract(model, mesh.vertices, vertex_normals(mesh), operators.mass, basis)
    else:
        with torch.no_grad():
            features = model.extractor(torch.from_numpy(own[working.to_file]).to(model.device), basis)
    border = torch.tensor(distance_to_border(mesh), dtype=torch.float32, device=model.device)
    return Encoding(working, Surface(features, basis, border))


@torch.no_grad()
def extract(model: EchoMatch, points: Floats, normals: Floats, mass: Floats, basis: Basis) -> Tensor:
    """(m, c) the extractor's output, averaged over the model's poses."""
    turns = poses(model.config, points, mass)
    inputs = (coordinate_inputs(model.config.inputs, points @ turn, normals @ turn) for turn in turns)
    return torch.stack([model.extractor(torch.from_numpy(x).to(model.device), basis) for x in inputs]).mean(dim=0)
