"""SHREC16: pieces in `cuts`, `holes` or `cuts24`, each mapped to its class's complete shape in `null`."""

from functools import partial
from math import sqrt
from pathlib import Path

from echomatch_core.datasets.coverage import covered
from echomatch_core.datasets.maps import read_map
from echomatch_core.datasets.samples import Dataset, Sample
from echomatch_core.datasets.truth import SideTruth, Truth
from echomatch_core.errors import InputError
from echomatch_core.io.folders import absolute, entries
from echomatch_core.io.maps import require_matches
from echomatch_core.shapes.shape import Shape

_SPLITS = ("cuts", "holes", "cuts24")
_SCALE = "the root of the complete body's area, taken as 1"
_OVERLAP_REACH = sqrt(1e-5)  # in the files' units


class Shrec16:
    def recognises(self, folder: Path) -> bool:
        return is_shrec16(folder) and bool(entries(folder / "off", ".off")) and (folder / "corres").is_dir()

    def open(self, folder: Path) -> Dataset:
        bodies, samples = _bodies(folder), []
        for piece, map_file in _maps(folder).items():
            if (body := _body_of(piece, bodies)) is None:
                raise InputError(
                    f"{piece}: no complete shape in {_null(folder)} is named after its class. "
                    "Restore null/off/<class>.off there."
                )
            samples.append(_sample(piece, body, map_file))
        return Dataset(folder, "SHREC16", _SCALE, tuple(samples))

    def between(self, a: Path, b: Path) -> Sample | None:
        folder = a.parent.parent
        if b.parent != _null(folder) or not self.recognises(folder) or b != _body_of(a, _bodies(folder)):
            return None
        map_file = _maps(folder).get(a)
        return None if map_file is None else _sample(a, b, map_file)


def is_shrec16(folder: Path) -> bool:
    """Whether a folder of `off` and `corres` holds pieces. FAUST and SCAPE use the same two names."""
    name = absolute(folder).name
    return name in _SPLITS or (name != "null" and _null(folder).is_dir())


def _null(folder: Path) -> Path:
    return absolute(folder).parent / "null" / "off"


def _bodies(folder: Path) -> list[Path]:
    return entries(_null(folder), ".off")


def _body_of(piece: Path, bodies: list[Path]) -> Path | None:
    named = (body for body in bodies if body.stem in piece.stem)
    return max(named, key=lambda body: len(body.stem), default=None)


def _maps(folder: Path) -> dict[Path, Path]:
    """Each piece's map file. They go by sorted order, since their names need not agree."""
    pieces, maps = entries(folder / "off", ".off"), entries(folder / "corres", ".vts")
    if len(pieces) != len(maps):
        raise InputError(
            f"{folder}: has {len(pieces):,} shapes in off but {len(maps):,} maps in corres, so they cannot "
            "be paired in sorted order. Restore the missing files, or remove the extra ones."
        )
    return dict(zip(pieces, maps, strict=True))


def _sample(piece: Path, body: Path, map_file: Path) -> Sample:
    return Sample(piece.stem, piece, body, partial(_truth, map_file))


def _truth(map_file: Path, piece: Shape, body: Shape) -> Truth:
    to_body = require_matches(map_file, read_map(map_file, len(piece), len(body), base=1))
    overlap = covered(body.vertices, body.vertices[to_body[piece.faces]], _OVERLAP_REACH)
    return Truth(SideTruth.from_map(to_body, 1.0), SideTruth.without_map(overlap, 1.0), _SCALE)
