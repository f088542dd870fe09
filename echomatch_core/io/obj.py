"""The OBJ format: the `v` lines in order and the `f` lines, whatever their objects and materials."""

import re
from pathlib import Path

import numpy as np

from echomatch_core.arrays import Indices
from echomatch_core.errors import InputError
from echomatch_core.io.limits import check_counts
from echomatch_core.io.lines import Lines, plain_text, uncommented
from echomatch_core.io.records import Geometry, Paint, cloud, leading_numbers, triangulate, unit_colours

_CONTINUATION = re.compile(rb"\\[ \t]*\n\n?(?=[ \t]*[-+.\d])")
_PAINTED = re.compile(r"^[ \t]*(vt|v|f)[ \t]+(.*)", re.MULTILINE)
_TEXTURE = re.compile(r"[^/]*/(-?\d{1,18})")


def read_obj(path: Path) -> Geometry:
    lines = Lines.of(text := _text(path))
    points, faces = lines.after(b"v"), lines.after(b"f")
    if not points:
        start = text[:30].decode(errors="replace")
        raise InputError(f"{path}: has no vertices, so it is not an OBJ mesh. It starts with {start!r}.")
    check_counts(path, len(points), len(faces), "holds")
    vertices = points.numbers(path, 3, "vertex")
    if not faces and len(normals := lines.after(b"vn")) == len(vertices):
        return cloud(vertices, normals.numbers(path, 3, "normal"))
    return Geometry(vertices, _faces(path, faces, points))


def obj_paint(path: Path) -> Paint:
    """Colours follow the positions; texture coordinates are `vt` lines, which each corner names."""
    vertices, places, corners, sizes = [], [], [], []
    for kind, row in _PAINTED.findall(_text(path).decode(errors="replace")):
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


def _text(path: Path) -> bytes:
    text = uncommented(plain_text(path))
    return _CONTINUATION.sub(b" ", text) if b"\\" in text else text


def _faces(path: Path, rows: Lines, points: Lines) -> Indices:
    """Corners count from 1, or back from the last vertex before their face if they are negative."""
    (given, is_valid, sizes), vertex_count = rows.integers(slashed=True), len(points)
    if (short := np.flatnonzero(sizes < 3)).size:
        raise InputError(
            f"{path}: the face {'f' + rows.line(short[0])[:60]!r} has only {sizes[short[0]]} corners. "
            "The file looks cut off: copy or export it again."
        )
    if not is_valid.all():
        face = rows.line(int(np.searchsorted(sizes.cumsum(), is_valid.argmin(), "right")))
        raise InputError(f"{path}: a face has a corner that is not a vertex index: {'f' + face[:60]!r}.")
    corners = given - 1
    if (backward := given < 0).any():
        corners += backward * np.repeat(np.searchsorted(points.starts, rows.starts) + 1, sizes)
    if (bad := given[(corners < 0) | (corners >= vertex_count)]).size:
        raise InputError(
            f"{path}: a face names vertex {bad[0]}, which is out of range: OBJ counts this file's "
            f"vertices from 1 to {vertex_count}."
        )
    return triangulate(path, corners, sizes)
