"""The LAS and LAZ formats of laser scans, through laspy."""

from pathlib import Path
from typing import Any

import numpy as np

from echomatch_core.errors import InputError
from echomatch_core.io.limits import check_counts
from echomatch_core.io.records import Geometry, Paint, cloud, decoding, named_columns, unit_colours


def read_las(path: Path) -> Geometry:
    scan = _scan(path)
    extra = {name.lower().replace("_", ""): np.asarray(scan[name]) for name in scan.point_format.extra_dimension_names}
    return cloud(scan.xyz, named_columns(extra, ("normalx", "normaly", "normalz"), ("nx", "ny", "nz")))


def las_paint(path: Path) -> Paint:
    scan = _scan(path)
    if "red" not in scan.point_format.dimension_names:
        return Paint()
    colours = np.column_stack([scan.red, scan.green, scan.blue])
    return Paint(unit_colours(colours) if colours.any() else None)


def _scan(path: Path) -> Any:
    import laspy

    with decoding(path, "LAS"), laspy.open(path) as reader:
        header = reader.header
        check_counts(path, header.point_count, 0)
        size = header.offset_to_point_data + header.point_count * header.point_format.size
        if not header.are_points_compressed and path.stat().st_size < size:
            raise InputError(f"{path}: ends early, inside the {header.point_count:,} points that its header promises.")
        return reader.read()
