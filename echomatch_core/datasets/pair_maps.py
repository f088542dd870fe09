"""PSMAL, CP2P and PFARM: a folder of shapes, beside `maps/<Y>_<X>.vts` or `.map`."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from echomatch_core.arrays import Indices, Mask
from echomatch_core.datasets.maps import read_map, root_area, side_truth
from echomatch_core.datasets.samples import Dataset, Sample
from echomatch_core.datasets.truth import SideTruth, Truth
from echomatch_core.errors import InputError
from echomatch_core.io.folders import entries
from echomatch_core.io.maps import read_map_and_tail
from echomatch_core.shapes.shape import Shape

_SHAPE_FOLDERS = ("off", "shapes")
_MAP_SUFFIXES = (".vts", ".map")
_PFARM_BODY = "smpl-base-neutro"
_PSMAL_SCALE = "the root of the complete body's area, which is 1"
_CP2P_SCALE = "the root of the complete body's area, taken as 1"
_PFARM_SCALE = "the root of the complete body's area"


def _psmal_truth(forward: Path, back: Path, a: Shape, b: Shape) -> Truth:
    a_to_b = read_map(forward, len(a), len(b), base=0)
    b_to_a = read_map(back, len(b), len(a), base=0) if back.is_file() else None
    return Truth(side_truth(a_to_b, None, 1.0), side_truth(b_to_a, None, 1.0), _PSMAL_SCALE)


def _cp2p_truth(forward: Path, back: Path, a: Shape, b: Shape) -> Truth:
    a_to_b, overlap_b = _cp2p_map(forward, a, b)
    b_to_a, overlap_a = _cp2p_map(back, b, a) if back.is_file() else (None, None)
    return Truth(side_truth(a_to_b, overlap_a, 1.0), side_truth(b_to_a, overlap_b, 1.0), _CP2P_SCALE)


def _cp2p_map(path: Path, source: Shape, target: Shape) -> tuple[Indices, Mask]:
    matches, overlap = read_map_and_tail(path, len(source), len(target), base=0)
    if overlap is None:
        raise InputError(
            f"{path}: lacks the {len(target):,} entries of the target's overlap that end a CP2P map. "
            "Restore it, or name plain 0-based maps .vts, as PSMAL does."
        )
    return matches, overlap


def _pfarm_truth(forward: Path, back: Path, piece: Shape, body: Shape) -> Truth:
    scale = root_area(body)
    to_body = read_map(forward, len(piece), len(body), base=0)
    return Truth(SideTruth.from_map(to_body, scale), SideTruth.without_map(None, scale), _PFARM_SCALE)


@dataclass(frozen=True)
class _Benchmark:
    name: str
    normalisation: str
    read_truth: Callable[[Path, Path, Shape, Shape], Truth]  # from the map's file and the reverse map's


def _benchmark(map_file: Path) -> _Benchmark:
    if map_file.suffix == ".vts":
        return _Benchmark("PSMAL", _PSMAL_SCALE, _psmal_truth)
    if map_file.stem.endswith(f"_{_PFARM_BODY}"):
        return _Benchmark("PFARM", _PFARM_SCALE, _pfarm_truth)
    return _Benchmark("CP2P", _CP2P_SCALE, _cp2p_truth)


class PairMaps:
    def recognises(self, folder: Path) -> bool:
        return any((folder / name).is_dir() for name in _SHAPE_FOLDERS) and bool(_map_files(folder))

    def open(self, folder: Path) -> Dataset:
        shapes = {path.stem: path for name in _SHAPE_FOLDERS for path in entries(folder / name, ".off")}
        maps = _map_files(folder)
        if len(kinds := {_benchmark(path).name for path in maps}) > 1:
            raise InputError(
                f"{folder / 'maps'}: mixes the maps of {' and '.join(sorted(kinds))}. Keep one kind in it."
            )
        benchmark = _benchmark(maps[0])
        samples = tuple(_sample(path, *_shapes_of(path, shapes)) for path in maps)
        return Dataset(folder, benchmark.name, benchmark.normalisation, samples)

    def between(self, a: Path, b: Path) -> Sample | None:
        if a.parent != b.parent or a.parent.name not in _SHAPE_FOLDERS:
            return None
        files = (a.parent.parent / "maps" / f"{a.stem}_{b.stem}{suffix}" for suffix in _MAP_SUFFIXES)
        return next((_sample(file, a, b) for file in files if file.is_file()), None)


def _map_files(folder: Path) -> list[Path]:
    return [path for path in entries(folder / "maps") if path.suffix in _MAP_SUFFIXES]


def _sample(map_file: Path, a: Path, b: Path) -> Sample:
    back = map_file.with_name(f"{b.stem}_{a.stem}{map_file.suffix}")
    return Sample(map_file.stem, a, b, partial(_benchmark(map_file).read_truth, map_file, back))


def _shapes_of(map_file: Path, shapes: dict[str, Path]) -> tuple[Path, Path]:
    """The two shapes that a map's name joins. Their own names may hold underscores."""
    stem = map_file.stem
    splits = [(stem[:at], stem[at + 1 :]) for at, letter in enumerate(stem) if letter == "_"]
    known = [(a, b) for a, b in splits if a in shapes and b in shapes]
    if len(known) == 1:
        return shapes[known[0][0]], shapes[known[0][1]]
    if known:
        readings = " or ".join(f"from {a} to {b}" for a, b in known)
        raise InputError(f"{map_file}: could be the map {readings}. Rename one of these shapes.")
    half_known = [(a, b) for a, b in splits if a in shapes or b in shapes]
    if not half_known:
        raise InputError(
            f"{map_file}: names no shape of this dataset. Name it <source>_<target>{map_file.suffix} after "
            "two shapes, restore them, or remove it."
        )
    # A missing shape gets a path too, so that its pair fails when loaded and the others still count.
    a, b = half_known[-1]
    present = shapes.get(a) or shapes[b]
    return present.with_stem(a), present.with_stem(b)
