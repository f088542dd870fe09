"""What the authors' `test.py` saves: `p2p.pkl` and the overlap scores, each with an entry for every sample."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from echomatch_core.arrays import Floats
from echomatch_core.errors import InputError
from echomatch_core.io.folders import entries
from echomatch_core.io.pickles import read_pickle

MAPS_FILE = "p2p.pkl"
_OF_THE_SOURCE = re.compile(r"21|yx|(?<![a-z])y(?![a-z])|2(?!\d)(?<!12)")  # as in `overlap_score21`, which lies on Y


@dataclass(frozen=True, eq=False)
class SampleResult:
    name: str  # its key; or in a list, its position
    y_to_x: Floats  # 0-based, and not yet checked against X
    overlap_y: Floats | None
    overlap_x: Floats | None


def results_file(path: Path) -> Path | None:
    """The `p2p.pkl` that a path stands for: itself, or that of the folder or of its `visualization`."""
    places = (path, path / MAPS_FILE, path / "visualization" / MAPS_FILE)
    return next((place for place in places if place.name == MAPS_FILE and place.is_file()), None)


def score_files(maps: Path) -> list[Path]:
    return [path for path in entries(maps.parent, ".pkl") if "overlap" in path.name.lower() and "gt" not in path.stem]


def read_results(path: Path) -> list[SampleResult]:
    """A file of scores lies on Y if its entries are as long as the maps. Only if both are does the name decide."""
    maps, files = _vectors(path), score_files(path)
    if len(files) > 2:
        listing = ", ".join(file.name for file in files)
        raise InputError(f"{path.parent}: has {listing}. Keep the two files of predicted overlap scores.")
    scores = {file: _scores(file, maps) for file in files}
    on_y = [file for file, own in scores.items() if all(len(own[name]) == len(maps[name]) for name in maps)]
    if len(on_y) == 2:
        on_y = [file for file in on_y if _OF_THE_SOURCE.search(file.stem.lower())]
    if len(files) == 2 and len(on_y) != 1:
        raise InputError(
            f"{path.parent}: it is not clear which of {files[0].name} and {files[1].name} lies on the source of the "
            "maps. One must have their lengths; if both do, name it overlap_score21.pkl."
        )
    of_y, of_x = (next((scores[file] for file in files if (file in on_y) == side), {}) for side in (True, False))
    return [SampleResult(name, values, of_y.get(name), of_x.get(name)) for name, values in maps.items()]


def _scores(path: Path, maps: dict[str, Floats]) -> dict[str, Floats]:
    scores = _vectors(path)
    if scores.keys() != maps.keys():
        raise InputError(f"{path}: has {len(scores)} samples, which are not the {len(maps)} of {MAPS_FILE} beside it.")
    for name, values in scores.items():
        if not ((values >= 0) & (values <= 1)).all():
            raise InputError(f"{path}: sample {name} has scores that are not probabilities from 0 to 1.")
    return scores


def _vectors(path: Path) -> dict[str, Floats]:
    """From a list of arrays, a dict of them, an array with a row for each sample, or one sample's array."""
    content: Any = read_pickle(path)
    if isinstance(content, np.ndarray) and content.dtype != object:
        content = np.atleast_2d(content.squeeze())
    if not isinstance(content, dict | list | tuple | np.ndarray) or not len(content):
        raise InputError(f"{path}: holds no list of arrays, with one for each sample.")
    vectors: dict[str, Floats] = {}
    for key, entry in content.items() if isinstance(content, dict) else enumerate(content):
        name = "_".join(map(str, key)) if isinstance(key, tuple) else str(key)
        try:
            vectors[name] = np.asarray(entry, dtype=np.float64).squeeze()
        except (TypeError, ValueError):
            vectors[name] = np.empty(())
        if vectors[name].ndim != 1:
            raise InputError(f"{path}: sample {name} is not an array with one number for each vertex.")
    return vectors
