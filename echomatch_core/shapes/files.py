"""Mesh files to Shape and back. Vertices always keep the file's order and count."""

import re
from pathlib import Path

from echomatch_core.errors import InputError
from echomatch_core.io.folders import entries
from echomatch_core.io.glb import glb_paint, read_glb
from echomatch_core.io.limits import MOST_BYTES, check_counts
from echomatch_core.io.obj import obj_paint, read_obj
from echomatch_core.io.off import off_paint, off_text, read_off
from echomatch_core.io.ply import ply_paint, read_ply
from echomatch_core.io.records import Paint
from echomatch_core.io.stl import read_stl
from echomatch_core.shapes.shape import Shape
from echomatch_core.storage import write_text

_READERS = {".off": read_off, ".obj": read_obj, ".ply": read_ply, ".stl": read_stl, ".glb": read_glb}
MESH_SUFFIXES = tuple(_READERS)


def load_shape(path: str | Path) -> Shape:
    """Read a mesh or a point cloud, unmended. Polygons become fans of triangles."""
    file = Path(path)
    try:
        size = file.stat().st_size
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}.") from error
    if file.is_dir():
        raise InputError(f"{path}: is a folder. Give a mesh file in it.")
    reader = _READERS.get(file.suffix.lower())
    if reader is None:
        raise InputError(f"{path}: is not a kind of mesh file that is read: use {', '.join(MESH_SUFFIXES)}.")
    if not size:
        raise InputError(f"{path}: is empty. Copy or export it again.")
    if size > MOST_BYTES:
        raise InputError(f"{path}: has {size / 1e9:.1f} GB, past the limit of {MOST_BYTES / 1e9:g}. Simplify it first.")
    try:
        vertices, faces = reader(file)
        if not len(vertices):
            raise InputError(f"{path}: has no vertices.")
        check_counts(file, 0 if reader is read_stl else len(vertices), len(faces), "holds")
        return Shape(vertices, faces, name=str(path))
    except MemoryError:
        raise InputError(f"{path}: is too large for the memory that is free. Simplify it first.") from None


def load_paint(path: str | Path) -> Paint:
    """The vertex colours and texture coordinates of a file that `load_shape` reads."""
    reader = {".off": off_paint, ".obj": obj_paint, ".ply": ply_paint, ".glb": glb_paint}.get(Path(path).suffix.lower())
    return reader(Path(path)) if reader else Paint()


def save_off(shape: Shape, path: str | Path) -> None:
    """Write an OFF file that loads as exactly the same arrays."""
    write_text(Path(path), off_text(shape))


def mesh_files(folder: Path) -> list[Path]:
    """In natural order, so that `2` comes before `10`."""
    files = [path for path in entries(folder) if path.suffix.lower() in MESH_SUFFIXES]
    return sorted(files, key=lambda path: [part.zfill(20) for part in re.split(r"(\d+)", path.stem)])
