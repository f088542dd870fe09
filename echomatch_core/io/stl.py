"""The STL format, as text or binary: three vertices for each facet, in the file's order."""

from pathlib import Path

import numpy as np

from echomatch_core.arrays import Floats
from echomatch_core.errors import InputError
from echomatch_core.io.limits import check_counts
from echomatch_core.io.lines import Lines, plain_text
from echomatch_core.io.records import Geometry
from echomatch_core.storage import read_bytes

_HEADER_BYTES = 84
_FACET = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("attribute", "<u2")])


def read_stl(path: Path) -> Geometry:
    header = read_bytes(path, _HEADER_BYTES)
    # Binary files may start with "solid" too, but only they have a zero byte in the facet count.
    vertices = _binary_corners(path, header) if b"\0" in header else _text_corners(path)
    return Geometry(vertices, np.arange(len(vertices)).reshape(-1, 3))


def _binary_corners(path: Path, header: bytes) -> Floats:
    promised = int.from_bytes(header[_HEADER_BYTES - 4 :], "little")
    check_counts(path, 0, promised)
    facets = memoryview(read_bytes(path))[_HEADER_BYTES:]
    found = len(facets) // _FACET.itemsize
    if found != promised:
        cause = "ends early" if found < promised else "is too long"
        raise InputError(
            f"{path}: {cause}: its header promises {promised:,} facets, and it holds {found:,} whole ones. "
            "Copy or export it again."
        )
    return np.frombuffer(facets, _FACET, found)["corners"].reshape(-1, 3)


def _text_corners(path: Path) -> Floats:
    lines = Lines.of(text := plain_text(path).lower())
    if not (start := lines.line(0)[:30] if lines else "").startswith("solid"):
        raise InputError(f"{path}: is not an STL mesh: it starts with {start!r}, not with 'solid'.")
    if b"endsolid" not in text[text.rfind(b"endloop") + 1 :]:
        raise InputError(f"{path}: ends early: there is no closing 'endsolid'. Copy or export it again.")
    rows = lines.after(b"vertex")
    if len(rows) != 3 * (facets := text.count(b"endloop")):
        raise InputError(f"{path}: has {len(rows):,} vertices for {facets:,} facets, not three for each.")
    return rows.numbers(path, 3, "vertex")
