"""Map and mask files."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from echomatch_core.arrays import Floats, Indices, Mask
from echomatch_core.errors import InputError
from echomatch_core.io.records import is_whole
from echomatch_core.io.vectors import VECTOR_SUFFIXES, read_vector
from echomatch_core.storage import read_text

MAP_SUFFIXES = VECTOR_SUFFIXES
TRUTH_BASE_FLAG = "--truth-base"
_STATED_BASE = re.compile(r"# ([01])-based:")  # the first line of an exported map


def read_map_and_tail(
    path: str | Path,
    source_count: int,
    target_count: int,
    base: int | None = None,
    flag: str = TRUTH_BASE_FLAG,
    names: Sequence[str] = ("a_to_b",),
) -> tuple[Indices, Mask | None]:
    """As `read_map`, with the target's overlap if it is appended, as in CP2P. `names` picks an array."""
    path = Path(path)
    values = read_vector(path, (source_count, source_count + target_count), names)
    head, tail = values[:source_count], values[source_count:]
    has_tail = len(tail) == target_count and bool(np.isin(tail, (0, 1)).all())
    if len(values) != source_count and not has_tail:
        raise InputError(
            f"{path}: has {len(values):,} entries, but its source shape has {source_count:,} vertices. "
            + _why_the_length(len(values), source_count, target_count)
        )
    if path.suffix.lower() == ".txt" and (stated := _STATED_BASE.match(read_text(path))):
        base = int(stated[1])
    if base is None:
        base = 0 if has_tail and head.max() < target_count else _infer_base(path, head, target_count, flag)
    return to_indices(path, head, target_count, base), tail == 1 if has_tail else None


def _why_the_length(length: int, source_count: int, target_count: int) -> str:
    if length == target_count:
        return "That is the other shape's count, so this looks like the reverse map: swap the shapes."
    if length == source_count + target_count:
        return (
            f"That is both shapes' counts together, as in CP2P, but the last {target_count:,} entries are "
            "not a mask of 0 and 1. Is it the reverse map?"
        )
    if length == source_count + 1:
        return "Is the first number a count, or a column's heading? Then remove it."
    other = "the map of other shapes, or of these before they were remeshed?"
    if length > source_count + target_count:
        return f"Is it {other}"
    return f"Is it cut off, or are cells blank or words where -1 should be? Or is it {other}"


def _infer_base(path: Path, values: Floats, target_count: int, flag: str) -> int:
    """The only base under which the entries make sense."""
    _check_entries(path, values, target_count, f"the target has {target_count:,} vertices")
    if (values == target_count).any():
        if (values == 0).any() and (values == -1).any():
            raise InputError(
                f"{path}: has both -1 and 0, as a 0-based map does, but also {target_count}, which is out "
                f"of range for that. Is it the map of other shapes? If it is 1-based, give {flag} 1."
            )
        return 1
    if (values == -1).any():
        return 0
    zeros = "0 is either the first vertex or no match" if (values == 0).any() else "either fits its entries"
    raise InputError(
        f"{path}: could be 0-based or 1-based: {zeros}. Give {flag} 0 if it counts vertices from 0, "
        f"as NumPy does, or {flag} 1 if from 1, as MATLAB does."
    )


def to_indices(path: Path, values: Floats, target_count: int, base: int) -> Indices:
    """A file's entries as 0-based indices. -1 is no match in either base, and so is 0 in base 1."""
    if base not in (0, 1):
        raise InputError(f"{path}: its index base must be 0 or 1, not {base}.")
    last = target_count - 1 + base
    _check_entries(path, values, last, f"the target's vertices are {base} to {last} in a {base}-based map")
    return np.maximum(values.astype(np.int64) - base, -1)


def require_matches(path: Path, matches: Indices) -> Indices:
    """The entries of a 1-based file whose layout gives every line a vertex."""
    if (bad := np.flatnonzero(matches < 0)).size:
        raise InputError(
            f"{path}: entry {bad[0]} (counting from 0) is below 1, but in this layout every entry is a "
            "vertex, counted from 1. If the file is 0-based, add 1 to its entries."
        )
    return matches


def _check_entries(path: Path, values: Floats, last: int, limit: str) -> None:
    if (bad := np.flatnonzero(~is_whole(values))).size:
        raise InputError(
            f"{path}: entry {bad[0]} (counting from 0) is {values[bad[0]]:g}, which is not a vertex index. "
            "A map holds whole numbers, with -1 for no match."
        )
    if (bad := np.flatnonzero((values < -1) | (values > last))).size:
        raise InputError(
            f"{path}: entry {bad[0]} (counting from 0) is {values[bad[0]]:.0f}, which is out of range: "
            f"{limit}, and -1 is no match. Is it the map of other shapes, or in another index base?"
        )


def read_mask(path: str | Path, count: int) -> Floats:
    """(count,) each vertex's overlap, from 0 to 1."""
    values = read_vector(Path(path), (count,))
    if len(values) != count:
        raise InputError(
            f"{path}: has {len(values):,} entries, but its shape has {count:,} vertices. Is it the other shape's mask?"
        )
    if (bad := np.flatnonzero(~((values >= 0) & (values <= 1)))).size:
        raise InputError(
            f"{path}: entry {bad[0]} (counting from 0) is {values[bad[0]]:g}, but a mask holds 0 and 1, "
            "true and false, or probabilities from 0 to 1."
        )
    return values
