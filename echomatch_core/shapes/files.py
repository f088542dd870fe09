"""Mesh files to Shape and back. Vertices always keep the file's order and count."""

from pathlib import Path

from echomatch_core.errors import InputError
from echomatch_core.shapes.glb import read_glb
from echomatch_core.shapes.obj import read_obj
from echomatch_core.shapes.off import off_text, read_off
from echomatch_core.shapes.ply import read_ply
from echomatch_core.shapes.shape import Shape
from echomatch_core.shapes.stl import read_stl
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
    vertices, faces = reader(file)
    if not len(vertices):
        raise InputError(f"{path}: has no vertices.")
    return Shape(vertices, faces, name=str(path))


def save_off(shape: Shape, path: str | Path) -> None:
    """Write an OFF file that loads as exactly the same arrays."""
    write_text(Path(path), off_text(shape))
