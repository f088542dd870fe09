"""The mesh as the user gave it."""

import hashlib
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from echomatch_core.arrays import Floats, Indices, Mask
from echomatch_core.errors import InputError


@dataclass(frozen=True, eq=False)
class Shape:
    """A triangle mesh or a point cloud, in its file's own vertex order and count. The arrays are read-only copies.

    Shapes of one name and one content are equal, so what is derived from one serves its copies.
    """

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
        if not np.isfinite(vertices).all():
            bad = np.flatnonzero(~np.isfinite(vertices).all(axis=1))
            raise InputError(f"{self.name}: vertex {bad[0]} has a coordinate that is NaN or infinite.")
        if not (valid := (given >= 0) & (given < len(vertices)) & (given == np.round(given))).all():
            bad = np.flatnonzero(~valid.all(axis=1))
            raise InputError(
                f"{self.name}: face {bad[0]} uses vertices {given[bad[0]].tolist()}, but indices "
                f"are out of range unless they are whole numbers from 0 to {len(vertices) - 1}."
            )
        for name, array in (("vertices", vertices), ("faces", np.array(given, dtype=np.int64, order="C"))):
            array.flags.writeable = False
            object.__setattr__(self, name, array)

    def __len__(self) -> int:
        return len(self.vertices)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Shape) and self._identity == other._identity

    def __hash__(self) -> int:
        return hash(self._identity)

    @property
    def _identity(self) -> tuple[object, ...]:
        return self.name, self.digest, self.cropped is None, id(self.features)

    @property
    def is_cloud(self) -> bool:
        return not len(self.faces)

    @cached_property
    def used(self) -> Mask:
        """(m,) the vertices that a face names; of a cloud, all that are not cropped."""
        if self.is_cloud:
            return np.ones(len(self), dtype=bool) if self.cropped is None else ~self.cropped
        return np.bincount(self.faces.ravel(), minlength=len(self)) > 0

    @cached_property
    def digest(self) -> str:
        """A hash of the geometry, whatever file it came from. Features are no part of it."""
        digest = hashlib.sha256(f"{len(self)}:".encode())
        for array in (self.vertices, self.cropped if self.is_cloud else self.faces):
            digest.update(b"" if array is None else array.tobytes())
        return digest.hexdigest()
