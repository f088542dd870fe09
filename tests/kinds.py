"""kinds.py ZOO OUT [SEED]: pairs of two different things of a kind, with landmarks, for the field test's `score`.

`rigs` are models that share a skeleton, `heads` two identities, and `copies` strongly reproportioned copies. The rigs'
landmarks are model-labelled: the outermost vertices of each bone's skin. Half of the pairs have a third cut off.
"""

import json
import sys
from itertools import combinations
from pathlib import Path

import numpy as np
import trimesh
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from echomatch_core import Shape
from echomatch_core.datasets import scanner
from echomatch_core.datasets.subjects import Blended, Rigged, subjects_in
from echomatch_core.geometry.mesh import surface_area, vertex_areas
from echomatch_core.geometry.raster import exposed
from echomatch_core.io.rigs import read_rig

# None of the first three packs, and none of the copies, has trained the network of `default`.
PACKS = ("dinosaurs-*", "fish-*", "modular_men-*", "cute_fish-*", "animals-*", "monster-Flying-[AGP]*")
COPIES = ("easy_enemies-Wasp.glb", "easy_enemies-Rat.glb", "fish-Manta_ray.glb", "penguin.ply", "hammer.ply", "cat.ply")
PAIRS_OF_A_PACK = 4


def marked_rig(path):
    """The mesh at rest, and its vertices by bone and direction."""
    rig = read_rig(path)
    mesh = Rigged(rig, path.name).rest
    original = KDTree(rig.skinned(rig.poses[0])).query(mesh.vertices)[1]
    bones = rig.bound[rig.joints[original, rig.weights[original].argmax(axis=1)]]
    seen, areas, marks = exposed(mesh.vertices, mesh.vertices, mesh.faces), vertex_areas(mesh), {}
    for bone in np.unique(bones):
        own = np.flatnonzero((bones == bone) & seen)
        if areas[own].sum() > 0.01 * areas.sum():
            offsets = mesh.vertices[own] - np.average(mesh.vertices[own], axis=0, weights=areas[own])
            offsets /= offsets.std(axis=0) + 1e-9
            for way, direction in enumerate([*np.eye(3), *-np.eye(3)]):
                marks[rig.names[bone], way] = own[np.linalg.norm(offsets - 1.5 * direction, axis=1).argmin()]
    return mesh, marks


def write(folder, meshes, marks, cut, rng):
    folder.mkdir(parents=True)
    sizes = [np.sqrt(surface_area(mesh)) for mesh in meshes]
    if cut:
        piece = scanner.cut_by_plane(scanner.whole(meshes[0]), 2 / 3, rng).shape
        gaps, kept = KDTree(piece.vertices).query(meshes[0].vertices[marks[0]])
        meshes, marks = (piece, meshes[1]), (kept[gaps == 0], marks[1][gaps == 0])
    for side, (name, way) in enumerate((("a", "a_to_b"), ("b", "b_to_a"))):
        points = Rotation.random(rng=rng).apply(meshes[side].vertices.copy())
        trimesh.Trimesh(points, meshes[side].faces, process=False).export(folder / f"{name}.ply")
        partners = np.full(len(points), -1)
        partners[marks[side]] = marks[1 - side]
        np.savetxt(folder / f"{way}.txt", partners, "%d")
    (folder / "pair.json").write_text(json.dumps({"size_a": sizes[0], "size_b": sizes[1], "dense": False}))


def write_copies(folder, subject, variety, cut, rng):
    figures = subject.figures(0.5, variety, rng)
    stretches = np.exp(rng.normal(0, 0.1 * variety, (2, 3)))
    meshes = [Shape(x.shape.vertices * by, x.shape.faces) for x, by in zip(figures, stretches, strict=True)]
    weights = vertex_areas(meshes[0]) * exposed(meshes[0].vertices, meshes[0].vertices, meshes[0].faces)
    marks = rng.choice(len(weights), 60, replace=False, p=weights / weights.sum())
    write(folder, meshes, (marks, marks), cut, rng)


def main(zoo, out, seed):
    rng = np.random.default_rng(seed)
    for pack in PACKS:
        pairs = list(combinations(sorted(zoo.glob(f"quaternius/{pack}.glb")), 2))
        for number, index in enumerate(rng.permutation(len(pairs))[:PAIRS_OF_A_PACK]):
            (a, on_a), (b, on_b) = map(marked_rig, pairs[index])
            if len(shared := sorted(on_a.keys() & on_b.keys())) >= 12:
                marks = [np.array([own[key] for key in shared]) for own in (on_a, on_b)]
                write(out / "rigs" / "+".join(path.stem for path in pairs[index]), (a, b), marks, number % 2, rng)
    for number in range(4):
        write_copies(out / "heads" / str(number), Blended(zoo / "ict_facekit" / "head.npz"), 1, number % 2, rng)
    for name in COPIES:
        (path,) = zoo.glob(f"*/{name}")
        (subject,) = subjects_in([path], [path], None, ())
        for cut in (0, 1):
            write_copies(out / "copies" / f"{path.stem}-{cut}", subject, 1.6, cut, rng)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), int((sys.argv[3:] or ["0"])[0]))
