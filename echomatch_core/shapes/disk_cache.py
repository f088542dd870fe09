"""Operators and features on disk, keyed by the geometry. The cache is only ever a shortcut: its faults are misses."""

import hashlib
import json
import os
import re
import time
import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import numpy as np
from platformdirs import user_cache_path
from safetensors import SafetensorError
from safetensors.numpy import load_file

from echomatch_core.errors import InputError
from echomatch_core.storage import replacing

Arrays = dict[str, np.ndarray]
_USUAL_LIMIT = 5.0  # gigabytes
_FOLDERS = ("operators-1", "operators", "dino", "scores", "collections", "matches")
_OURS = re.compile(r"([0-9a-f]{32}[-\w]*|\.[0-9a-f]{12}\.partial)\.safetensors")
_LONGEST_WRITE = 600  # seconds; a scratch file that is older was left by a process that was killed
_SLACK = 0.005  # of the limit; listing thousands of entries takes far longer than writing one
_untrimmed: dict[int, int] = {}  # by limit, the bytes that this process has written since it last trimmed


def cache_folder() -> Path:
    return Path(os.environ.get("ECHOVIEWER_CACHE") or user_cache_path("echoviewer"))


def cache_limit() -> int:
    """In bytes."""
    stated = os.environ.get("ECHOVIEWER_CACHE_GB") or _USUAL_LIMIT
    with suppress(ValueError, OverflowError):
        if float(stated) >= 0:
            return int(float(stated) * 1e9)
    raise InputError(f"ECHOVIEWER_CACHE_GB={stated}: must be a number of gigabytes, such as 2.5, or 0 for no cache.")


def key_of(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:32]


def cached(kind: str, key: str, make: Callable[[], Arrays]) -> Arrays:
    """What `make` gives, from disk if it is there and whole."""
    return looked_up(kind, key) or stored(kind, key, make())


def looked_up(kind: str, key: str) -> Arrays | None:
    cache_limit()  # a bad one is refused before the work, and not after it
    if found := read_entry(path := _path(kind, key)):
        with suppress(OSError):
            path.touch()
    return found


def stored(kind: str, key: str, given: Arrays) -> Arrays:
    """The arrays, as they will be looked up."""
    arrays, limit = {name: np.ascontiguousarray(array) for name, array in given.items()}, cache_limit()
    with suppress(InputError):
        if (size := sum(array.nbytes for array in arrays.values())) < limit:
            write_entry(_path(kind, key), arrays)
        _untrimmed[limit] = _untrimmed.get(limit, limit) + size
        if _untrimmed[limit] >= _SLACK * limit:
            _untrimmed[limit] = 0
            trim(limit)
    return arrays


def _path(kind: str, key: str) -> Path:
    return cache_folder() / kind / f"{key}.safetensors"


def read_entry(path: Path) -> Arrays | None:
    """None if it is missing or damaged."""
    with suppress(OSError, SafetensorError, KeyError, ValueError, TypeError):
        arrays = load_file(path)
        if arrays.pop("checksum").item() == _checksum(arrays):
            return arrays
    return None


def write_entry(path: Path, arrays: Arrays) -> None:
    """As safetensors. That library's `save` copies all twice, and its `save_file` lets only the owner read."""
    arrays = {name: np.ascontiguousarray(array) for name, array in arrays.items()}
    arrays["checksum"] = np.array([_checksum(arrays)])
    header, end = {}, 0
    for name, array in sorted(arrays.items(), key=lambda entry: -entry[1].itemsize):  # so that each is aligned
        kind = "BOOL" if array.dtype == bool else f"{array.dtype.kind.upper()}{8 * array.itemsize}"
        header[name] = {"dtype": kind, "shape": array.shape, "data_offsets": (end, end := end + array.nbytes)}
    text = json.dumps(header).encode()
    text += b" " * (-len(text) % 8)
    with replacing(path) as scratch, scratch.open("wb") as file:
        file.writelines([len(text).to_bytes(8, "little"), text, *(arrays[name].data for name in header)])


def _checksum(arrays: Arrays) -> int:
    total = 0
    for name, array in sorted(arrays.items()):
        total = zlib.crc32(array.data, zlib.crc32(f"{name} {array.dtype} {array.shape}".encode(), total))
    return total


def cache_entries() -> dict[Path, os.stat_result]:
    """The least recently used first. Other files in the folder are not ours, and are never touched."""
    found = {}
    for kind in _FOLDERS:
        for path in (cache_folder() / kind).glob("*.safetensors"):
            with suppress(OSError):  # another process may have just removed it
                status = path.stat()
                being_written = path.name.startswith(".") and time.time() - status.st_mtime < _LONGEST_WRITE
                if _OURS.fullmatch(path.name) and not being_written:
                    found[path] = status
    return dict(sorted(found.items(), key=lambda entry: entry[1].st_mtime_ns))


def trim(limit: int) -> int:
    """Remove the least recently used entries until the rest fit so many bytes. Returns the bytes freed."""
    entries = cache_entries()
    excess, freed = sum(status.st_size for status in entries.values()) - limit, 0
    for path, status in entries.items():
        if freed >= excess:
            break
        with suppress(OSError):
            path.unlink()
            freed += status.st_size
    return freed
