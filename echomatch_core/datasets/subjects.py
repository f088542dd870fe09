"""Things to scan. Each can be drawn in new poses and proportions, and knows which point is which in all of them."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Protocol

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from echomatch_core.arrays import Floats
from echomatch_core.datasets import creatures
from echomatch_core.datasets.bodies import Body
from echomatch_core.datasets.complete import complete_bodies
from echomatch_core.datasets.deformation import Deformer
from echomatch_core.datasets.skins import Skin
from echomatch_core.errors import InputError
from echomatch_core.geometry.mesh import edges, groups, half_edges, lengths, neighbour_means
from echomatch_core.io.rigs import ROTATION, TRANSLATION, Rig, read_rig
from echomatch_core.shapes.files import mesh_files
from echomatch_core.shapes.remeshing import subdivided
from echomatch_core.shapes.shape import Shape

_SMOOTH_BELOW = 2500  # vertices; a coarser rig is also offered subdivided
_RELATIVES = 0.6  # of a rig's pairs of a kind are with another model, if it has relatives


@dataclass(frozen=True, eq=False)
class Figure:
    """A complete mesh."""

    shape: Shape
    places: Floats  # (m, 3) where each vertex lies on its subject's template


class Subject(Protocol):
    def figures(self, bend: float, variety: float, rng: np.random.Generator) -> tuple[Figure, Figure]:
        """Two of it, with one template. At 0, they have the same pose and the same proportions; 1 is usual."""


@dataclass(frozen=True)
class Generated:
    """A new body plan each time."""

    def figures(self, bend: float, variety: float, rng: np.random.Generator) -> tuple[Figure, Figure]:
        plan = creatures.body_plan(rng, made=rng.random() < (0.1 if bend else 0.55))
        places = creatures.posed(plan, 0, rng).vertices
        a, b = (creatures.posed(creatures.individual(plan, 0.8 * variety, rng), 0.33 * bend, rng) for _ in "ab")
        return Figure(a, places), Figure(b, places)


class Rigged:
    def __init__(self, rig: Rig, name: str, others: Sequence["Rigged"] = ()) -> None:
        """Those of the `others` that have its skeleton and about its form are of its kind."""
        self._rig, self._name, self._others = rig, name, others
        rest = rig.skinned(rig.poses[0])
        keys = np.round(rest / np.ptp(rest) * 1e5)
        _, self._welded, inverse = np.unique(keys, axis=0, return_index=True, return_inverse=True)
        faces = inverse.ravel()[rig.faces]
        self.rest = Shape(rest[self._welded], faces[(faces != np.roll(faces, 1, axis=1)).all(axis=1)], name=name)
        self._edges = edges(self.rest.faces)
        self._finishes = [(sparse.eye_array(len(self.rest)).tocsr(), self.rest.faces)]
        if len(self.rest) < _SMOOTH_BELOW:
            fine, ends = subdivided(self.rest), self._edges.ravel()
            middles = sparse.csr_array(
                (np.full(len(ends), 0.5), (np.arange(len(ends)) // 2, ends)), (len(ends) // 2, len(self.rest))
            )
            rounded = neighbour_means(len(fine), edges(fine.faces)) @ sparse.vstack([self._finishes[0][0], middles])
            self._finishes += [(rounded.tocsr(), fine.faces)] * 2

    def figures(self, bend: float, variety: float, rng: np.random.Generator) -> tuple[Figure, Figure]:
        finish, places = int(rng.integers(3)), self._skin.vertices
        if variety and self.relatives and rng.random() < _RELATIVES:
            other, laid = self.relatives[rng.integers(len(self.relatives))]
            a, b = (
                own._figure(own.pose(bend, rng) if bend else own._rig.poses[0], variety / 2, finish, at, rng)
                for own, at in ((self, places), (other, laid))
            )
            return a, b
        first = self.pose(bend or 1.0, rng)
        poses = first, self.pose(bend, rng) if bend else first
        a, b = (self._figure(pose, variety, finish, places, rng) for pose in poses)
        return a, b

    @cached_property
    def relatives(self) -> list[tuple["Rigged", Floats]]:
        """Each with the places of its vertices on this one."""
        laid = [(other, other._skin.laid_on(self._skin)) for other in self._others if other is not self]
        return [(other, places) for other, places in laid if places is not None]

    @cached_property
    def _skin(self) -> Skin:
        weights = np.zeros((len(self.rest), len(self._rig.bound)))
        rows = np.arange(len(weights))[:, None]
        np.add.at(weights, (rows, self._rig.joints[self._welded]), self._rig.weights[self._welded])
        bones, same = np.unique([self._rig.names[node] for node in self._rig.bound], return_inverse=True)
        return Skin.of(self.rest, weights @ np.eye(len(bones))[same], bones.tolist())

    def _figure(self, pose: Floats, variety: float, finish: int, places: Floats, rng: np.random.Generator) -> Figure:
        rounding, faces = self._finishes[finish % len(self._finishes)]
        return Figure(Shape(rounding @ self._varied(pose, variety, rng), faces, name=self._name), rounding @ places)

    def pose(self, bend: float, rng: np.random.Generator) -> Floats:
        """A moment of a clip, with some joints turned further, as long as that does not tear the skin."""
        poses = self._rig.poses
        deviation = bend * (0.15 if len(poses) > 12 else 0.3)
        for _ in range(4):
            pose = poses[rng.integers(len(poses))].copy()
            turns = rng.normal(0, deviation, (len(pose), 3)) * rng.choice([0.3, 0.3, 1.8], (len(pose), 1)) * (1, 0.4, 1)
            pose[:, ROTATION] = (Rotation.from_quat(pose[:, ROTATION]) * Rotation.from_rotvec(turns)).as_quat()
            now, before = (lengths(np.subtract(*x[self._edges.T])) for x in (self.skinned(pose), self.rest.vertices))
            if np.abs(now - before).sum() < 0.09 * before.sum():
                return pose
            deviation /= 2
        return poses[0]

    def skinned(self, pose: Floats, girths: Floats | float = 1.0) -> Floats:
        return self._rig.skinned(pose, girths)[self._welded]

    def _varied(self, pose: Floats, variety: float, rng: np.random.Generator) -> Floats:
        """Each bone's length and girth are drawn anew, much as its parent's are."""
        logs = rng.normal(0, 0.1 * variety, (len(pose) + 1, 3))
        for _ in range(2):
            logs[:-1] += 0.7 * logs[self._rig.parents]
        pose = pose.copy()
        pose[:, TRANSLATION] *= np.exp(logs[self._rig.parents, 1:2])
        return self.skinned(pose, np.exp(logs[self._rig.bound]))


class Meshes:
    """Poses of one body, or bodies with one set of labels; they are bent further at random places."""

    def __init__(self, bodies: Sequence[Body], template: Shape | None = None) -> None:
        self._bodies, self._template = bodies, template or bodies[0].shape
        self._deformers: dict[int, Deformer] = {}

    def figures(self, bend: float, variety: float, rng: np.random.Generator) -> tuple[Figure, Figure]:
        first = int(rng.integers(len(self._bodies)))
        family = self._bodies[first].family
        others = [i for i, body in enumerate(self._bodies) if variety or body.family == family]
        second = int(rng.choice(others)) if bend or variety else first
        further = bend * (1 if len(others) < 4 else rng.choice([0, 0.6]))
        return self._figure(first, further, variety, rng), self._figure(second, further, variety, rng)

    def _figure(self, index: int, bend: float, variety: float, rng: np.random.Generator) -> Figure:
        body = self._bodies[index]
        shape = body.shape
        if (bend or variety) and not groups(len(shape), half_edges(shape.faces)).any():  # loose parts would fly apart
            if index not in self._deformers:
                self._deformers[index] = Deformer(body)
            strength = 0.15 + 0.6 * variety
            shape = self._deformers[index].deformed(body, strength, 5, rng, 0.3 * bend / strength, 2 * bool(variety))
        labels, known = np.arange(len(shape)) if body.kin else body.labels, body.labels >= 0
        if known.any() and not known.all():
            labels = labels[known][KDTree(body.shape.vertices[known]).query(body.shape.vertices)[1]]
        return Figure(shape, self._template.vertices[labels])


class Blended:
    """A mesh with offsets for who it is, and for its expression."""

    def __init__(self, path: Path) -> None:
        with np.load(path) as stored:
            self._shape = Shape(stored["vertices"], stored["faces"], name=str(path))
            self._identity, self._expression = (stored[key].astype(np.float32) for key in ("identity", "expression"))

    def figures(self, bend: float, variety: float, rng: np.random.Generator) -> tuple[Figure, Figure]:
        shared = rng.normal(size=len(self._identity))

        def figure() -> Figure:
            identity = 1.3 * rng.normal(size=len(shared)) if variety else shared
            expression = min(bend, 1) * rng.random(len(self._expression)) * (rng.random(len(self._expression)) < 0.25)
            offsets = np.tensordot(identity.astype(np.float32), self._identity, 1) + np.tensordot(
                expression.astype(np.float32), self._expression, 1
            )
            return Figure(
                Shape(self._shape.vertices + offsets, self._shape.faces, name=self._shape.name), self._shape.vertices
            )

        return figure(), figure()


def subjects_of(folder: Path, base: int | None) -> list[Subject]:
    if not (files := mesh_files(folder)):
        raise InputError(f"{folder}: {'holds no mesh files' if folder.exists() else 'does not exist'}.")
    return subjects_in(files, files, base, (), "--map-base")


def subjects_in(
    files: Sequence[Path],
    chosen: Collection[Path],
    base: int | None,
    crops: Sequence[str],
    flag: str = "the source's map_base:",
) -> list[Subject]:
    """The chosen of a folder's files: rigs, meshes with offsets, and complete meshes by their families."""
    rigs = {path: rig for path in files if path.suffix.lower() == ".glb" and (rig := read_rig(path)) and rig.is_jointed}
    rigged: list[Rigged] = []
    rigged += [Rigged(rig, str(path), rigged) for path, rig in rigs.items() if path in chosen]
    subjects: list[Subject] = [*rigged, *(Blended(path) for path in files if path.suffix == ".npz" and path in chosen)]
    plain = [path for path in files if path.suffix != ".npz" and path not in rigs]
    if not set(plain) & set(chosen):
        return subjects
    bodies = complete_bodies(plain[0].parent, base, flag, True, crops, plain)
    kins = defaultdict(list)
    for body in (body for path, body in bodies.items() if path in chosen):
        kins[body.kin].append(body)
    return subjects + [Meshes(own, None if kin else next(iter(bodies.values())).shape) for kin, own in kins.items()]
