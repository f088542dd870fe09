"""A folder of complete shapes, which share a vertex order or have maps to one of them."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from scipy.sparse.csgraph import dijkstra

from echomatch_core.arrays import Indices
from echomatch_core.datasets.bodies import Body, at_unit_area
from echomatch_core.datasets.maps import MAP_SUFFIXES, read_map
from echomatch_core.datasets.samples import entries
from echomatch_core.errors import InputError
from echomatch_core.shapes.files import MESH_SUFFIXES, load_shape
from echomatch_core.shapes.geodesics import edge_graph
from echomatch_core.shapes.geometry import edge_keys, edges, surface_area
from echomatch_core.shapes.shape import Shape
from echomatch_core.shapes.working import mended, resampled

_MOST_VERTICES, _SIMPLIFIED = 8000, 5000
_REACH = 2.5  # how many edge lengths a map's gaps are bridged over


def mesh_files(folder: Path) -> list[Path]:
    """In natural order, so that `2` comes before `10`."""
    files = [path for path in entries(folder) if path.suffix.lower() in MESH_SUFFIXES]
    return sorted(files, key=lambda path: [part.zfill(20) for part in re.split(r"(\d+)", path.stem)])


def complete_bodies(folder: Path, base: int | None = None, flag: str = "--map-base") -> dict[Path, Body]:
    """The template comes first. With `maps/<stem>.*` files, it is the one shape that has none."""
    files = mesh_files(folder)
    if not files:
        raise InputError(f"{folder}: holds no mesh files.")
    maps = {path.stem: path for path in entries(folder / "maps") if path.suffix.lower() in MAP_SUFFIXES}
    unmapped = [path for path in files if path.stem not in maps]
    if not unmapped:
        raise InputError(f"{folder}: every shape has a map. Add the template that they map to, with no map.")

    shapes = [load_shape(path) for path in unmapped]
    for shape in shapes[1:]:
        _check_same_order(shapes[0], shape)
    template, from_file, to_file = _training_copy(shapes[0])
    own = np.arange(len(template))
    bodies = {}
    for path, shape in zip(unmapped, shapes, strict=True):
        posed = at_unit_area(Shape(shape.vertices[to_file], template.faces, name=shape.name))
        bodies[path] = Body(posed, own, np.ones(len(own), dtype=bool), own, family=template.digest)
    for path in (path for path in files if path.stem in maps):
        shape = load_shape(path)
        target = read_map(maps[path.stem], len(shape), len(shapes[0]), base, flag)
        mesh, _, chosen = _training_copy(shape)
        labels = np.where(target[chosen] >= 0, from_file[target[chosen]], -1)
        bodies[path] = Body(
            at_unit_area(mesh), labels, labels >= 0, inverse_map(labels, template), mesh.digest
        )
    return bodies


def inverse_map(labels: Indices, template: Shape) -> Indices:
    """(t,) a vertex whose label is at or near each vertex of the template; -1 where there is none."""
    owner = np.full(len(template), -1)
    owner[labels[labels >= 0]] = np.flatnonzero(labels >= 0)
    if not (hit := np.flatnonzero(owner >= 0)).size:
        return owner
    limit = _REACH * np.sqrt(surface_area(template) / min(len(template), len(labels)))
    source = dijkstra(
        edge_graph(template), indices=hit, min_only=True, return_predecessors=True, limit=limit
    )[2]
    return np.where(source >= 0, owner[source.clip(min=0)], -1)


def _training_copy(shape: Shape) -> tuple[Shape, Indices, Indices]:
    """Mended and of bounded size, on a subset of the file's vertices, so that it can be posed by index."""
    copy = mended(shape)
    if len(copy.shape) > _MOST_VERTICES:
        copy = resampled(shape, copy, _SIMPLIFIED)
    return (
        Shape(shape.vertices[copy.to_file], copy.shape.faces, name=shape.name),
        copy.from_file,
        copy.to_file,
    )


def _check_same_order(first: Shape, other: Shape) -> None:
    """Quads may be split either way, so most edges must agree, not all."""
    if len(first) != len(other):
        cause = f"has {len(other):,} vertices, and {first.name} has {len(first):,}"
    elif np.isin(*(edge_keys(edges(shape.faces)) for shape in (other, first))).mean() < 0.6:
        cause = f"joins its vertices by other faces than {first.name} does"
    else:
        return
    raise InputError(
        f"{other.name}: {cause}, so they do not share a vertex order. Give it a map to that template, "
        f"as maps/{Path(other.name).stem}.txt."
    )


def held_out(paths: Sequence[Path], names: Sequence[str]) -> set[Path]:
    """The files that one of the names picks: by a whole stem, or by one word of it."""
    wanted = {name.lower() for name in names}
    return {
        path for path in paths if wanted & {path.stem.lower(), *re.findall(r"[^\W\d_]+", path.stem.lower())}
    }
