"""The Point Cloud Library's PCD format, through pypcd4."""

import io
import re
from pathlib import Path

import numpy as np

from echomatch_core.errors import InputError
from echomatch_core.io.limits import HEADER_BYTES, check_counts
from echomatch_core.io.records import Geometry, Paint, cloud, decoding, named_columns
from echomatch_core.storage import read_bytes

_COUNT = re.compile(rb"^POINTS\s+(\d{1,18})", re.MULTILINE)


def read_pcd(path: Path) -> Geometry:
    fields = _fields(path)
    if (points := named_columns(fields, "xyz")) is None:
        raise InputError(f"{path}: has no fields x, y and z.")
    return cloud(points, named_columns(fields, ("normal_x", "normal_y", "normal_z")))


def pcd_paint(path: Path) -> Paint:
    """The four bytes of one field hold a colour, whatever its type."""
    fields = _fields(path)
    if (packed := fields.get("rgb", fields.get("rgba"))) is None or packed.itemsize != 4:
        return Paint()
    return Paint(np.ascontiguousarray(packed).view(np.uint8).reshape(-1, 4)[:, 2::-1] / 255)


def _fields(path: Path) -> dict[str, np.ndarray]:
    from pypcd4 import PointCloud

    if not (stated := _COUNT.search(read_bytes(path, HEADER_BYTES))):
        raise InputError(f"{path}: is not a PCD file: it has no header that counts its POINTS.")
    check_counts(path, count := int(stated[1]), 0)
    content = read_bytes(path)
    if b"DATA ascii" in content[:HEADER_BYTES]:  # pypcd4 wants single spaces
        content = b"\n".join(b" ".join(line.split()) for line in content.splitlines())
    with decoding(path, "PCD"):
        rows = np.atleast_1d(PointCloud.from_fileobj(io.BytesIO(content)).pc_data)
    if len(rows) != count:
        raise InputError(f"{path}: its header promises {count:,} points, and it holds {len(rows):,}. Is it cut off?")
    return {name: rows[name] for name in rows.dtype.names or ()}
