"""Leaving part of a scan out of the match. Vertices keep their numbers; those left out are unmatched."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from echomatch_core.arrays import Mask
from echomatch_core.errors import InputError
from echomatch_core.geometry.mesh import face_areas, groups, links
from echomatch_core.io.maps import read_mask
from echomatch_core.shapes.clouds import as_mesh
from echomatch_core.shapes.floor import find_floor
from echomatch_core.shapes.grains import welds
from echomatch_core.shapes.shape import Shape

_PLANE_RULE = re.compile(r"\s*([xyz])\s*([<>])\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?)\s*", re.IGNORECASE)


def crop(shape: Shape, removed: Mask) -> Shape:
    """The shape without the (m,) `removed` vertices and their faces, and without what that leaves unused."""
    removed = np.asarray(removed)
    if removed.shape != (len(shape),) or removed.dtype != bool:
        raise InputError(f"{shape.name}: a crop needs {len(shape):,} booleans, not {removed.shape} of {removed.dtype}.")
    if not removed.any():
        return shape
    if shape.is_cloud and (shape.used & ~removed).any():
        return replace(shape, cropped=removed | ~shape.used)
    faces = shape.faces[~removed[shape.faces].any(axis=1)]
    if not len(faces):
        raise InputError(f"{shape.name}: the crop leaves nothing of it.")
    return replace(shape, faces=faces, cropped=np.bincount(faces.ravel(), minlength=len(shape)) == 0)


def piece_of(shape: Shape, vertex: int | None = None) -> Mask:
    """The connected piece that holds a vertex, or else the one of most area. Seams do not part pieces."""
    welded, mesh = welds(shape), as_mesh(shape)
    label = groups(len(shape), welded[links(shape)])[welded]
    largest = np.bincount(label[mesh.faces[:, 0]], face_areas(mesh)).argmax()
    return label == (largest if vertex is None else label[vertex])


def floor_of(shape: Shape) -> Mask:
    """The vertices on and under the floor; none if there is no floor."""
    return floor.vertices if (floor := find_floor(shape)) else np.zeros(len(shape), dtype=bool)


def crop_by_rules(shape: Shape, rules: Sequence[str]) -> Shape:
    """Each rule, in order, says what to remove: "z<0.02", "floor", "pieces" (all but the largest) or a mask file."""
    for rule in rules:
        if found := _PLANE_RULE.fullmatch(rule):
            heights = shape.vertices[:, "xyz".index(found[1].lower())]
            removed = heights < float(found[3]) if found[2] == "<" else heights > float(found[3])
        elif rule in ("floor", "pieces"):
            removed = floor_of(shape) if rule == "floor" else ~piece_of(shape)
        elif Path(rule).is_file():
            removed = read_mask(rule, len(shape)) > 0.5
        else:
            raise InputError(f"{rule}: is no crop. Give a plane such as 'z<0.02', 'floor', 'pieces' or a mask file.")
        shape = crop(shape, removed)
    return shape
