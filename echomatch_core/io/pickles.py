"""Pickles of plain values and NumPy arrays, loaded without running code that they name."""

import io
import pickle
from pathlib import Path
from typing import Any

import numpy as np

from echomatch_core.errors import InputError
from echomatch_core.storage import read_bytes

_BUILDERS = {"_reconstruct": np.empty(0).__reduce__()[0], "scalar": np.float64().__reduce__()[0]}
_ALLOWED = {
    ("numpy", "ndarray"): np.ndarray,
    ("numpy", "dtype"): np.dtype,
    **{
        (module, name): builder
        for module in ("numpy.core.multiarray", "numpy._core.multiarray")  # NumPy 1 and 2
        for name, builder in _BUILDERS.items()
    },
}


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if (module, name) not in _ALLOWED:
            raise pickle.UnpicklingError(f"it asks for {module}.{name}, which is never loaded")
        return _ALLOWED[module, name]


def read_pickled_dict(path: Path) -> dict[str, Any]:
    content = read_bytes(path)
    remedy = "Restore it, or pickle a dict of plain values and NumPy arrays with protocol 4."
    try:
        value = _Unpickler(io.BytesIO(content)).load()
    except Exception as error:  # a damaged pickle raises errors of any class
        raise InputError(f"{path}: is damaged or not plain data ({error}). {remedy}") from error
    if not isinstance(value, dict):
        raise InputError(f"{path}: holds a {type(value).__name__}, not a dict. {remedy}")
    return value
