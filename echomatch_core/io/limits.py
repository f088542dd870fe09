"""The largest meshes that are read. Each reader asks as soon as it knows the counts, before it allocates."""

from pathlib import Path

from echomatch_core.errors import InputError

MOST_VERTICES, MOST_FACES, MOST_BYTES = 5_000_000, 10_000_000, 2_000_000_000
HEADER_BYTES = 1 << 16  # what is read to find the counts


def check_counts(path: Path, vertices: int, faces: int, source: str = "its header promises") -> None:
    if vertices > MOST_VERTICES or faces > MOST_FACES:
        claimed = f"{vertices:,} vertices" if vertices > MOST_VERTICES else f"{faces:,} faces"
        raise InputError(
            f"{path}: {source} {claimed}, past the limit of {MOST_VERTICES:,} vertices and {MOST_FACES:,} faces. "
            "If that count is true, simplify the mesh first; if not, the file is damaged."
        )
