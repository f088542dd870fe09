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
from echomatch_core.io.limits import check_counts
from echomatch_core.io.records import Paint, unit_colours
from echomatch_core.storage import read_bytes

_COMPRESSIONS = {"KHR_draco_mesh_compression", "EXT_meshopt_compression", "KHR_meshopt_compression"}
_TRIANGLE_FAN = 6
_JSON_START = 20


def read_glb(path: Path) -> tuple[Floats, Indices]:
    vertices, faces, offset = [], [], 0
    for part_vertices, part_faces, _ in _parts(path, painted=False):
        vertices.append(part_vertices)
        faces.append(part_faces + offset)
        offset += len(part_vertices)
    return np.concatenate(vertices), np.concatenate(faces)


def glb_paint(path: Path) -> Paint:
    """Colours count only if every part has them. glTF's are linear."""
    colours, textures = [], []
    for _, faces, visual in _parts(path, painted=True):
        own = visual.vertex_colors if visual.kind == "vertex" else getattr(visual, "vertex_attributes", {}).get("color")
        colours += [None if own is None else unit_colours(np.asarray(own)[:, :3]) ** (1 / 2.2)]
        textures += [np.full((len(faces), 3, 2), np.nan) if (uv := getattr(visual, "uv", None)) is None else uv[faces]]
    known, texture = [own for own in colours if own is not None], np.concatenate(textures)
    return Paint(
        np.concatenate(known) if len(known) == len(colours) else None, None if np.isnan(texture).all() else texture
    )


def _parts(path: Path, painted: bool) -> list[tuple[Floats, Indices, Any]]:
    content = read_bytes(path)
    _check_container(path, content)
    try:
        json_end = _JSON_START + int.from_bytes(content[12:16], "little")
        description = json.loads(content[_JSON_START:json_end])
        _check_features(path, description)
        _check_size(path, description)
        scene = _load_scene(description, content[json_end:], painted)
        roots = description["scenes"][description.get("scene", 0)].get("nodes", [])
        parts = [_placed(scene, frame) for frame in _frames(scene, description["nodes"], roots)]
    except InputError:
        raise
    except Exception as error:  # trimesh lets errors of any class out of a damaged file
        raise InputError(f"{path}: is a damaged GLB file ({error!r}). Export it again.") from error
    if not parts:
        raise InputError(f"{path}: its scene holds no mesh.")
    for vertices, faces, _ in parts:
        if (faces >= len(vertices)).any():
            raise InputError(f"{path}: a face names vertex {faces.max()}, which is out of range.")
    return parts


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


def _check_size(path: Path, description: dict[str, Any]) -> None:
    """A mesh counts once for each node that shows it."""
    nodes, accessors = description.get("nodes", []), description.get("accessors", [])
    children = [child for node in nodes for child in node.get("children", ())]
    if len(set(children)) < len(children):
        raise InputError(f"{path}: is a damaged GLB file: a node has two parents. Export it again.")
    shown = [part for node in nodes if "mesh" in node for part in description["meshes"][node["mesh"]]["primitives"]]
    vertices = sum(accessors[part["attributes"]["POSITION"]]["count"] for part in shown)
    corners = sum(accessors[part["indices"]]["count"] for part in shown if "indices" in part)
    check_counts(path, vertices, max([corners, *(accessor["count"] for accessor in accessors)]) // 3)


def _load_scene(description: dict[str, Any], buffers: bytes, painted: bool) -> Any:
    """The scene with each node named by its index, and no cameras: trimesh drops what hangs from one."""
    import trimesh

    for index, node in enumerate(description.setdefault("nodes", [])):
        node["name"] = str(index)
        node.pop("camera", None)
    if painted:  # trimesh reads texture coordinates only where there is a material, and the pictures are not needed
        description |= {"materials": [{}], "images": [], "textures": []}
        for part in (part for mesh in description.get("meshes", ()) for part in mesh["primitives"]):
            part["material"] = 0
    text = json.dumps(description).encode()
    text += b" " * (-len(text) % 4)
    header = struct.pack("<4sIII4s", b"glTF", 2, _JSON_START + len(text) + len(buffers), len(text), b"JSON")
    file = io.BytesIO(header + text + buffers)
    return trimesh.load_scene(file, file_type="glb", process=False, skip_materials=not painted)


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


def _placed(scene: Any, frame: str) -> tuple[Floats, Indices, Any]:
    to_world, name = scene.graph[frame]
    geometry = scene.geometry[name]
    faces = np.asarray(getattr(geometry, "faces", ()), dtype=np.int64).reshape(-1, 3)
    is_mirrored = np.linalg.det(to_world[:3, :3]) < 0
    vertices = np.asarray(geometry.vertices) @ to_world[:3, :3].T + to_world[:3, 3]
    return vertices, faces[:, ::-1] if is_mirrored else faces, geometry.visual
