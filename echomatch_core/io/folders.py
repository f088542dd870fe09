"""Paths, and what a folder holds."""

import os
from pathlib import Path

from echomatch_core.errors import InputError


def absolute(path: Path) -> Path:
    """The path from the root, with no `..` in it and its links kept."""
    return Path(os.path.normpath(path.absolute()))


def entries(folder: Path, suffix: str = "") -> list[Path]:
    """What a folder holds, sorted by name, without hidden files. A missing folder holds nothing."""
    try:
        names = [path.name for path in folder.iterdir()]
    except (FileNotFoundError, NotADirectoryError):
        return []
    except OSError as error:
        raise InputError(f"{folder}: cannot be listed: {error.strerror}.") from error
    return [folder / name for name in sorted(names) if name.endswith(suffix) and not name.startswith(".")]


def stamp(*paths: str | Path | None) -> tuple[tuple[int, int] | None, ...]:
    """Changes when any of the files does, so that nothing stale is taken from a cache."""
    found = [Path(path).stat() if path and Path(path).exists() else None for path in paths]
    return tuple(status and (status.st_mtime_ns, status.st_size) for status in found)
