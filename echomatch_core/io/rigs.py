"""The skeleton, skin and animation clips of a GLB file."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from echomatch_core.arrays import Floats, Indices
from echomatch_core.errors import InputError
from echomatch_core.io.gltf import Gltf

TRANSLATION, ROTATION, SCALE = slice(0, 3), slice(3, 7), slice(7, 10)  # of a node's ten numbers
_PATHS = {"translation": TRANSLATION, "rotation": ROTATION, "scale": SCALE}
_MOMENTS = 6  # that are kept of each clip


@dataclass(frozen=True, eq=False)
class Rig:
    vertices: Floats  # (m, 3) as they were bound
    faces: Indices
    joints: Indices  # (m, 4) rows of `bound`
    weights: Floats  # (m, 4)
    bound: Indices  # (j,) each joint's node
    inverse_binds: Floats  # (j, 4, 4)
    parents: Indices  # (n,) of the nodes; -1 for a root
    names: tuple[str, ...]  # of the nodes
    poses: Floats  # (p, n, 10) each node's place in its parent: at rest, then at moments of the clips

    @property
    def is_jointed(self) -> bool:
        """Whether it can be posed: it has clips, or joints that hang from other joints."""
        return len(self.poses) > 1 or bool(np.isin(self.parents[self.bound], self.bound).mean() > 0.5)

    def worlds(self, pose: Floats) -> Floats:
        """(n, 4, 4) from each node's frame to the scene's."""
        worlds = np.tile(np.eye(4), (len(pose) + 1, 1, 1))
        worlds[:-1, :3, :3] = Rotation.from_quat(pose[:, ROTATION]).as_matrix() * pose[:, None, SCALE]
        worlds[:-1, :3, 3] = pose[:, TRANSLATION]
        above = np.append(self.parents, -1)
        for _ in range(len(pose).bit_length()):  # each round doubles the ancestors that are taken in
            worlds, above = worlds[above] @ worlds, above[above]
        return worlds[:-1]

    def skinned(self, pose: Floats, girths: Floats | float = 1.0) -> Floats:
        """(m, 3) in an (n, 10) pose. `girths` are (j, 3) scales of the skin along each joint's own axes."""
        frames = self.worlds(pose)[self.bound, :3]
        frames[:, :, :3] *= np.broadcast_to(girths, (len(frames), 3))[:, None]
        blended = (self.weights[:, None] @ (frames @ self.inverse_binds).reshape(-1, 12)[self.joints]).reshape(-1, 3, 4)
        return np.einsum("mij,mj->mi", blended[:, :, :3], self.vertices) + blended[:, :, 3]


def read_rig(path: Path) -> Rig | None:
    """None if the file has no skin."""
    try:
        file = Gltf.read(path)
        return _Reader(file).rig() if file.description.get("skins") else None
    except InputError:
        raise
    except (ValueError, KeyError, IndexError, TypeError) as error:
        raise InputError(f"{path}: its skin or its animation cannot be read ({error!r}). Export it again.") from error


def skinned_at_rest(file: Gltf, node: dict[str, Any], primitive: dict[str, Any], positions: Floats) -> Floats:
    """(m, 3) a primitive's positions in the scene, where its node's joints hold them when no clip plays."""
    reader, skin, nodes = _Reader(file), file.description["skins"][node["skin"]], file.description["nodes"]
    joints, weights = reader.influences(primitive["attributes"])
    skeleton = np.array(skin["joints"]), reader.inverse_binds(skin), _parents(nodes), ()
    rig = Rig(
        positions,
        np.empty((0, 3), dtype=np.int64),
        joints,
        weights,
        *skeleton,
        np.array([list(map(_placement, nodes))]),
    )
    return rig.skinned(rig.poses[0])


