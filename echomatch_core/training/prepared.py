"""Arrays that a run computes once and keeps in its folder, so that preparation resumes too."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file, save

from echomatch_core.storage import write_bytes

Arrays = dict[str, np.ndarray]


def keep(path: Path, arrays: Arrays) -> None:
    write_bytes(path, save({name: np.ascontiguousarray(array) for name, array in arrays.items()}))


def prepared(path: Path, make: Callable[[], Arrays]) -> Arrays:
    """What `make` gives, computed only the first time."""
    if not path.exists():
        keep(path, make())
    return load_file(path)
