"""Maps made elsewhere, as a method like any other."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from echomatch_core.arrays import Floats, Indices
from echomatch_core.datasets.maps import MAP_SUFFIXES, read_map_and_tail, read_mask
from echomatch_core.datasets.samples import Dataset, absolute
from echomatch_core.errors import InputError
from echomatch_core.matching.match import Match, Side, is_saved_match
from echomatch_core.matching.settings import EchoSettings
from echomatch_core.shapes.shape import Shape


@dataclass(frozen=True)
class MapFiles:
    """One pair's map from A to B, and whatever else is known."""

    forward: Path | None
    back: Path | None = None
    mask_a: Path | None = None
    mask_b: Path | None = None
    base: int | None = None

    @property
    def provenance(self) -> dict[str, Any]:
        return {"maps": str(self.forward or self.back)}

    def encode(self, shape: Shape) -> None:
        """A map made elsewhere needs nothing of a shape."""

    def match(self, a: Shape, b: Shape, settings: EchoSettings | None = None) -> Match:
        """Where no mask is given, a shape's overlap is its vertices that have a match."""
        if self.forward and is_saved_match(self.forward):
            return Match.load(self.forward, a, b)
        if not self.forward and self.back and is_saved_match(self.back):
            return Match.load(self.back, b, a).swapped()
        a_to_b, tail_b = self._read(self.forward, a, b, ("a_to_b",))
        b_to_a, tail_a = self._read(self.back, b, a, ("b_to_a", "a_to_b"))
        mask_a = read_mask(self.mask_a, len(a)) if self.mask_a else tail_a
        mask_b = read_mask(self.mask_b, len(b)) if self.mask_b else tail_b
        return Match(_side(a, b, a_to_b, mask_a), _side(b, a, b_to_a, mask_b), provenance=self.provenance)

    def _read(self, path: Path | None, source: Shape, target: Shape, names: tuple[str, ...]) -> tuple[Any, Any]:
        if path is None:
            return None, None
        return read_map_and_tail(path, len(source), len(target), self.base, "--map-base", names)


def _side(own: Shape, other: Shape, given: Indices | None, mask: Floats | None) -> Side:
    """A vertex that is cropped, or whose match is, has none."""
    unknown, nearest = np.full(len(own), np.nan, dtype=np.float32), np.full(len(own), -1) if given is None else given
    lost = np.zeros(len(own), dtype=bool) if own.cropped is None else own.cropped
    if other.cropped is not None:
        lost = lost | ((nearest >= 0) & other.cropped[nearest])
    overlap = mask if mask is not None else unknown if given is None else given >= 0
    return Side(np.where(lost, -1, nearest), (overlap * ~lost).astype(np.float32), unknown)


class MapFolder:
    """A dataset's maps: `<sample>.<suffix>`, each with an optional `<sample>_mask.<suffix>` of its source.

    A sample goes by its name in `pairs.csv`, or by its two shapes' stems, joined with an underscore.
    """

    def __init__(self, folder: Path, base: int | None = None, dataset: Dataset | None = None) -> None:
        self._folder, self._base = folder, base
        self._names = {(absolute(s.a), absolute(s.b)): s.name for s in dataset.samples} if dataset else {}
        self.provenance: dict[str, Any] = {"maps": str(folder)}

    def encode(self, shape: Shape) -> None:
        """A map made elsewhere needs nothing of a shape."""

    def match(self, a: Shape, b: Shape, settings: EchoSettings | None = None) -> Match:
        forward, back = self._find(a, b), self._find(b, a)
        if not (forward or back):
            raise InputError(f"{self._folder}: has no map named {self._stems(a, b)[0]}, such as a .txt or .npy file.")
        return MapFiles(forward, back, self._find(a, b, "_mask"), self._find(b, a, "_mask"), self._base).match(a, b)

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
