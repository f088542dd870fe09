"""Pickles of plain values and NumPy arrays, loaded without running code that they name."""

import io
import pickle
from pathlib import Path
from typing import Any

import numpy as np

from echomatch_core.errors import InputError
from echomatch_core.nesting import shallow
from echomatch_core.storage import read_bytes

_BUILDERS = {
    ("multiarray", "_reconstruct"): np.empty(0).__reduce__()[0],
    ("multiarray", "scalar"): np.float64().__reduce__()[0],
    ("numeric", "_frombuffer"): np.empty(1).__reduce_ex__(5)[0],
}
_REMEDY = "Restore it, or pickle plain values and NumPy arrays, not tensors."
_ALLOWED = {
    ("numpy", "ndarray"): np.ndarray,
    ("numpy", "dtype"): np.dtype,
    ("_codecs", "encode"): lambda text, _: text.encode("latin1"),  # bytes, before protocol 3
    ("__builtin__", "bytes"): lambda: b"",
    **{
        (f"numpy.{core}.{module}", name): builder
        for core in ("core", "_core")  # NumPy 1 and 2
        for (module, name), builder in _BUILDERS.items()
    },
}


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if (module, name) not in _ALLOWED:
            raise pickle.UnpicklingError(f"it asks for {module}.{name}, which is never loaded")
        return _ALLOWED[module, name]


def read_pickle(path: Path) -> Any:
    content = read_bytes(path)
    try:
        value = _Unpickler(io.BytesIO(content), encoding="latin1").load()
    except Exception as error:  # a damaged pickle raises errors of any class
        raise InputError(f"{path}: is damaged or not plain data ({error}). {_REMEDY}") from error
    return shallow(value, path)


def read_pickled_dict(path: Path) -> dict[str, Any]:
    if not isinstance(value := read_pickle(path), dict):
        raise InputError(f"{path}: holds a {type(value).__name__}, not a dict. {_REMEDY}")
    return value
