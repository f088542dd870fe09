"""The OFF format, with its COFF, NOFF and STOFF variants."""

import re
from pathlib import Path

import numpy as np

from echomatch_core.arrays import Indices
from echomatch_core.errors import InputError
from echomatch_core.geometry.mesh import Mesh
from echomatch_core.io.limits import HEADER_BYTES, check_counts
from echomatch_core.io.lines import Lines, plain_text, uncommented
from echomatch_core.io.records import Geometry, Paint, cloud, triangulate, unit_colours

_HEADER = re.compile(
    rb"\s*(?:(?:ST)?C?N?OFF\s*)?(\d{1,18})\s+(\d{1,18})(?:[ \t]+(\d{1,18}))?[ \t]*(?:[\r\n]|$)", re.IGNORECASE
)


def read_off(path: Path) -> Geometry:
    keyword, vertices, faces = _records(path)
    if "N" in keyword and not faces:
        return cloud(*np.hsplit(vertices.numbers(path, 6, "vertex"), 2))
    return Geometry(vertices.numbers(path, 3, "vertex"), _faces(path, faces))


def off_paint(path: Path) -> Paint:
    """After its position, a vertex may have a normal, then a colour, then texture coordinates."""
    keyword, rows, faces = _records(path)
    width, start = len(rows.line(0).split()), 6 if "N" in keyword else 3
    table, end = rows.numbers(path, width, "vertex"), width - 2 * ("ST" in keyword)
    colours = unit_colours(table[:, start : start + 3]) if "C" in keyword and end >= start + 3 else None
    return Paint(colours, table[:, end:][_faces(path, faces)] if "ST" in keyword and end >= 3 else None)


def _records(path: Path) -> tuple[str, Lines, Lines]:
    """The header, in capitals, and the lines of the vertices and of the faces."""
    if early := _HEADER.match(uncommented(plain_text(path, HEADER_BYTES))):
        check_counts(path, int(early[1]), int(early[2]))
    text = uncommented(plain_text(path))
    header = _HEADER.match(text)
    if header is None:
        raise InputError(
            f"{path}: is not a text OFF mesh: it starts with {text.strip()[:30].decode(errors='replace')!r}, "
            "where OFF and the numbers of vertices and faces should be."
        )
    vertex_count, face_count, edge_count = (int(count) for count in header.groups(b"0"))
    rows = Lines.of(text, header.end())
    spare = len(rows) - vertex_count - face_count
    promise = f"its header promises {vertex_count:,} vertices and {face_count:,} faces"
    if spare < 0:
        found = min(len(rows), vertex_count)
        raise InputError(
            f"{path}: ends early: {promise}, but there are lines for only {found:,} vertices and "
            f"{len(rows) - found:,} faces. Copy or export it again."
        )
    if spare not in (0, edge_count):
        raise InputError(f"{path}: {promise}, but {spare:,} more lines follow them. Correct the header.")
    return header[0].decode().upper(), rows[:vertex_count], rows[vertex_count : vertex_count + face_count]


def _faces(path: Path, rows: Lines) -> Indices:
    """Each row is a count, that many corners and perhaps a colour."""
    values, is_valid, words = rows.integers()
    firsts = words.cumsum() - words
    sizes = values[firsts]
    is_sound = is_valid[firsts] & (sizes >= 0) & (sizes < words)
    runs = np.stack([np.ones_like(sizes), sizes * is_sound, words - 1 - sizes * is_sound], axis=1)
    is_corner = np.repeat(np.tile([False, True, False], len(rows)), runs.ravel())
    is_sound[np.searchsorted(firsts, np.flatnonzero(is_corner & ~is_valid), "right") - 1] = False
    if is_sound.all():
        return triangulate(path, values[is_corner], sizes)
    table = rows.numbers(path, 4, "face")  # as 3.0 or 3e+00, which is how a whole array is often saved
    if (table[:, 0] == 3).all():
        return triangulate(path, table[:, 1:].ravel(), np.full(len(rows), 3))
    raise InputError(
        f"{path}: face {(index := int(is_sound.argmin()))} (counting from 0) reads {rows.line(index)[:60]!r}, where a "
        "count and that many vertex indices should be. Is the file cut off, or are the header's counts wrong?"
    )


def off_text(shape: Mesh) -> str:
    """The shape as OFF, with as many digits as give the same float64 back."""
    lines = ["OFF", f"{len(shape)} {len(shape.faces)} 0"]
    lines += [f"{x!r} {y!r} {z!r}" for x, y, z in shape.rows.tolist()]
    lines += [f"3 {a} {b} {c}" for a, b, c in shape.faces.tolist()]
    return "\n".join(lines) + "\n"
