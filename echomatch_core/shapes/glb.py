"""The GLB format, through trimesh: every mesh of the scene, depth first, in world coordinates."""

import io
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from echomatch_core.arrays import Floats, Indices
from echomatch_core.errors import InputError
from echomatch_core.storage import read_bytes

_COMPRESSIONS = (b"KHR_draco_mesh_compression", b"EXT_meshopt_compression")


def read_glb(path: Path) -> tuple[Floats, Indices]:
    import trimesh

    content = read_bytes(path)
    _check_container(path, content)
    try:
        scene = trimesh.load_scene(io.BytesIO(content), file_type="glb", process=False, skip_materials=True)
        parts = list(_parts(scene, scene.graph.base_frame))
    except Exception as error:  # trimesh lets errors of any class out of a damaged file
        raise InputError(f"{path}: is a damaged GLB file ({error!r}). Export it again.") from error
    if not parts:
        raise InputError(f"{path}: its scene holds no mesh.")
    vertices, faces, offset = [], [], 0
    for part_vertices, part_faces in parts:
        if (part_faces >= len(part_vertices)).any():
            raise InputError(f"{path}: a face names vertex {part_faces.max()}, which is out of range.")
        vertices.append(part_vertices)
        faces.append(part_faces + offset)
        offset += len(part_vertices)
    return np.concatenate(vertices), np.concatenate(faces)


def _check_container(path: Path, content: bytes) -> None:
    if not content.startswith(b"glTF"):
        raise InputError(f"{path}: is not a GLB file: it does not start with 'glTF'.")
    if len(content) < (promised := int.from_bytes(content[8:12], "little")):
        raise InputError(
            f"{path}: ends early: its header promises {promised:,} bytes, and it has {len(content):,}. "
            "Copy or export it again."
        )
    description = content[20 : 20 + int.from_bytes(content[12:16], "little")]
    if any(extension in description for extension in _COMPRESSIONS):
        raise InputError(f"{path}: its meshes are compressed. Export it without Draco or meshopt.")


def _parts(scene: Any, node: str) -> Iterator[tuple[Floats, Indices]]:
    """The vertices and faces of the meshes and point clouds at and below a node."""
    to_world, name = scene.graph[node]
    if name is not None and not hasattr(geometry := scene.geometry[name], "entities"):  # lines have entities
        faces = np.asarray(getattr(geometry, "faces", ()), dtype=np.int64).reshape(-1, 3)
        is_mirrored = np.linalg.det(to_world[:3, :3]) < 0
        yield (
            np.asarray(geometry.vertices) @ to_world[:3, :3].T + to_world[:3, 3],
            faces[:, ::-1] if is_mirrored else faces,
        )
    for child in scene.graph.transforms.children.get(node, ()):
        yield from _parts(scene, child)
