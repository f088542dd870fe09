"""Landmarks in Rohlf's TPS format, as geomorph's `readland.tps` reads it."""

from collections.abc import Sequence

import numpy as np

from echomatch_core.arrays import Floats


def tps_text(positions: Floats, names: Sequence[str]) -> str:
    """From (s, k, 3) positions. A missing landmark is NA, and a name's white space becomes underscores."""
    lines = []
    for name, points in zip(names, positions, strict=True):
        rows = (" ".join(f"{x:.10g}" if np.isfinite(x) else "NA" for x in point) for point in points)
        lines += [f"LM3={len(points)}", *rows, f"ID={'_'.join(name.split())}"]
    return "".join(f"{line}\n" for line in lines)
