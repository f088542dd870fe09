"""A map file as indices, and the truth that loose files give."""

from dataclasses import replace
from math import isfinite, sqrt
from pathlib import Path

from echomatch_core.arrays import Indices, Mask
from echomatch_core.datasets.clicks import clicked_truth, is_clicks_file, read_clicks
from echomatch_core.datasets.truth import SideTruth, Truth
from echomatch_core.errors import InputError
from echomatch_core.io.maps import TRUTH_BASE_FLAG, read_map_and_tail
from echomatch_core.shapes.clouds import area_of
from echomatch_core.shapes.shape import Shape


def read_map(
    path: str | Path, source_count: int, target_count: int, base: int | None = None, flag: str = TRUTH_BASE_FLAG
) -> Indices:
    """(source_count,) each vertex's match, 0-based, or -1.

    Args:
        base: the number of the target's first vertex in the file; None to infer it.
        flag: the option that sets `base`, for the message when it cannot be inferred.
    """
    return read_map_and_tail(path, source_count, target_count, base, flag)[0]


def read_truth(
    a: Shape,
    b: Shape,
    forward: Path | None,
    back: Path | None = None,
    scale: float | None = None,
    base: int | None = None,
) -> Truth:
    """The truth from loose files: `forward` maps A to B, or lists clicked pairs, and `back` maps B to A."""
    if scale is not None and not (isfinite(scale) and scale > 0):
        raise InputError(f"--scale must be a positive number, not {scale:g}.")
    if forward is not None and is_clicks_file(forward):
        return clicked_truth(read_clicks(forward, a, b), read_truth(a, b, None, None, scale, base))
    a_to_b = b_to_a = overlap_a = overlap_b = None
    if forward is not None:
        a_to_b, overlap_b = read_map_and_tail(forward, len(a), len(b), base)
    if back is not None:
        b_to_a, overlap_a = read_map_and_tail(back, len(b), len(a), base, names=("b_to_a", "a_to_b"))
    return Truth(
        side_truth(a_to_b, overlap_a, scale or root_area(b)),
        side_truth(b_to_a, overlap_b, scale or root_area(a)),
        "the root of the target's area" if scale is None else f"{scale:g}, as given by --scale",
    )


def side_truth(target: Indices | None, overlap: Mask | None, scale: float) -> SideTruth:
    """One side from what is known of it. A stated overlap takes the place of the one that the map implies."""
    if target is None:
        return SideTruth.without_map(overlap, scale)
    side = SideTruth.from_map(target, scale)
    return side if overlap is None else replace(side, overlap=overlap)


def root_area(shape: Shape) -> float:
    if not (area := area_of(shape)) > 0:
        raise InputError(f"{shape.name}: has no area to divide errors by. Give a length with --scale.")
    return sqrt(area)
