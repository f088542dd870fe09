"""Remeshed FAUST and SCAPE: complete shapes, each with its vertex for every point of one template."""

import re
from functools import partial
from itertools import permutations
from pathlib import Path

import numpy as np

from echomatch_core.arrays import Indices
from echomatch_core.datasets.maps import root_area
from echomatch_core.datasets.samples import Dataset, Sample
from echomatch_core.datasets.shrec16 import is_shrec16
from echomatch_core.datasets.truth import SideTruth, Truth
from echomatch_core.errors import InputError
from echomatch_core.io.folders import entries
from echomatch_core.io.maps import require_matches, to_indices
from echomatch_core.io.vectors import read_vector
from echomatch_core.shapes.shape import Shape

_TEST_SHAPES = 20
_SCALE = "the root of the target's area"


class Templates:
    def recognises(self, folder: Path) -> bool:
        has_files = entries(folder / "off", ".off") and entries(folder / "corres", ".vts")
        return bool(has_files) and not is_shrec16(folder)

    def open(self, folder: Path) -> Dataset:
        """The test split: every ordered pair of two different shapes among the last 20."""
        shapes = sorted(entries(folder / "off", ".off"), key=_numbers)[-_TEST_SHAPES:]
        if len(shapes) < 2:
            raise InputError(f"{folder / 'off'}: holds one shape, and a pair needs two. Restore the others.")
        samples = tuple(_sample(a, b) for a, b in permutations(shapes, 2))
        return Dataset(folder, "FAUST/SCAPE", _SCALE, samples)

    def between(self, a: Path, b: Path) -> Sample | None:
        if a.parent != b.parent or a.parent.name != "off" or is_shrec16(a.parent.parent):
            return None
        return _sample(a, b) if _template_file(a).is_file() and _template_file(b).is_file() else None


def _numbers(path: Path) -> list[int]:
    return [int(digits) for digits in re.findall(r"\d+", path.stem)]


def _template_file(shape_file: Path) -> Path:
    return shape_file.parent.parent / "corres" / f"{shape_file.stem}.vts"


def _sample(a: Path, b: Path) -> Sample:
    return Sample(f"{a.stem}_{b.stem}", a, b, partial(_truth, _template_file(a), _template_file(b)))


def _truth(a_file: Path, b_file: Path, a: Shape, b: Shape) -> Truth:
    """One match for each template point, so a vertex may have none or several. All of both overlaps."""
    on_a, on_b = _template_points(a_file, a), _template_points(b_file, b)
    if len(on_a) != len(on_b):
        raise InputError(
            f"{a_file}: has {len(on_a):,} entries and {b_file} has {len(on_b):,}, but both should have one "
            "for each point of the same template. Is one of them cut off?"
        )
    return Truth(
        SideTruth(on_a, on_b, np.ones(len(a), dtype=bool), root_area(b)),
        SideTruth(on_b, on_a, np.ones(len(b), dtype=bool), root_area(a)),
        _SCALE,
    )


def _template_points(path: Path, shape: Shape) -> Indices:
    return require_matches(path, to_indices(path, read_vector(path), len(shape), base=1))
