"""A collection's folder: a file for each pair that was matched, one for the common poses, and a list of them."""

import json
import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from echomatch_core.collection.links import Fix, Pair
from echomatch_core.errors import InputError
from echomatch_core.io.folders import absolute, entries
from echomatch_core.nesting import parse_json
from echomatch_core.schema import Schema, check_version, validated
from echomatch_core.shapes.disk_cache import Arrays, cached, read_entry, write_entry
from echomatch_core.shapes.files import load_shape, save_off
from echomatch_core.shapes.shape import Shape
from echomatch_core.storage import read_text, write_together

FORMAT = 1
MOST_SHAPES = 500
MANIFEST, ARRAYS, SHAPES = "collection.json", "arrays", "shapes"
TABLES = "shapes.csv", "matches.csv"
Key = Annotated[str, Field(pattern=r"^[0-9a-f]{32}$")]


class StoredShape(Schema):
    name: str
    files: tuple[str, ...]  # where to look: relative to the folder, and absolutely
    digest: str
    arrival: int  # 0 for those that the collection began with, and one more for each time that some were added


class Manifest(Schema):
    format: int = FORMAT
    method: dict[str, Any]
    shapes: tuple[StoredShape, ...]
    links: tuple[tuple[int, int, Key], ...]
    layout: Key
    fixes: tuple[tuple[int, int, Fix], ...] = ()
    faults: tuple[str, ...] = ()


@dataclass(frozen=True)
class Store:
    """Results by content. They are looked for in the folder, if there is one."""

    folder: Path | None = None
    in_cache: bool = False  # new ones then go to the cache on disk, and the folder is only read

    def path(self, key: str) -> Path:
        assert self.folder is not None
        return self.folder / ARRAYS / f"{key}.safetensors"

    def get(self, key: str, make: Callable[[], Arrays]) -> Arrays:
        if self.folder and (found := read_entry(self.path(key))) is not None:
            return found
        if self.in_cache:
            return cached("collections", key, make)
        arrays = make()
        if self.folder:
            write_entry(self.path(key), arrays)
        return arrays

    def read(self, key: str) -> Arrays:
        if (found := read_entry(self.path(key))) is None:
            raise InputError(f"{self.path(key)}: is missing or damaged. Run 'echoviewer match --all' again to mend it.")
        return found


def check_count(count: int) -> None:
    if not 2 <= count <= MOST_SHAPES:
        raise InputError(f"A collection has from 2 to {MOST_SHAPES} shapes, and this would have {count:,}.")


def is_collection(folder: Path) -> bool:
    return (folder / MANIFEST).is_file()


def check_folder(folder: Path) -> None:
    """That a collection may be written there: it is one already, was begun as one, or holds nothing."""
    ours = (ARRAYS, SHAPES, *TABLES) if (folder / ARRAYS).is_dir() else (SHAPES,)
    if is_collection(folder):
        read_manifest(folder)
    elif folder.is_file() or any(path.name not in ours for path in entries(folder)):
        raise InputError(f"{folder}: is a file, or holds other things than a collection. Choose another folder.")


def read_manifest(folder: Path) -> Manifest:
    if not is_collection(folder):
        raise InputError(f"{folder}: is not a collection: it has no {MANIFEST}.")
    try:
        content = parse_json(read_text(file := folder / MANIFEST), file)
    except json.JSONDecodeError as error:
        raise InputError(
            f"{folder / MANIFEST}: is damaged ({error}). Delete it, and match the shapes again."
        ) from error
    check_version(content.get("format") if isinstance(content, dict) else None, FORMAT, file, "a collection")
    manifest = validated(Manifest, content, file)
    if not all(0 <= i < j < len(manifest.shapes) for i, j, _ in (*manifest.links, *manifest.fixes)):
        raise InputError(f"{file}: names a pair that is not of its shapes. Delete it, and match the shapes again.")
    return manifest


def write_manifest(folder: Path, manifest: Manifest, tables: dict[str, str]) -> None:
    """The common poses that it replaces are removed. Matches stay, since a later run may want them."""
    earlier = read_manifest(folder).layout if is_collection(folder) else manifest.layout
    texts = tables | {MANIFEST: manifest.model_dump_json(indent=1)}
    write_together({folder / name: text.encode() for name, text in texts.items()})
    if earlier != manifest.layout:
        Store(folder).path(earlier).unlink(missing_ok=True)


def stored_shape(shape: Shape, arrival: int, folder: Path) -> StoredShape:
    """One that no file holds as it is, since it was made or cropped in memory, is written into the folder."""
    file = folder / SHAPES / f"{shape.digest[:16]}.off"
    with suppress(InputError):
        file = Path(shape.name) if load_shape(shape.name).digest == shape.digest else file
    if not file.exists():
        save_off(shape, file)
    home, file = absolute(folder), absolute(file)
    nearby = [Path(os.path.relpath(file, home)).as_posix()] if file.drive == home.drive else []
    return StoredShape(name=shape.name, files=(*nearby, str(file)), digest=shape.digest, arrival=arrival)


def shape_file(stored: StoredShape, folder: Path) -> Path:
    if not (found := [path for name in stored.files if (path := absolute(folder / name)).is_file()]):
        raise InputError(f"{folder}: its shape {stored.files[-1]} has been moved or deleted. Put it back.")
    return found[0]


def is_within(stored: StoredShape) -> bool:
    """Whether the folder holds its file, since it had none."""
    return stored.files[0] == f"{SHAPES}/{stored.digest[:16]}.off"


def fixes_in(folder: Path, shapes: Sequence[Shape]) -> dict[Pair, Fix]:
    """Those of the collection that is there, for its pairs that are among these shapes."""
    if not is_collection(folder):
        return {}
    manifest, number = read_manifest(folder), {shape.digest: index for index, shape in enumerate(shapes)}
    now = [number.get(own.digest, -1) for own in manifest.shapes]
    return {(now[i], now[j]): fix for i, j, fix in manifest.fixes if min(now[i], now[j]) >= 0 and now[i] != now[j]}


def arrivals_in(folder: Path, shapes: Sequence[Shape]) -> list[int]:
    """Each shape's in the collection that is there; for one that is new to it, the next."""
    known = {own.digest: own.arrival for own in read_manifest(folder).shapes} if is_collection(folder) else {}
    following = 1 + max((known.get(shape.digest, -1) for shape in shapes), default=-1)
    return [known.get(shape.digest, following) for shape in shapes]