@dataclass(frozen=True)
class _Reader:
    file: Gltf

    @property
    def description(self) -> dict[str, Any]:
        return self.file.description

    def array(self, index: int) -> np.ndarray:
        return self.file.array(index)

    def inverse_binds(self, skin: dict[str, Any]) -> Floats:
        if "inverseBindMatrices" not in skin:
            return np.tile(np.eye(4), (len(skin["joints"]), 1, 1))
        return self.array(skin["inverseBindMatrices"]).reshape(-1, 4, 4).mT[: len(skin["joints"])].astype(float)

    def influences(self, named: dict[str, int], most_sets: int = 8) -> tuple[Indices, Floats]:
        """(m, 4 for each set) joints, and weights that sum to 1."""
        sets = [0, *(number for number in range(1, most_sets) if f"JOINTS_{number}" in named)]
        joints, weights = (
            np.hstack([self.array(named[f"{name}_{n}"]) for n in sets]) for name in ("JOINTS", "WEIGHTS")
        )
        weights = weights + 1e-12
        return joints.astype(np.int64), weights / weights.sum(axis=1, keepdims=True)

    def rig(self) -> Rig:
        nodes = self.description["nodes"]
        parts: list[tuple[np.ndarray, ...]] = []
        bound: list[int] = []
        inverse_binds: list[Floats] = []
        for index, node in enumerate(nodes):
            if "mesh" not in node:
                continue
            skin: dict[str, Any] = self.description["skins"][node["skin"]] if "skin" in node else {"joints": [index]}
            for primitive in self.description["meshes"][node["mesh"]]["primitives"]:
                if primitive.get("mode", 4) == 4:
                    vertices, faces, joints, weights = self._primitive(primitive, "skin" in node)
                    parts.append((vertices, faces + sum(len(part[0]) for part in parts), joints + len(bound), weights))
            bound += skin["joints"]
            inverse_binds += list(self.inverse_binds(skin))
        vertices, faces, joints, weights = map(np.concatenate, zip(*parts, strict=True))
        if faces.max() >= len(vertices) or joints.max() >= len(bound):
            raise IndexError("a vertex or a joint is out of range")
        rest = np.array([_placement(node) for node in nodes])
        poses = np.concatenate(
            [rest[None], *(self._moments(clip, rest) for clip in self.description.get("animations", ()))]
        )
        names = tuple(node.get("name", "") for node in nodes)
        return Rig(
            vertices,
            faces,
            joints,
            weights,
            np.array(bound),
            np.array(inverse_binds, dtype=float),
            _parents(nodes),
            names,
            poses,
        )

    def _primitive(self, primitive: dict[str, Any], skinned: bool) -> tuple[Floats, Indices, Indices, Floats]:
        named = primitive["attributes"]
        vertices = self.array(named["POSITION"]).astype(float)
        corners = self.array(primitive["indices"]) if "indices" in primitive else np.arange(len(vertices))
        unskinned = np.zeros((len(vertices), 4), dtype=np.int64), np.full((len(vertices), 4), 0.25)
        joints, weights = self.influences(named, 1) if skinned else unskinned
        return vertices, corners.astype(np.int64).reshape(-1, 3), joints, weights

    def _moments(self, clip: dict[str, Any], rest: Floats) -> Floats:
        """(moments, n, 10) spread over a clip."""
        times = {sampler["input"]: self.array(sampler["input"])[:, 0] for sampler in clip["samplers"]}
        moments = (np.arange(_MOMENTS) + 0.5) / _MOMENTS * max(keys[-1] for keys in times.values())
        poses = np.tile(rest, (_MOMENTS, 1, 1))
        for channel in clip["channels"]:
            sampler, target = clip["samplers"][channel["sampler"]], channel["target"]
            if target["path"] not in _PATHS or "node" not in target:
                continue
            keys, values, how = times[sampler["input"]], self.array(sampler["output"]), sampler.get("interpolation")
            values = values[1::3] if how == "CUBICSPLINE" else values  # without its tangents
            place = np.interp(moments, keys, np.arange(len(keys)))
            before, after = values[place.astype(int)], values[np.ceil(place).astype(int)]
            if target["path"] == "rotation":
                after = after * np.where((before * after).sum(axis=1, keepdims=True) < 0, -1, 1)
            share = 0 if how == "STEP" else place[:, None] % 1
            poses[:, target["node"], _PATHS[target["path"]]] = before + share * (after - before)
        return poses


def _parents(nodes: list[dict[str, Any]]) -> Indices:
    parents = np.full(len(nodes), -1)
    for index, node in enumerate(nodes):
        parents[node.get("children", [])] = index
    return parents


def _placement(node: dict[str, Any]) -> Floats:
    if "matrix" not in node:
        return np.array(
            [*node.get("translation", (0, 0, 0)), *node.get("rotation", (0, 0, 0, 1)), *node.get("scale", (1, 1, 1))],
            dtype=float,
        )
    matrix = np.reshape(node["matrix"], (4, 4)).T
    scale = np.linalg.norm(matrix[:3, :3], axis=0) * np.sign(np.linalg.det(matrix[:3, :3]))
    turn = Rotation.from_matrix(matrix[:3, :3] / scale if scale.all() else np.eye(3))
    return np.concatenate([matrix[:3, 3], turn.as_quat(), scale])
