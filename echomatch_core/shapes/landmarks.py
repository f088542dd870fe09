"""Landmarks on a shape. They must lie on its surface; if they do not, the likely cause is named."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import numpy as np
from scipy.spatial import KDTree

from echomatch_core.arrays import Floats, Indices, Mask
from echomatch_core.errors import InputError
from echomatch_core.geometry.mesh import lengths
from echomatch_core.io.landmark_files import OTHER_SPACE, landmark_file_like, read_landmark_file
from echomatch_core.io.landmark_tables import LandmarkFile
from echomatch_core.io.records import is_whole
from echomatch_core.io.tables import csv_text
from echomatch_core.shapes.files import stated_space
from echomatch_core.shapes.shape import Shape
from echomatch_core.shapes.surface_points import distances_to_faces

_FARTHEST, _USUAL = 0.02, 0.005  # of the diagonal: from the surface to any landmark, and to most
_HUDDLED = 0.02  # of the diagonal: landmarks that all lie so near the origin may be in larger units
_FACTORS = tuple(factor**power for factor in (10, 100, 1000, 1e6, 25.4, 2.54, 1 / 0.0254) for power in (1, -1))
_FLIPS = {
    "x and y negated, as between LPS and RAS": np.diag(OTHER_SPACE),
    **{
        " and ".join(axis for axis, sign in zip("xyz", signs, strict=True) if sign < 0) + " negated": np.diag(signs)
        for signs in product((1, -1), repeat=3)
        if signs not in ((1, 1, 1), tuple(OTHER_SPACE))
    },
    "(x, y, z) as (x, z, -y), as from z up to y up": np.array([(1, 0, 0), (0, 0, -1), (0, 1, 0)]),
    "(x, y, z) as (x, -z, y), as from y up to z up": np.array([(1, 0, 0), (0, 0, 1), (0, -1, 0)]),
    "x and z exchanged": np.eye(3)[::-1],
}


@dataclass(frozen=True, eq=False)
class Landmarks:
    file: LandmarkFile
    vertices: Indices  # 0-based, of those that are placed
    base: int  # of the file's vertices
    space: str = ""  # of a shape that states none, if the file states one

    @property
    def placed(self) -> Mask:
        return self.file.placed

    @property
    def all_names(self) -> list[str]:
        return [name or str(count) for count, name in enumerate(self.file.names, 1)]

    @property
    def names(self) -> tuple[str, ...]:
        """Of those that are placed."""
        return tuple(name for name, placed in zip(self.all_names, self.placed, strict=True) if placed)

    def files_on(self, target: Shape, vertices: Indices, confidences: Floats) -> dict[str, bytes]:
        """By name: a table, and the format that they came in, with the placed ones at those vertices, or at -1."""
        ends, chances = np.full(len(self.placed), -1), np.zeros(len(self.placed))
        ends[self.placed], chances[self.placed] = vertices, confidences
        positions = np.where(ends[:, None] >= 0, target.vertices[ends], np.nan)
        rows = [
            {"name": name, "overlap": int(end >= 0), f"vertex_from_{self.base}": end + self.base if end >= 0 else ""}
            | dict(zip("xyz", position, strict=True))
            | {"confidence": f"{chance:.2f}"}
            for name, end, position, chance in zip(
                self.all_names, ends.tolist(), positions.tolist(), chances, strict=True
            )
        ]
        positions = _converted(positions, stated_space(target.name) or self.space, self.file.space)
        return {"landmarks.csv": csv_text(rows, digits=17).encode()} | landmark_file_like(self.file, positions, chances)


def read_landmarks(path: Path, shape: Shape, base: int | None) -> Landmarks:
    """Each is a vertex's number or a position, and perhaps a name."""
    file = read_landmark_file(path)
    if not len(rows := np.flatnonzero(file.placed)):
        raise InputError(f"{path}: holds no landmark that has been placed.")
    if file.numbers.shape[1] == 1:
        return _at_vertices(path, file, rows, shape, base if file.base is None else file.base)
    surface, stated = _Surface(shape), stated_space(shape.name)
    space, given = stated or "LPS", file.numbers[rows].clip(-1e30, 1e30)
    positions = _converted(given, file.space, space)
    if file.space == "RAS" and not stated and surface.fits(given) and surface.misfit(given) < surface.misfit(positions):
        space, positions = "RAS", given  # 3D Slicer takes a shape for LPS, but it wrote them in RAS until 2020
    fits, remedy = surface.fits(positions), surface.remedy(positions)
    if remedy or not fits:
        gaps = surface.gaps(positions)
        where = f"{_naming(file, rows[gaps.argmax()])} is {gaps.max() * surface.size:.3g} from the surface"
        advice = f"They would fit {remedy}. Convert them, or the shape." if remedy else "Are they the other shape's?"
        raise InputError(f"{path}: does not lie on {shape.name}: {'they hardly fit' if fits else where}. {advice}")
    return Landmarks(file, surface.nearest(positions), base or 0, "LPS" if stated else space)


