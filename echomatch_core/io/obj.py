"""The OBJ format: the `v` lines in order and the `f` lines, whatever their objects and materials."""

import re
from pathlib import Path

import numpy as np

from echomatch_core.arrays import Indices
from echomatch_core.errors import InputError
from echomatch_core.io.limits import check_counts
from echomatch_core.io.records import Geometry, Paint, cloud, leading_numbers, triangulate, unit_colours
from echomatch_core.storage import read_text

_COMMENT = re.compile(r"#.*")
_CONTINUATION = re.compile(r"\\[ \t]*\n(?=[ \t]*[-+.\d])")
_RECORD = re.compile(r"^[ \t]*([vf])(?:[ \t]+(.*)|$)", re.MULTILINE)
_NORMAL = re.compile(r"^[ \t]*vn[ \t]+(.*)", re.MULTILINE)
_PAINTED = re.compile(r"^[ \t]*(vt|v|f)[ \t]+(.*)", re.MULTILINE)
_TEXTURE = re.compile(r"[^/]*/(-?\d{1,18})")
_TEXTURE_AND_NORMAL = re.compile(r"/\S*")


def read_obj(path: Path) -> Geometry:
    text = _text(path)
    records = _RECORD.findall(text)
    is_vertex = np.array([kind == "v" for kind, _ in records])
    if not is_vertex.any():
        raise InputError(f"{path}: has no vertices, so it is not an OBJ mesh. It starts with {text[:30]!r}.")
    vertices = leading_numbers(path, [row or "v" for kind, row in records if kind == "v"], 3, "vertex")
    faces = [row for kind, row in records if kind == "f"]
    if not faces and len(normals := _NORMAL.findall(text)) == len(vertices):
        return cloud(vertices, leading_numbers(path, normals, 3, "normal"))
    return Geometry(vertices, _faces(path, faces, np.cumsum(is_vertex)[~is_vertex], len(vertices)))


def obj_paint(path: Path) -> Paint:
    """Colours follow the positions; texture coordinates are `vt` lines, which each corner names."""
    vertices, places, corners, sizes = [], [], [], []
    for kind, row in _PAINTED.findall(_text(path)):
        if kind == "v":
            vertices.append(row)
        elif kind == "vt":
            places.append(f"{row} 0")
        else:
            named = [int(found[1]) if (found := _TEXTURE.match(word)) else 0 for word in row.split()]
            corners += [index + len(places) + 1 if index < 0 else index for index in named]
            sizes.append(len(named))
    coloured = all(len(row.split()) >= 6 for row in vertices)
    colours = unit_colours(leading_numbers(path, vertices, 6, "vertex")[:, 3:]) if coloured else None
    if not any(corners):
        return Paint(colours)
    if min(corners) < 0 or max(corners) > len(places):
        raise InputError(f"{path}: a face names texture coordinates that are not among its {len(places):,}.")
    table = np.vstack([(np.nan, np.nan), leading_numbers(path, places, 2, "texture vertex")])
    return Paint(colours, table[triangulate(path, np.array(corners), np.array(sizes))])


def _text(path: Path) -> str:
    text = read_text(path)
    check_counts(path, text.count("\nv "), text.count("\nf "), "holds")
    return _CONTINUATION.sub(" ", _COMMENT.sub("", "\n".join(text.splitlines())))


def _faces(path: Path, rows: list[str], vertices_before: Indices, vertex_count: int) -> Indices:
    """Corners count from 1, or back from the last vertex before their face if they are negative."""
    sizes = np.array([len(row.split()) for row in rows], dtype=np.int64)
    if (short := np.flatnonzero(sizes < 3)).size:
        raise InputError(
            f"{path}: the face {'f ' + rows[short[0]]!r} has only {sizes[short[0]]} corners. "
            "The file looks cut off: copy or export it again."
        )
    words = _TEXTURE_AND_NORMAL.sub("", " ".join(rows)).split()
    try:
        given = np.array(words, dtype=np.int64).reshape(sizes.sum())
    except (ValueError, OverflowError) as error:
        raise InputError(f"{path}: a face has a corner that is not a vertex index: {error}.") from error
    corners = np.where(given < 0, given + np.repeat(vertices_before, sizes), given - 1)
    if (bad := given[(corners < 0) | (corners >= vertex_count)]).size:
        raise InputError(
            f"{path}: a face names vertex {bad[0]}, which is out of range: OBJ counts this file's "
            f"vertices from 1 to {vertex_count}."
        )
    return triangulate(path, corners, sizes)
