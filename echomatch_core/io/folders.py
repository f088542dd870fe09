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