def _converted(positions: Floats, start: str, end: str) -> Floats:
    return positions * OTHER_SPACE if start and end and start != end else positions


def _naming(file: LandmarkFile, row: int) -> str:
    name = repr(file.names[row]) if file.names[row] else f"landmark {row + 1}"
    return f"{name} on line {file.lines[row]}" if file.lines else name


def _at_vertices(path: Path, file: LandmarkFile, rows: Indices, shape: Shape, base: int | None) -> Landmarks:
    numbers = file.numbers[rows, 0]
    valid = {
        own: is_whole(numbers) & (numbers >= own) & (numbers < len(shape) + own)
        for own in (0, 1)
        if base in (None, own)
    }
    if not (fitting := [own for own in valid if valid[own].all()]):
        bad = int(max(valid.values(), key=np.sum).argmin())
        raise InputError(
            f"{path}: {_naming(file, rows[bad])} names vertex {numbers[bad]:g}, which is not among the "
            f"{len(shape):,} of {shape.name}."
        )
    if len(fitting) == 2:
        raise InputError(f"{path}: could count vertices from 0 or from 1. Give --base 0 or --base 1.")
    return Landmarks(file, numbers.astype(np.int64) - fitting[0], fitting[0])


class _Surface:
    """Its distances are shares of its diagonal."""

    def __init__(self, shape: Shape) -> None:
        self._shape, self._used = shape, np.flatnonzero(shape.used)
        self._tree = KDTree(shape.vertices[self._used], balanced_tree=False)
        ends = (
            np.quantile(self._tree.data, (0.005, 0.995), axis=0)
            if shape.is_cloud
            else (self._tree.mins, self._tree.maxes)
        )
        self.size = float(lengths(ends[1] - ends[0])) or 1.0

    def nearest(self, positions: Floats) -> Indices:
        return self._used[self._tree.query(positions)[1]]

    def gaps(self, positions: Floats) -> Floats:
        """To a mesh's triangles; or to a cloud's points, less their spacing there."""
        gaps, near = self._tree.query(positions)
        if self._shape.is_cloud:
            spacing = self._tree.query(self._tree.data[near], [min(5, self._tree.n)])[0][:, 0]
            return (gaps - spacing.clip(max=_FARTHEST * self.size)).clip(min=0) / self.size
        off = gaps > 1e-4 * self.size
        gaps[off] = np.minimum(gaps[off], distances_to_faces(positions[off], self._shape, _FARTHEST * self.size))
        return gaps / self.size

    def misfit(self, positions: Floats) -> float:
        return float(self.gaps(positions).mean())

    def fits(self, positions: Floats) -> bool:
        margin = _FARTHEST * self.size
        if (positions < self._tree.mins - margin).any() or (positions > self._tree.maxes + margin).any():
            return False
        gaps = self.gaps(positions)
        return bool(gaps.max() <= _FARTHEST and (len(gaps) < 3 or np.median(gaps) <= _USUAL))

    def remedy(self, positions: Floats) -> str | None:
        """The flip or the factor with which they would fit: if they do not, or if they then fit far better."""
        best, least = None, np.inf
        if self.fits(positions) and not (len(positions) > 2 and self._is_huddled(positions)):
            least = self.misfit(positions) / 10
            if len(positions) < 3 or least < 1e-4:
                return None
        for words, changed in self._changes(positions):
            if self.fits(changed) and (misfit := self.misfit(changed)) < least:
                best, least = words, misfit / 2  # a later one is less likely
        return best

    def _is_huddled(self, positions: Floats) -> bool:
        return bool(lengths(positions).max() < _HUDDLED * self.size)

    def _changes(self, positions: Floats) -> Iterator[tuple[str, Floats]]:
        for factor, (flip, matrix) in product((1, *_FACTORS), {"": np.eye(3), **_FLIPS}.items()):
            words = [f"multiplied by {factor:.4g}, as if in other units"] * (factor != 1) + [f"with {flip}"] * bool(
                flip
            )
            if words and not self._is_huddled(changed := factor * positions @ matrix):
                yield ", and ".join(words), changed
