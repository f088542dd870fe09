"""Sparse truth: a few pairs of vertices that someone has picked, and their text file."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from echomatch_core.datasets.truth import SideTruth, Truth
from echomatch_core.errors import InputError
from echomatch_core.schema import check_version
from echomatch_core.shapes.shape import Shape
from echomatch_core.storage import read_text

FORMAT = 1
Clicks = Sequence[tuple[int, int]]
_TITLE = re.compile(r"\W*echoviewer pairs (\d+)")
_COUNTS = re.compile(r"(\d+) and (\d+) vertices")


def clicks_text(clicks: Clicks, a: Shape, b: Shape) -> str:
    lines = [
        f"# echoviewer pairs {FORMAT}",
        f"# A vertex of A and its partner on B, counted from 0, for shapes of {len(a)} and {len(b)} vertices.",
        *(f"{on_a} {on_b}" for on_a, on_b in clicks),
    ]
    return "\n".join(lines) + "\n"


def is_clicks_file(path: Path) -> bool:
    return path.suffix.lower() in (".txt", ".csv") and bool(_TITLE.match(read_text(path)))


def read_clicks(path: Path, a: Shape, b: Shape) -> list[tuple[int, int]]:
    text = read_text(path)
    title, counts = _TITLE.match(text), _COUNTS.search(text)
    check_version(title and int(title[1]), FORMAT, path, "a file of pairs")
    if counts and (made_for := (int(counts[1]), int(counts[2]))) != (len(a), len(b)):
        cause = "Swap the shapes." if made_for == (len(b), len(a)) else "Is it of other shapes?"
        raise InputError(f"{path}: is for shapes of {counts[0]}, not {len(a)} and {len(b)}. {cause}")
    clicks = []
    for number, line in enumerate(text.splitlines(), 1):
        if words := re.sub('[,;"]', " ", line.partition("#")[0]).split():
            if len(words) != 2 or not all(re.fullmatch(r"\d+(\.0*)?", word) for word in words):
                raise InputError(f"{path}: line {number} is not two vertex numbers: {line.strip()[:40]!r}.")
            clicks.append((int(float(words[0])), int(float(words[1]))))
    if not clicks:
        raise InputError(f"{path}: holds no pairs.")
    check_clicks(clicks, a, b, path)
    return clicks


def check_clicks(clicks: Clicks, a: Shape, b: Shape, source: str | Path) -> None:
    for pair in clicks:
        for vertex, shape in zip(pair, (a, b), strict=True):
            if not 0 <= vertex < len(shape):
                raise InputError(f"{source}: has vertex {vertex}, but those of {shape.name} are 0 to {len(shape) - 1}.")


def clicked_truth(clicks: Clicks, scaled: Truth) -> Truth:
    """With the normalisation of `scaled`. Such pairs say nothing of the overlap."""
    on_a, on_b = np.array(clicks, dtype=np.int64).reshape(-1, 2).T
    sides = SideTruth(on_a, on_b, None, scaled.a.scale), SideTruth(on_b, on_a, None, scaled.b.scale)
    return Truth(*sides, scaled.normalisation)
