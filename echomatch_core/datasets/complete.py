"""A folder of complete shapes, which share a vertex order or have maps to one of them."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from scipy.sparse.csgraph import dijkstra

from echomatch_core.arrays import Indices
from echomatch_core.datasets.bodies import Body, at_unit_area
from echomatch_core.datasets.maps import read_map
from echomatch_core.errors import InputError
from echomatch_core.geometry.geodesics import edge_graph
from echomatch_core.geometry.mesh import edge_keys, edges, surface_area
from echomatch_core.io.folders import entries
from echomatch_core.io.maps import MAP_SUFFIXES
from echomatch_core.shapes.crop import crop_by_rules
from echomatch_core.shapes.files import load_shape, mesh_files
from echomatch_core.shapes.shape import Shape
from echomatch_core.shapes.working import mended, resampled

_MOST_VERTICES, _SIMPLIFIED = 8000, 5000
_REACH = 2.5  # how many edge lengths a map's gaps are bridged over


def complete_bodies(
    folder: Path,
    base: int | None = None,
    flag: str = "--map-base",
    unregistered: bool = False,
    crops: Sequence[str] = (),
    files: Sequence[Path] = (),
) -> dict[Path, Body]:
    """The template comes first. With `maps/<stem>.*` files, it is the one shape that has none.

    Args:
        unregistered: accept shapes that neither share a vertex order nor have maps. They get no labels.
        crops: rules for what to remove from each shape.
        files: if not all of the folder's.
    """
    files = files or mesh_files(folder)
    if not files:
        raise InputError(f"{folder}: {'holds no mesh files' if folder.exists() else 'does not exist'}.")
    maps = {path.stem: path for path in entries(folder / "maps") if path.suffix.lower() in MAP_SUFFIXES}
    families: list[dict[Path, Shape]] = []
    for path in (path for path in files if path.stem not in maps):
        shape = load_shape(path)
        causes = [_order_differs(next(iter(family.values())), shape) for family in families]
        if None in causes:
            families[causes.index(None)][path] = shape
        elif causes and (maps or not unregistered):
            raise InputError(
                f"{path}: {causes[0]}, so they do not share a vertex order. Give it a map to that template, "
                f"as maps/{path.stem}.txt; or train with the 'finetune' preset, which needs no registration."
            )
        else:
            families.append({path: shape})
    if not families:
        raise InputError(f"{folder}: every shape has a map. Add the template that they map to, with no map.")

    bodies = {}
    for family in families:
        first = next(iter(family.values()))
        template, from_file, to_file = _training_copy(first, crops)
        labels = np.arange(len(template)) if len(families) == 1 else np.full(len(template), -1)
        for path, shape in family.items():
            posed = at_unit_area(Shape(shape.vertices[to_file], template.faces, name=shape.name))
            bodies[path] = Body(posed, labels, np.ones(len(posed), dtype=bool), labels, template.digest)
    for path in (path for path in files if path.stem in maps):
        shape = load_shape(path)
        target = read_map(maps[path.stem], len(shape), len(first), base, flag)
        mesh, _, chosen = _training_copy(shape, crops)
        labels = np.where(target[chosen] >= 0, from_file[target[chosen]], -1)
        bodies[path] = Body(at_unit_area(mesh), labels, labels >= 0, inverse_map(labels, template), mesh.digest)
    return bodies


def inverse_map(labels: Indices, template: Shape) -> Indices:
    """(t,) a vertex whose label is at or near each vertex of the template; -1 where there is none."""
    owner = np.full(len(template), -1)
    owner[labels[labels >= 0]] = np.flatnonzero(labels >= 0)
    if not (hit := np.flatnonzero(owner >= 0)).size:
        return owner
    limit = _REACH * np.sqrt(surface_area(template) / min(len(template), len(labels)))
    source = dijkstra(edge_graph(template), indices=hit, min_only=True, return_predecessors=True, limit=limit)[2]
    return np.where(source >= 0, owner[source.clip(min=0)], -1)


def _training_copy(shape: Shape, crops: Sequence[str]) -> tuple[Shape, Indices, Indices]:
    """Mended and of bounded size, on a subset of the file's vertices, so that it can be posed by index."""
    copy = mended(crop_by_rules(shape, crops))
    if len(copy.shape) > _MOST_VERTICES:
        copy = resampled(shape, copy, _SIMPLIFIED)
    return (Shape(shape.vertices[copy.to_file], copy.shape.faces, name=shape.name), copy.from_file, copy.to_file)


def _order_differs(first: Shape, other: Shape) -> str | None:
    """Why two shapes cannot share a vertex order. Quads may be split either way, so not all edges must agree."""
    if len(first) != len(other):
        return f"has {len(other):,} vertices, and {first.name} has {len(first):,}"
    if np.isin(edge_keys(edges(other.faces)), edge_keys(edges(first.faces))).mean() < 0.6:
        return f"joins its vertices by other faces than {first.name} does"
    return None


def held_out(paths: Sequence[Path], names: Sequence[str]) -> set[Path]:
    """The files that one of the names picks: by a whole stem or one word of it, after its folder and a "/" or not."""

    def words(path: Path) -> set[str]:
        own = {path.stem.lower(), *re.findall(r"[^\W\d_]+", path.stem.lower())}
        return own | {f"{path.parent.name.lower()}/{word}" for word in own}

    wanted = {name.lower() for name in names}
    return {path for path in paths if wanted & words(path)}
