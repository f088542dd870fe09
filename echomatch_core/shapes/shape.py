"""The mesh as the user gave it."""

import hashlib
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from functools import cached_property, wraps
from inspect import unwrap
from typing import Any, Concatenate, ParamSpec, TypeVar

import numpy as np

from echomatch_core.arrays import Floats, Indices, Mask
from echomatch_core.errors import InputError
from echomatch_core.geometry.mesh import marks, pieces

P = ParamSpec("P")
T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Shape:
    """A triangle mesh or a point cloud, in its file's own vertex order and count. The arrays are read-only copies.

    Shapes of one name and one content are equal, so a cache can put one that it knows in the place of its copies.
    A row of NaN that no face uses is `missing`: it counts as cropped, and holds another row's position.
    """

    vertices: Floats  # (m, 3) float64
    faces: Indices  # (f, 3) int64, 0-based; (0, 3) for a point cloud
    name: str = field(default="the shape", kw_only=True)  # what messages call it
    cropped: Mask | None = field(default=None, kw_only=True)  # (m,) vertices that `crop` has left out
    features: Floats | None = field(default=None, kw_only=True)  # (m, c) for a model that takes the user's own
    normals: Floats | None = field(default=None, kw_only=True)  # (m, 3) a cloud's own, if it has any
    missing: Mask | None = field(default=None, kw_only=True)  # (m,) rows that were given with no position

    def __post_init__(self) -> None:
        vertices = _own(self.vertices, np.float64)
        given = np.asarray(self.faces) if len(self.faces) else np.empty((0, 3), dtype=np.int64)
        if vertices.ndim != 2 or vertices.shape[1] != 3 or not len(vertices):
            raise InputError(f"{self.name}: vertices must be a non-empty (m, 3) array, not {vertices.shape}.")
        if given.ndim != 2 or given.shape[1] != 3:
            raise InputError(f"{self.name}: faces must be an (f, 3) array, not {given.shape}.")
        is_plain = given.dtype.kind == "i" and given.min(initial=0) >= 0 and given.max(initial=0) < len(vertices)
        if not is_plain and not (valid := (given >= 0) & (given < len(vertices)) & (given == np.round(given))).all():
            bad = np.flatnonzero(~valid.all(axis=1))
            raise InputError(
                f"{self.name}: face {bad[0]} uses vertices {given[bad[0]].tolist()}, but indices "
                f"are out of range unless they are whole numbers from 0 to {len(vertices) - 1}."
            )
        faces = _own(given, np.int64)
        if not np.isfinite(vertices).all():
            self._fill_missing(vertices := vertices.copy(), faces)
        for name, array in (("vertices", vertices), ("faces", faces)):
            array.flags.writeable = False
            object.__setattr__(self, name, array)
        if self.normals is not None:
            if np.shape(self.normals) != vertices.shape:
                raise InputError(
                    f"{self.name}: normals must be a {vertices.shape} array, not {np.shape(self.normals)}."
                )
            object.__setattr__(self, "normals", np.ascontiguousarray(self.normals, dtype=np.float32))

    def _fill_missing(self, vertices: Floats, faces: Indices) -> None:
        missing = np.asarray(~np.isfinite(vertices).all(axis=1))
        if len(bad := faces[missing[faces]]) or missing.all():
            first = bad.min() if len(bad) else "0, like every other,"
            raise InputError(f"{self.name}: vertex {first} has a coordinate that is NaN or infinite.")
        vertices[missing] = vertices[missing.argmin()]
        object.__setattr__(self, "missing", missing)
        object.__setattr__(self, "cropped", missing if self.cropped is None else missing | self.cropped)

    def __len__(self) -> int:
        return len(self.vertices)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Shape) and self._identity == other._identity

    def __hash__(self) -> int:
        return hash(self._identity)

    @property
    def _identity(self) -> tuple[object, ...]:
        return self.name, self.key, self.cropped is None, id(self.features)

    @property
    def is_cloud(self) -> bool:
        return not len(self.faces)

    @property
    def rows(self) -> Floats:
        """(m, 3) the vertices as they were given, for a file: NaN where they are missing."""
        return self.vertices if self.missing is None else np.where(self.missing[:, None], np.nan, self.vertices)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "derived"}

    @cached_property
    def derived(self) -> dict[Hashable, Any]:
        """What `per_shape` functions have made of it. That goes when the shape does, and is not pickled."""
        return {}

    @cached_property
    def used(self) -> Mask:
        """(m,) the vertices that a face names; of a cloud, all that are not cropped."""
        if self.is_cloud:
            return np.ones(len(self), dtype=bool) if self.cropped is None else ~self.cropped
        return marks(len(self), self.faces)

    @cached_property
    def digest(self) -> str:
        """A hash of the geometry, whatever file it came from. Features and normals are no part of it."""
        digest = hashlib.sha256(f"{len(self)}:".encode())
        for array in (self.vertices, self.cropped if self.is_cloud else self.faces):
            digest.update(b"" if array is None else np.ascontiguousarray(array).data)
        return digest.hexdigest()

    @cached_property
    def key(self) -> str:
        """Equal for two shapes that have the same working copy."""
        return self.digest + ("" if self.normals is None else hashlib.sha256(self.normals.tobytes()).hexdigest())


def _own(values: Any, kind: type) -> np.ndarray:
    """A copy; but another shape's array, which nothing changes, is shared."""
    is_frozen = isinstance(values, np.ndarray) and values.flags.owndata and not values.flags.writeable
    return np.array(values, dtype=kind, order="C", copy=None if is_frozen else True)


def submesh(shape: Shape, faces: Indices) -> tuple[Shape, Indices]:
    """The mesh of these (k, 3) faces alone, and each of its vertices' index in `shape`."""
    if (used := marks(len(shape), faces)).all():
        return Shape(shape.vertices, faces, name=shape.name), np.arange(len(shape))
    return Shape(shape.vertices[used], (used.cumsum() - 1)[faces], name=shape.name), np.flatnonzero(used)


def chosen(rows: np.ndarray, kept: Mask) -> np.ndarray:
    """`rows[kept]`, with no copy if that is all of them."""
    return rows if kept.all() else rows.compress(kept, axis=0)


def per_shape(function: Callable[Concatenate[Shape, P], T]) -> Callable[Concatenate[Shape, P], T]:
    """As `cached_property`, for a function of a shape that is written in a later layer."""

    @wraps(function)
    def once(shape: Shape, /, *given: P.args, **named: P.kwargs) -> T:
        if (key := (function, given, *named.items())) not in shape.derived:
            shape.derived[key] = function(shape, *given, **named)
        return shape.derived[key]

    return once


def remember(shape: Shape, function: Callable[[Shape], T], value: T) -> None:
    """What a `per_shape` function gives, where another process has worked that out."""
    shape.derived[unwrap(function), ()] = value


@per_shape
def pieces_of(shape: Shape) -> Indices:
    """(m,) equal where faces connect two vertices. Seams part them."""
    return pieces(len(shape), shape.faces)
