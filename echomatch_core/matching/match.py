"""The result of matching two shapes."""

import json
import zipfile
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from echomatch_core.arrays import Floats, Indices, Mask
from echomatch_core.errors import InputError
from echomatch_core.schema import check_version
from echomatch_core.shapes.shape import Shape
from echomatch_core.storage import replacing

FORMAT = 1
_MOST_COMPRESSED = 200_000  # vertices; beyond, compressing takes seconds and saves little
ARRAY_NAMES = (
    *("a_to_b", "b_to_a", "nearest_a_to_b", "nearest_b_to_a"),
    *("overlap_a", "overlap_b", "echo_a", "echo_b"),
)


@dataclass(frozen=True, eq=False)
class Side:
    """One shape's half of a match, with an entry for each vertex of its file."""

    nearest: Indices  # (m,) on the other shape; -1 only if cropped, or if a map made elsewhere gives none
    overlap: Floats  # (m,) probability; all NaN if a map made elsewhere says nothing of this shape
    echo: Floats  # (m,) NaN for a map made elsewhere, and for a method that has none
    landings: Floats | None = None  # (m, 3) where each lands, in the other file's frame; of refined or coarse matches

    @property
    def has_overlap(self) -> bool:
        return not np.isnan(self.overlap[0])

    @property
    def has_echo(self) -> bool:
        return not np.isnan(self.echo[0])

    def inside(self, threshold: float) -> Mask:
        return self.overlap > threshold

    def masked(self, threshold: float) -> Indices:
        return np.where(self.inside(threshold), self.nearest, -1)


@dataclass(frozen=True, eq=False)
class Match:
    a: Side
    b: Side
    threshold: float = 0.5
    provenance: dict[str, Any] = field(default_factory=dict)  # the checkpoint and the settings

    @property
    def a_to_b(self) -> Indices:
        """Each vertex's match, 0-based; -1 outside the predicted overlap."""
        return self.a.masked(self.threshold)

    @property
    def b_to_a(self) -> Indices:
        return self.b.masked(self.threshold)

    @property
    def nearest_a_to_b(self) -> Indices:
        """Each vertex's match, whatever the predicted overlap."""
        return self.a.nearest

    @property
    def nearest_b_to_a(self) -> Indices:
        return self.b.nearest

    @property
    def overlap_a(self) -> Floats:
        """The refined probability that each vertex has a partner."""
        return self.a.overlap

    @property
    def overlap_b(self) -> Floats:
        return self.b.overlap

    @property
    def echo_a(self) -> Floats:
        """The raw echo of each vertex, summed over its neighbourhood."""
        return self.a.echo

    @property
    def echo_b(self) -> Floats:
        return self.b.echo

    @property
    def is_mirrored(self) -> bool:
        """Whether one shape was matched with the other's mirror image, as the user asked."""
        return bool(self.provenance.get("hints", {}).get("mirror"))

    def swapped(self) -> "Match":
        shapes = {"shapes": self.provenance["shapes"][::-1]} if "shapes" in self.provenance else {}
        return replace(self, a=self.b, b=self.a, provenance=self.provenance | shapes)

    def save(self, path: str | Path, extras: dict[str, np.ndarray] | None = None) -> None:
        """Write the eight arrays, `threshold`, `format` and `provenance` (JSON) as an .npz file."""
        arrays: dict[str, Any] = {name: getattr(self, name) for name in ARRAY_NAMES} | (extras or {})
        sides = {"landings_a": self.a.landings, "landings_b": self.b.landings}
        arrays |= {name: landings for name, landings in sides.items() if landings is not None}
        arrays |= {"threshold": self.threshold, "format": FORMAT, "provenance": json.dumps(self.provenance)}
        write = np.savez_compressed if len(self.a.nearest) + len(self.b.nearest) < _MOST_COMPRESSED else np.savez
        with replacing(Path(path)) as scratch, scratch.open("wb") as file:
            write(file, **arrays)

    @classmethod
    def load(cls, path: str | Path, a: Shape | None = None, b: Shape | None = None) -> "Match":
        """Read what `save` wrote. If the shapes are given, they must be those that were matched, in either order."""
        stored = read_saved(Path(path))
        sides = (
            Side(
                stored[f"nearest_{x}_to_{y}"], stored[f"overlap_{x}"], stored[f"echo_{x}"], stored.get(f"landings_{x}")
            )
            for x, y in ("ab", "ba")
        )
        match = cls(next(sides), next(sides), float(stored["threshold"]), json.loads(str(stored["provenance"])))
        if a is None or b is None:
            return match
        recorded = [shape["digest"] for shape in match.provenance.get("shapes", [])]
        if recorded != [a.digest, b.digest] and recorded == [b.digest, a.digest]:
            return match.swapped()
        for index, (side, shape) in enumerate(((match.a, a), (match.b, b))):
            if len(side.nearest) != len(shape) or (recorded and recorded[index] != shape.digest):
                raise InputError(f"{path}: is not a match of {shape.name} as that is now. Match the shapes again.")
        return match


def is_saved_match(path: Path) -> bool:
    try:
        with zipfile.ZipFile(path) as archive:
            return {"format.npy", "provenance.npy", "nearest_a_to_b.npy"} <= set(archive.namelist())
    except (OSError, zipfile.BadZipFile):
        return False


def read_saved(path: Path) -> dict[str, np.ndarray]:
    """All the arrays of a saved match."""
    if not is_saved_match(path):
        cause = "is not a match that echoviewer saved, or is damaged" if path.exists() else "does not exist"
        raise InputError(f"{path}: {cause}.")
    try:
        with np.load(path, allow_pickle=False) as archive:
            stored = dict(archive)
    except Exception as error:  # a damaged file fails in zipfile, zlib or NumPy itself
        raise InputError(f"{path}: is damaged ({error}).") from error
    check_version(stored["format"].item(), FORMAT, path, "a saved match")
    if missing := [name for name in (*ARRAY_NAMES, "threshold") if name not in stored]:
        raise InputError(f"{path}: is not a whole saved match: it lacks '{missing[0]}'.")
    return stored
