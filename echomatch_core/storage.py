"""Reading and writing files so that a failure is named and leaves nothing half-written."""

import hashlib
import time
import uuid
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from echomatch_core.errors import InputError, WriteError

_PAUSES = tuple(0.005 * 1.5**n for n in range(15))  # seconds; about 4 in all


def read_bytes(path: Path, most: int = -1) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(most)
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}.") from error


def read_text(path: Path, most: int = -1) -> str:
    """The file as UTF-8. Other bytes are replaced: in our formats they can only be in comments."""
    return read_bytes(path, most).decode("utf-8-sig", errors="replace")


def file_digest(path: Path) -> str:
    return hashlib.sha256(read_bytes(path)).hexdigest()


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """A full or read-only disk becomes a message."""
    try:
        yield
    except OSError as error:
        raise WriteError(f"{path}: cannot be written: {error.strerror or error}.") from error


def move(source: Path, target: Path) -> None:
    """In the place of any file that is there. Windows refuses that while a reader has either open, so this waits."""
    for pause in _PAUSES:
        with suppress(PermissionError):
            source.replace(target)
            return
        time.sleep(pause)
    source.replace(target)


def _scratch_beside(path: Path) -> Path:
    return path.with_name(f".{uuid.uuid4().hex[:12]}.partial{path.suffix}")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Give a scratch path with the same suffix, which becomes `path` once the block has succeeded."""
    scratch = _scratch_beside(path)
    try:
        with writing(path):
            path.parent.mkdir(parents=True, exist_ok=True)
            yield scratch
            move(scratch, path)
    finally:
        _remove(scratch)


def write_together(files: Mapping[Path, bytes]) -> None:
    """All of them or none: after a failure, the files that were there before are there as they were."""
    with staged(files):
        pass


@contextmanager
def staged(files: Mapping[Path, bytes]) -> Iterator[None]:
    """They are on the disk before the block, and take their places after it. The last is never missing meanwhile."""
    new, old = ({path: _scratch_beside(path) for path in files} for _ in range(2))
    with ExitStack() as undo:
        for path, content in files.items():
            with writing(path):
                path.parent.mkdir(parents=True, exist_ok=True)
                undo.callback(_remove, new[path])
                new[path].write_bytes(content)
        yield
        for count, path in enumerate(files, 1):
            with writing(path):
                if path.is_file() and count < len(files):
                    move(path, old[path])
                    undo.callback(move, old[path], path)
                move(new[path], path)
                if count < len(files):
                    undo.callback(_remove, path)
        undo.pop_all()
    for path in old.values():
        _remove(path)


def _remove(path: Path) -> None:
    with suppress(OSError):
        path.unlink()


def write_bytes(path: Path, content: bytes) -> None:
    with replacing(path) as scratch:
        scratch.write_bytes(content)


def write_text(path: Path, text: str) -> None:
    write_bytes(path, text.encode())
