"""The mesh as the user gave it."""

import hashlib
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from echomatch_core.arrays import Floats, Indices, Mask
from echomatch_core.errors import InputError


@dataclass(frozen=True, eq=False)
class Shape:
    """A triangle mesh in its file's own vertex order and count. The arrays are read-only copies."""

    vertices: Floats  # (m, 3) float64
    faces: Indices  # (f, 3) int64, 0-based; (0, 3) for a point cloud
    name: str = field(default="the shape", kw_only=True)  # what messages call it
    cropped: Mask | None = field(default=None, kw_only=True)  # (m,) vertices that `crop` has left out
    features: Floats | None = field(default=None, kw_only=True)  # (m, c) for a model that takes the user's own

    def __post_init__(self) -> None:
        vertices = np.array(self.vertices, dtype=np.float64, order="C")
        given = np.asarray(self.faces) if len(self.faces) else np.empty((0, 3), dtype=np.int64)
        if vertices.ndim != 2 or vertices.shape[1] != 3 or not len(vertices):
            raise InputError(f"{self.name}: vertices must be a non-empty (m, 3) array, not {vertices.shape}.")
        if given.ndim != 2 or given.shape[1] != 3:
            raise InputError(f"{self.name}: faces must be an (f, 3) array, not {given.shape}.")
        if (bad := np.flatnonzero(~np.isfinite(vertices).all(axis=1))).size:
            raise InputError(f"{self.name}: vertex {bad[0]} has a coordinate that is NaN or infinite.")
        if (bad := np.flatnonzero(~np.isin(given, np.arange(len(vertices))).all(axis=1))).size:
            raise InputError(
                f"{self.name}: face {bad[0]} uses vertices {given[bad[0]].tolist()}, but indices "
                f"are out of range unless they are whole numbers from 0 to {len(vertices) - 1}."
            )
        for name, array in (("vertices", vertices), ("faces", np.array(given, dtype=np.int64, order="C"))):
            array.flags.writeable = False
            object.__setattr__(self, name, array)

    def __len__(self) -> int:
        return len(self.vertices)

    @cached_property
    def digest(self) -> str:
        """A hash of the geometry, whatever file it came from. Features are no part of it."""
        return hashlib.sha256(f"{len(self)}:".encode() + self.vertices.tobytes() + self.faces.tobytes()).hexdigest()
