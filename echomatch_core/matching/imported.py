"""Maps made elsewhere, as a method like any other. It works on the files' own vertices."""

from abc import abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from echomatch_core.arrays import Floats, Indices
from echomatch_core.errors import InputError
from echomatch_core.io.folders import absolute
from echomatch_core.io.maps import MAP_SUFFIXES, read_map_and_tail, read_mask
from echomatch_core.maps.correspondence import Correspondence
from echomatch_core.matching.match import Match, is_saved_match
from echomatch_core.methods.interface import Method, MethodResult, Query
from echomatch_core.progress import Progress
from echomatch_core.shapes.shape import Shape
from echomatch_core.shapes.working import WorkingCopy, unchanged


@dataclass(frozen=True, eq=False)
class _AsGiven:
    working: WorkingCopy


class _Imported(Method):
    def key(self, shape: Shape) -> str:
        return f"{shape.name} {shape.digest} {shape.cropped is None}"

    def prepare(self, shape: Shape, progress: Progress, simplify: bool) -> _AsGiven:
        return _AsGiven(unchanged(shape))

    def match(self, a: _AsGiven, b: _AsGiven, query: Query) -> MethodResult:
        return self.read(a.working.shape, b.working.shape)

    @abstractmethod
    def read(self, a: Shape, b: Shape) -> MethodResult: ...


@dataclass(frozen=True)
class MapFiles(_Imported):
    """One pair's map from A to B, and whatever else is known."""

    forward: Path | None
    back: Path | None = None
    mask_a: Path | None = None
    mask_b: Path | None = None
    base: int | None = None

    @property
    def provenance(self) -> dict[str, Any]:
        return {"maps": str(self.forward or self.back)}

    def read(self, a: Shape, b: Shape) -> MethodResult:
        """Where no mask is given, a shape's overlap is its vertices that have a match."""
        if (path := self.forward or self.back) and is_saved_match(path):
            saved = Match.load(path, a, b) if self.forward else Match.load(path, b, a).swapped()
            return MethodResult(saved.a, saved.b, refined=bool(saved.provenance.get("refined")), finding=saved.finding)
        a_to_b, tail_b = self._read(self.forward, a, b, ("a_to_b",))
        b_to_a, tail_a = self._read(self.back, b, a, ("b_to_a", "a_to_b"))
        mask_a = read_mask(self.mask_a, len(a)) if self.mask_a else tail_a
        mask_b = read_mask(self.mask_b, len(b)) if self.mask_b else tail_b
        return MethodResult(_uncropped(a, b, a_to_b, mask_a), _uncropped(b, a, b_to_a, mask_b))

    def _read(self, path: Path | None, source: Shape, target: Shape, names: tuple[str, ...]) -> tuple[Any, Any]:
        if path is None:
            return None, None
        return read_map_and_tail(path, len(source), len(target), self.base, "--map-base", names)


def _uncropped(own: Shape, other: Shape, given: Indices | None, mask: Floats | None) -> Correspondence:
    """A vertex that is cropped, or whose match is, has none."""
    nearest = np.full(len(own), -1) if given is None else given
    lost = np.zeros(len(own), dtype=bool) if own.cropped is None else own.cropped
    if other.cropped is not None:
        lost = lost | ((nearest >= 0) & other.cropped[nearest])
    overlap = given >= 0 if mask is None and given is not None else mask
    return Correspondence.of_map(np.where(lost, -1, nearest), None if overlap is None else overlap * ~lost)


class MapFolder(_Imported):
    """A dataset's maps: `<sample>.<suffix>`, each with an optional `<sample>_mask.<suffix>` of its source.

    A sample goes by its name in `pairs.csv`, or by its two shapes' stems, joined with an underscore.
    """

    def __init__(self, folder: Path, base: int | None = None, samples: Iterable[tuple[str, Path, Path]] = ()) -> None:
        """`samples` are each one's name and its two shapes."""
        self._folder, self._base = folder, base
        self._names = {(absolute(a), absolute(b)): name for name, a, b in samples}

    @property
    def provenance(self) -> dict[str, Any]:
        return {"maps": str(self._folder)}

    def read(self, a: Shape, b: Shape) -> MethodResult:
        forward, back = self._find(a, b), self._find(b, a)
        if not (forward or back):
            raise InputError(f"{self._folder}: has no map named {self._stems(a, b)[0]}, such as a .txt or .npy file.")
        return MapFiles(forward, back, self._find(a, b, "_mask"), self._find(b, a, "_mask"), self._base).read(a, b)

    def _stems(self, a: Shape, b: Shape) -> list[str]:
        first, second = Path(a.name), Path(b.name)
        known = self._names.get((absolute(first), absolute(second)))
        return [*([known] if known else []), f"{first.stem}_{second.stem}"]

    def _find(self, a: Shape, b: Shape, ending: str = "") -> Path | None:
        for stem in self._stems(a, b):
            found = [path for suffix in MAP_SUFFIXES if (path := self._folder / f"{stem}{ending}{suffix}").is_file()]
            if len(found) > 1:
                raise InputError(f"{self._folder}: has both {found[0].name} and {found[1].name}. Keep one.")
            if found:
                return found[0]
        return None
