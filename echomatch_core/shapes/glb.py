"""The GLB format, through trimesh: every mesh of the scene, depth first, in world coordinates."""

import io
import json
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from echomatch_core.arrays import Floats, Indices
from echomatch_core.errors import InputError
from echomatch_core.storage import read_bytes

_COMPRESSIONS = {"KHR_draco_mesh_compression", "EXT_meshopt_compression", "KHR_meshopt_compression"}
_TRIANGLE_FAN = 6
_JSON_START = 20


def read_glb(path: Path) -> tuple[Floats, Indices]:
    content = read_bytes(path)
    _check_container(path, content)
    try:
        json_end = _JSON_START + int.from_bytes(content[12:16], "little")
        description = json.loads(content[_JSON_START:json_end])
        _check_features(path, description)
        scene = _load_scene(description, content[json_end:])
        roots = description["scenes"][description.get("scene", 0)].get("nodes", [])
        parts = [_placed(scene, frame) for frame in _frames(scene, description["nodes"], roots)]
    except InputError:
        raise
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


def _check_features(path: Path, description: dict[str, Any]) -> None:
    """Refuse what trimesh would leave out or fill with zeros, without an error."""
    if _COMPRESSIONS.intersection(description.get("extensionsUsed", ())):
        raise InputError(f"{path}: its meshes are compressed. Export it without Draco or meshopt.")
    for mesh in description.get("meshes", ()):
        for primitive in mesh["primitives"]:
            positions = description["accessors"][primitive["attributes"]["POSITION"]]
            if primitive.get("mode") == _TRIANGLE_FAN or "sparse" in positions:
                raise InputError(f"{path}: has triangle fans or sparse positions. Export plain triangles.")


def _load_scene(description: dict[str, Any], buffers: bytes) -> Any:
    """The scene with each node named by its index, and no cameras: trimesh drops what hangs from one."""
    import trimesh

    for index, node in enumerate(description.setdefault("nodes", [])):
        node["name"] = str(index)
        node.pop("camera", None)
    text = json.dumps(description).encode()
    text += b" " * (-len(text) % 4)
    header = struct.pack("<4sIII4s", b"glTF", 2, _JSON_START + len(text) + len(buffers), len(text), b"JSON")
    file = io.BytesIO(header + text + buffers)
    return trimesh.load_scene(file, file_type="glb", process=False, skip_materials=True)


def _frames(scene: Any, nodes: list[dict[str, Any]], siblings: list[int]) -> Iterator[str]:
    """The frames that hold a mesh or a point cloud, in the file's order, which trimesh does not keep."""
    for index in siblings:
        children = nodes[index].get("children", [])
        below = scene.graph.transforms.children.get(str(index), ())
        primitives = [frame for frame in below if not frame.isdecimal()]
        for frame in (str(index), *primitives):
            name = scene.graph[frame][1]
            if name is not None and not hasattr(scene.geometry[name], "entities"):  # lines have entities
                yield frame
        yield from _frames(scene, nodes, children)


def _placed(scene: Any, frame: str) -> tuple[Floats, Indices]:
    to_world, name = scene.graph[frame]
    geometry = scene.geometry[name]
    faces = np.asarray(getattr(geometry, "faces", ()), dtype=np.int64).reshape(-1, 3)
    is_mirrored = np.linalg.det(to_world[:3, :3]) < 0
    vertices = np.asarray(geometry.vertices) @ to_world[:3, :3].T + to_world[:3, 3]
    return vertices, faces[:, ::-1] if is_mirrored else faces
