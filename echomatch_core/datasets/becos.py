"""BeCoS: a numbered folder for each pair, with two shapes, their pickles and the maps between them."""

from functools import partial
from math import isfinite
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np

from echomatch_core.arrays import Mask
from echomatch_core.datasets.maps import read_map, side_truth
from echomatch_core.datasets.samples import Dataset, Sample
from echomatch_core.datasets.truth import Truth
from echomatch_core.errors import InputError
from echomatch_core.io.folders import absolute, entries
from echomatch_core.io.pickles import read_pickled_dict
from echomatch_core.shapes.shape import Shape

_SCALE = "the root of the complete body's area, as stored with the target"
_TWO_WAY_SETTINGS = ("partial_partial", "full_full")
# The public generator's name for a value, and that in EchoMatch's loader.
_ROOT_AREA_KEYS = ("surface_area", "surface_area_after_scaling")
_MASK_KEYS = ("overlap_mask", "found_faces_mask")


class Becos:
    def recognises(self, folder: Path) -> bool:
        return any((pair / "corres_10.npy").is_file() for pair in _pair_folders(folder))

    def open(self, folder: Path) -> Dataset:
        samples = (
            sample for pair in _pair_folders(folder) for sample in _samples(_shape_file(pair, 0), _shape_file(pair, 1))
        )
        return Dataset(folder, "BeCoS", _SCALE, tuple(samples))

    def between(self, a: Path, b: Path) -> Sample | None:
        zero, one = sorted((a, b))
        if a.parent != b.parent or not (a.parent / "corres_10.npy").is_file():
            return None
        if not (zero.match("0_*.off") and one.match("1_*.off")):
            return None
        return next((sample for sample in _samples(zero, one) if sample.a == a), None)


def _pair_folders(split: Path) -> list[Path]:
    numbered = [path for path in entries(split) if path.name.isdecimal()]
    return sorted(numbered, key=lambda path: int(path.name))


def _shape_file(pair: Path, index: int) -> Path:
    """A missing shape gets a path too, so that its pair fails when loaded and the others still count."""
    files = [path for path in entries(pair, ".off") if path.name.startswith(f"{index}_")]
    if len(files) > 1:
        files = [path for path in files if _info_file(path).is_file()]
        if len(files) != 1:
            raise InputError(f"{pair}: holds several shapes named {index}_<name>.off. Keep one of them.")
    return files[0] if files else pair / f"{index}_<name>.off"


def _info_file(shape_file: Path) -> Path:
    return shape_file.with_name(f"{shape_file.stem}_info.pkl")


def _samples(zero: Path, one: Path) -> list[Sample]:
    """Both directions, except in `partial_full`, which has no map from its complete shape 0."""
    pair = zero.parent
    setting = absolute(pair).parent.parent.name
    two_way = setting in _TWO_WAY_SETTINGS or (pair / "corres_01.npy").is_file()
    samples = [Sample(f"{pair.name}_1_to_0", one, zero, partial(_truth, one, zero, two_way))]
    if two_way:
        samples.append(Sample(f"{pair.name}_0_to_1", zero, one, partial(_truth, zero, one, two_way)))
    return samples


def _truth(a_file: Path, b_file: Path, two_way: bool, a: Shape, b: Shape) -> Truth:
    pair, i, j = a_file.parent, a_file.name[0], b_file.name[0]
    a_to_b = read_map(pair / f"corres_{i}{j}.npy", len(a), len(b), base=0)
    b_to_a = read_map(pair / f"corres_{j}{i}.npy", len(b), len(a), base=0) if two_way else None
    overlap_b = None if two_way else _own_overlap(_info_file(b_file), len(b))
    return Truth(
        side_truth(a_to_b, None, _root_area(_info_file(b_file))),
        side_truth(b_to_a, overlap_b, _root_area(_info_file(a_file))),
        _SCALE,
    )


def _stored(info_file: Path, keys: tuple[str, ...]) -> Any:
    info = read_pickled_dict(info_file)
    if not (present := [key for key in keys if key in info]):
        raise InputError(f"{info_file}: has no {' or '.join(keys)}. Generate this pair again.")
    return info[present[0]]


def _root_area(info_file: Path) -> float:
    """Despite its key, the stored value is already a root."""
    value = _stored(info_file, _ROOT_AREA_KEYS)
    if not (isinstance(value, Real) and isfinite(value) and float(value) > 0):
        raise InputError(
            f"{info_file}: its surface area is {value!r}, not a positive number. Generate this pair again."
        )
    return float(value)


def _own_overlap(info_file: Path, count: int) -> Mask:
    mask = np.asarray(_stored(info_file, _MASK_KEYS))
    if mask.shape != (count,) or not np.isin(mask, (0, 1)).all():
        raise InputError(
            f"{info_file}: its overlap is not a mask of its shape's {count:,} vertices, as it is in "
            "partial_full. If this pair is of another setting, restore its corres_01.npy."
        )
    return mask.astype(bool)
