"""The OFF format, with its COFF, NOFF and STOFF variants."""

import re
from pathlib import Path

import numpy as np

from echomatch_core.arrays import Indices
from echomatch_core.errors import InputError
from echomatch_core.geometry.mesh import Mesh
from echomatch_core.io.limits import HEADER_BYTES, check_counts
from echomatch_core.io.records import Geometry, Paint, cloud, leading_numbers, triangulate, unit_colours
from echomatch_core.storage import read_text

_COMMENT = re.compile(r"#[^\r\n]*")
_HEADER = re.compile(
    r"\s*(?:(?:ST)?C?N?OFF\s*)?(\d{1,18})\s+(\d{1,18})(?:[ \t]+(\d{1,18}))?[ \t]*(?:[\r\n]|$)", re.IGNORECASE
)


def read_off(path: Path) -> Geometry:
    keyword, vertices, faces = _records(path)
    if "N" in keyword and not faces:
        return cloud(*np.hsplit(leading_numbers(path, vertices, 6, "vertex"), 2))
    return Geometry(leading_numbers(path, vertices, 3, "vertex"), _faces(path, faces))


def off_paint(path: Path) -> Paint:
    """After its position, a vertex may have a normal, then a colour, then texture coordinates."""
    keyword, rows, faces = _records(path)
    width, start = len(rows[0].split()), 6 if "N" in keyword else 3
    table, end = leading_numbers(path, rows, width, "vertex"), width - 2 * ("ST" in keyword)
    colours = unit_colours(table[:, start : start + 3]) if "C" in keyword and end >= start + 3 else None
    return Paint(colours, table[:, end:][_faces(path, faces)] if "ST" in keyword and end >= 3 else None)


def _records(path: Path) -> tuple[str, list[str], list[str]]:
    """The header, in capitals, and the lines of the vertices and of the faces."""
    if early := _HEADER.match(_COMMENT.sub("", read_text(path, HEADER_BYTES))):
        check_counts(path, int(early[1]), int(early[2]))
    text = _COMMENT.sub("", read_text(path))
    header = _HEADER.match(text)
    if header is None:
        raise InputError(
            f"{path}: is not a text OFF mesh: it starts with {text.strip()[:30]!r}, "
            "where OFF and the numbers of vertices and faces should be."
        )
    vertex_count, face_count, edge_count = (int(count) for count in header.groups("0"))
    rows = list(filter(str.strip, text[header.end() :].splitlines()))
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
    return header[0].upper(), rows[:vertex_count], rows[vertex_count : vertex_count + face_count]


def _faces(path: Path, rows: list[str]) -> Indices:
    """Each row is a count, that many corners and perhaps a colour."""
    table = leading_numbers(path, rows, 4, "face")
    if (table[:, 0] == 3).all():
        return triangulate(path, table[:, 1:].ravel(), np.full(len(rows), 3))
    polygons = []
    for index, (row, size) in enumerate(zip(rows, table[:, 0], strict=True)):
        words = row.split()
        if size not in range(len(words)) or not all(map(str.isdecimal, words[1 : int(size) + 1])):
            raise InputError(
                f"{path}: face {index} (counting from 0) reads {row[:60]!r}, where a count and that "
                "many vertex indices should be. Is the file cut off, or are the header's counts wrong?"
            )
        polygons.append(words[1 : int(size) + 1])
    corners = np.array([corner for polygon in polygons for corner in polygon], dtype=np.float64)
    return triangulate(path, corners, table[:, 0].astype(np.int64))


def off_text(shape: Mesh) -> str:
    """The shape as OFF, with as many digits as give the same float64 back."""
    lines = ["OFF", f"{len(shape)} {len(shape.faces)} 0"]
    lines += [f"{x!r} {y!r} {z!r}" for x, y, z in shape.rows.tolist()]
    lines += [f"3 {a} {b} {c}" for a, b, c in shape.faces.tolist()]
    return "\n".join(lines) + "\n"
