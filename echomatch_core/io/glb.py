"""glTF and GLB, through trimesh: every mesh of the scene, depth first, in world coordinates, as a viewer shows it."""

import io
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from echomatch_core.arrays import Floats, Indices
from echomatch_core.errors import InputError
from echomatch_core.io.gltf import Gltf
from echomatch_core.io.limits import check_counts
from echomatch_core.io.records import Geometry, Paint, decoding, unit_colours
from echomatch_core.io.rigs import skinned_at_rest
from echomatch_core.nesting import check_depth

_COMPRESSIONS = {"KHR_draco_mesh_compression", "EXT_meshopt_compression", "KHR_meshopt_compression"}
_TRIANGLE_FAN = 6
_MOST_NODE_LEVELS = 500  # a rope's chain of bones is far deeper than any file of settings


def read_glb(path: Path) -> Geometry:
    vertices, faces, offset = [], [], 0
    for part_vertices, part_faces, _ in _parts(path, painted=False):
        vertices.append(part_vertices)
        faces.append(part_faces + offset)
        offset += len(part_vertices)
    return Geometry(np.concatenate(vertices), np.concatenate(faces))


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
    with decoding(path, "glTF"), np.errstate(all="ignore"):
        file = Gltf.read(path)
        description = file.description
        _check_features(path, description)
        _check_size(path, description)
        _pose(file, painted)
        scene, nodes = _load_scene(file, painted), description["nodes"]
        roots = description["scenes"][description.get("scene", 0)].get("nodes", [])
        parts = [_placed(scene, frame, "skin" in node) for node, frame in _frames(scene, nodes, roots)]
    if not parts:
        raise InputError(f"{path}: its scene holds no mesh.")
    for vertices, faces, _ in parts:
        if (faces >= len(vertices)).any():
            raise InputError(f"{path}: a face names vertex {faces.max()}, which is out of range.")
    return parts


def _check_features(path: Path, description: dict[str, Any]) -> None:
    """Refuse what trimesh would leave out or fill with zeros, without an error."""
    if _COMPRESSIONS.intersection(description.get("extensionsUsed", ())):
        raise InputError(f"{path}: its meshes are compressed. Export it without Draco or meshopt.")
    for mesh in description.get("meshes", ()):
        for primitive in mesh["primitives"]:
            if primitive.get("mode") == _TRIANGLE_FAN:
                raise InputError(f"{path}: has triangle fans. Export plain triangles.")


def _check_size(path: Path, description: dict[str, Any]) -> None:
    """A mesh counts once for each node that shows it."""
    nodes, accessors = description.get("nodes", []), description.get("accessors", [])
    children = [child for node in nodes for child in node.get("children", ())]
    if len(set(children)) < len(children):
        raise InputError(f"{path}: is a damaged glTF file: a node has two parents. Export it again.")
    level, depth = set(range(len(nodes))) - set(children), 0
    while level:
        check_depth(depth := depth + 1, path, _MOST_NODE_LEVELS)
        level = {child for index in level for child in nodes[index].get("children", ())}
    shown = [part for node in nodes if "mesh" in node for part in description["meshes"][node["mesh"]]["primitives"]]
    vertices = sum(accessors[part["attributes"]["POSITION"]]["count"] for part in shown)
    corners = sum(accessors[part["indices"]]["count"] for part in shown if "indices" in part)
    check_counts(path, vertices, max([corners, *(accessor["count"] for accessor in accessors)]) // 3)


def _pose(file: Gltf, painted: bool) -> None:
    """Give each node a mesh of plain floats. trimesh knows no skins, morph targets, sparse or normalized accessors."""
    meshes = file.description.get("meshes", [])
    for node in (node for node in file.description.get("nodes", ()) if "mesh" in node):
        mesh, primitives = meshes[node["mesh"]], []
        for primitive in mesh["primitives"]:
            named = primitive["attributes"]
            positions = file.array(named["POSITION"]).astype(float)
            for weight, target in zip(
                node.get("weights", mesh.get("weights", ())), primitive.get("targets", ()), strict=False
            ):
                if weight and "POSITION" in target:
                    positions += weight * file.array(target["POSITION"])
            if "skin" in node:
                positions = skinned_at_rest(file, node, primitive, positions)
            plain = {
                name: file.added(file.array(named[name]))
                for name in ("COLOR_0", "TEXCOORD_0")
                if painted and name in named
            }
            primitives.append(primitive | {"attributes": plain | {"POSITION": file.added(positions)}, "targets": []})
        node["mesh"] = len(meshes)
        meshes.append({"primitives": primitives})


def _load_scene(file: Gltf, painted: bool) -> Any:
    """The scene with each node named by its index, and no cameras: trimesh drops what hangs from one."""
    import trimesh

    description = file.description
    for index, node in enumerate(description.setdefault("nodes", [])):
        node["name"] = str(index)
        node.pop("camera", None)
    if painted:  # trimesh reads texture coordinates only where there is a material, and the pictures are not needed
        description |= {"materials": [{}], "images": [], "textures": []}
        for part in (part for mesh in description.get("meshes", ()) for part in mesh["primitives"]):
            part["material"] = 0
    return trimesh.load_scene(io.BytesIO(file.as_glb()), file_type="glb", process=False, skip_materials=not painted)


def _frames(scene: Any, nodes: list[dict[str, Any]], siblings: list[int]) -> Iterator[tuple[dict[str, Any], str]]:
    """The nodes and the frames that hold a mesh or a point cloud, in the file's order, which trimesh does not keep."""
    for index in siblings:
        children = nodes[index].get("children", [])
        below = scene.graph.transforms.children.get(str(index), ())
        primitives = [frame for frame in below if not frame.isdecimal()]
        for frame in (str(index), *primitives):
            name = scene.graph[frame][1]
            if name is not None and not hasattr(scene.geometry[name], "entities"):  # lines have entities
                yield nodes[index], frame
        yield from _frames(scene, nodes, children)


def _placed(scene: Any, frame: str, is_skinned: bool) -> tuple[Floats, Indices, Any]:
    """Only its joints place a skinned mesh, and they have."""
    to_world, name = scene.graph[frame]
    to_world = np.eye(4) if is_skinned else to_world
    geometry = scene.geometry[name]
    faces = np.asarray(getattr(geometry, "faces", ()), dtype=np.int64).reshape(-1, 3)
    is_mirrored = np.linalg.det(to_world[:3, :3]) < 0
    vertices = np.asarray(geometry.vertices) @ to_world[:3, :3].T + to_world[:3, 3]
    return vertices, faces[:, ::-1] if is_mirrored else faces, geometry.visual
