"""The benchmark's shapes and files. They follow from a seed, so each run can have some that nobody has tuned to."""

import math
from functools import cached_property
from pathlib import Path

import numpy as np

from echomatch_core.datasets.cuts import plane_cut
from echomatch_core.datasets.procedural import Animal, animal
from echomatch_core.geometry.mesh import unit
from echomatch_core.shapes.files import save_off
from echomatch_core.shapes.remeshing import subdivided
from echomatch_core.storage import write_text

_SHARE = 0.6  # of a body's vertices, in a piece
_MOST_GENERATED = 6000  # vertices of a body; a larger one is subdivided from there
_SMALL, _LARGE = 6000, 100_000  # vertices
_SAME_ORDER = """import numpy as np


def same(a, b):
    return np.arange(len(a)), np.arange(len(b))
"""


class Material:
    """Pieces of one animal, each in a pose of its own and cut by a plane of its own, with about so many vertices."""

    def __init__(self, folder: Path, vertices: int, seed: int) -> None:
        self.folder, self.vertices, self._seed = folder, vertices, seed
        self._splits = max(0, math.ceil(math.log(vertices / _SHARE / _MOST_GENERATED, 4)))
        self._origins: dict[int, np.ndarray] = {}

    @cached_property
    def _body(self) -> Animal:
        return animal(self._seed, max(1500, round(self.vertices / _SHARE / 4**self._splits)))

    @property
    def is_small(self) -> bool:
        return self.vertices <= _SMALL

    @property
    def is_large(self) -> bool:
        return self.vertices >= _LARGE

    def piece(self, number: int) -> Path:
        """Each shares much with the next."""
        file = self.folder / "pieces" / f"piece{number}.off"
        if number not in self._origins:
            body = self._body.posed(self._seed + number)
            for _ in range(self._splits):
                body = subdivided(body)
            angle = self._seed + 1.1 * number
            normal = unit(np.array([np.cos(angle), 0.2 * np.sin(3 * angle), np.sin(angle)]))
            cut = plane_cut(
                body, normal, float(np.quantile(body.vertices @ normal, 1 - min(0.9, self.vertices / len(body))))
            )
            assert cut is not None  # so large a share always holds a whole face
            save_off(cut[0], file)
            self._origins[number] = cut[1]
        return file

    @property
    def pair(self) -> tuple[Path, Path]:
        return self.piece(0), self.piece(1)

    @cached_property
    def collection(self) -> list[Path]:
        return [self.piece(number) for number in range(4 if self.is_small else 3)]

    @property
    def chain(self) -> list[Path]:
        """Each is paired with the next."""
        return self.collection if self.is_small else list(self.pair)

    @cached_property
    def dataset(self) -> Path:
        """The chain's pairs, in PSMAL's layout."""
        folder, files = self.folder / "dataset", self.chain
        (folder / "shapes").mkdir(parents=True)
        for number, file in enumerate(files):
            (folder / "shapes" / file.name).hardlink_to(file)
            for other in (other for other in (number - 1, number + 1) if 0 <= other < len(files)):
                _, here, there = np.intersect1d(self._origins[number], self._origins[other], return_indices=True)
                matches = np.full(len(self._origins[number]), -1)
                matches[here] = there
                write_text(
                    folder / "maps" / f"{file.stem}_{files[other].stem}.vts", "\n".join(map(str, matches.tolist()))
                )
        return folder

    def crowd(self, count: int) -> tuple[Path, str]:
        """A folder of whole bodies in one vertex order, and a method that knows so: their matching is not timed."""
        body = animal(self._seed, max(1500, self.vertices))
        for number in range(count):
            save_off(body.posed(self._seed + number), self.folder / "crowd" / f"body{number}.off")
        write_text(self.folder / "same.py", _SAME_ORDER)
        return self.folder / "crowd", f"{self.folder / 'same.py'}:same"
