"""Mesh files to Shape and back. Vertices always keep the file's order and count."""

import re
from collections.abc import Callable
from pathlib import Path

import numpy as np

from echomatch_core.errors import InputError
from echomatch_core.io.depth import intrinsics_file, is_depth_image, read_depth
from echomatch_core.io.folders import entries
from echomatch_core.io.glb import glb_paint, read_glb
from echomatch_core.io.gltf import buffer_files
from echomatch_core.io.las import las_paint, read_las
from echomatch_core.io.limits import MOST_BYTES, check_counts
from echomatch_core.io.obj import obj_paint, read_obj
from echomatch_core.io.off import off_paint, off_text, read_off
from echomatch_core.io.pcd import pcd_paint, read_pcd
from echomatch_core.io.ply import ply_paint, read_ply
from echomatch_core.io.point_tables import holds_points, points_paint, read_points
from echomatch_core.io.records import Geometry, Paint
from echomatch_core.io.stl import read_stl
from echomatch_core.io.vtk import read_vtk, vtk_paint, vtk_space
from echomatch_core.shapes.shape import Shape
from echomatch_core.storage import read_bytes, write_text

_READERS: dict[str, tuple[Callable[[Path], Geometry], Callable[[Path], Paint] | None]] = {
    ".off": (read_off, off_paint),
    ".obj": (read_obj, obj_paint),
    ".ply": (read_ply, ply_paint),
    ".stl": (read_stl, None),
    **dict.fromkeys((".glb", ".gltf"), (read_glb, glb_paint)),
    **dict.fromkeys((".vtk", ".vtp"), (read_vtk, vtk_paint)),
    ".pcd": (read_pcd, pcd_paint),
    **dict.fromkeys((".las", ".laz"), (read_las, las_paint)),
    **dict.fromkeys((".xyz", ".npy"), (read_points, points_paint)),
    ".png": (read_depth, None),
}
MESH_SUFFIXES = tuple(_READERS)
_OF_OTHER_THINGS_TOO = {".npy": holds_points, ".png": is_depth_image}
_UTF16_MARKS = (b"\xff\xfe", b"\xfe\xff")
_SPACE = re.compile(rb"SPACE=(RAS|LPS)")


def load_shape(path: str | Path) -> Shape:
    """Read a mesh or a point cloud, unmended. Polygons become fans of triangles."""
    file = Path(path)
    try:
        size = file.stat().st_size
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}.") from error
    if file.is_dir():
        raise InputError(f"{path}: is a folder. Give a mesh file in it.")
    if (suffix := file.suffix.lower()) not in _READERS:
        raise InputError(f"{path}: is not a kind of mesh file that is read: use {', '.join(MESH_SUFFIXES)}.")
    if not size:
        raise InputError(f"{path}: is empty. Copy or export it again.")
    if size > MOST_BYTES:
        raise InputError(f"{path}: has {size / 1e9:.1f} GB, past the limit of {MOST_BYTES / 1e9:g}. Simplify it first.")
    if suffix != ".stl" and read_bytes(file, 2) in _UTF16_MARKS:
        raise InputError(f"{path}: is UTF-16 text. Save it as UTF-8.")
    try:
        vertices, faces, normals = _READERS[suffix][0](file)
        if not len(vertices):
            raise InputError(f"{path}: has no vertices.")
        check_counts(file, 0 if suffix == ".stl" else len(vertices), len(faces), "holds")
        return Shape(vertices, faces, name=str(path), normals=None if len(faces) or not np.any(normals) else normals)
    except MemoryError:
        raise InputError(f"{path}: is too large for the memory that is free. Simplify it first.") from None


def load_paint(path: str | Path) -> Paint:
    """The vertex colours and texture coordinates of a file that `load_shape` reads."""
    reader = _READERS.get(Path(path).suffix.lower(), (None, None))[1]
    return reader(Path(path)) if reader else Paint()


def stated_space(path: str | Path) -> str:
    """ "LPS" or "RAS" if the file says which, as those of 3D Slicer do; or else blank."""
    if not (file := Path(path)).is_file():
        return ""
    if file.suffix.lower() == ".vtp":
        return vtk_space(file)
    return found[1].decode() if (found := _SPACE.search(read_bytes(file, 1024))) else ""


def shape_files(path: Path) -> list[Path]:
    """The file, and any others that its shape is read from."""
    suffix = path.suffix.lower()
    others = buffer_files(path) if suffix == ".gltf" else [intrinsics_file(path)] if suffix == ".png" else []
    return [path, *(other for other in others if other and other.is_file())]


def is_shape_file(path: Path) -> bool:
    """By its suffix; and by its content, if that suffix is of maps or of pictures too."""
    suffix = path.suffix.lower()
    return suffix in _READERS and (suffix not in _OF_OTHER_THINGS_TOO or _OF_OTHER_THINGS_TOO[suffix](path))


def save_off(shape: Shape, path: str | Path) -> None:
    """Write an OFF file that loads as exactly the same arrays."""
    write_text(Path(path), off_text(shape))


def mesh_files(folder: Path) -> list[Path]:
    """In natural order, so that `2` comes before `10`. An array or a picture that bears a mesh's name is of that."""
    files = [path for path in entries(folder) if is_shape_file(path)]
    meshes = {path.stem for path in files if path.suffix.lower() not in _OF_OTHER_THINGS_TOO}
    files = [path for path in files if path.suffix.lower() not in _OF_OTHER_THINGS_TOO or path.stem not in meshes]
    return sorted(files, key=lambda path: [part.zfill(20) for part in re.split(r"(\d+)", path.stem)])
