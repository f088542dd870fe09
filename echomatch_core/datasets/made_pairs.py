"""A partial-to-partial dataset, with its truth, cut or scanned from complete shapes."""

import shutil
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from echomatch_core.arrays import Indices
from echomatch_core.datasets import scan_pairs
from echomatch_core.datasets.bodies import Body
from echomatch_core.datasets.pieces import CutMix, random_piece, true_map
from echomatch_core.datasets.subjects import Subject
from echomatch_core.errors import InputError
from echomatch_core.progress import Progress, silent, tracked
from echomatch_core.shapes.files import save_off
from echomatch_core.shapes.shape import Shape
from echomatch_core.storage import write_text

_ATTEMPTS = 300


class _Side(NamedTuple):
    shape: Shape
    matches: Indices
    source: str  # the name of the complete shape
    kind: str


_Drawing = Callable[[int, np.random.Generator], Callable[[], Sequence[_Side]]]  # of a pair's attempts, by its number


def make_pairs(
    firsts: Sequence[Body],
    seconds: Sequence[Body],
    out: Path,
    count: int,
    mix: CutMix,
    overlap: tuple[float, float] = (0.1, 0.9),
    seed: int = 0,
    second_mix: CutMix | None = None,
    progress: Progress = silent,
) -> None:
    """Write `count` pairs in PSMAL's layout, whole or not at all.

    Args:
        overlap: the range for the share of each piece's vertices that has a partner.
        second_mix: the cuts of each pair's second shape, if they are not those of the first.
    """

    def cuts(index: int, rng: np.random.Generator) -> Callable[[], Sequence[_Side]]:
        first = firsts[index % len(firsts)]
        others = [body for body in seconds if body is not first and body.kin == first.kin] or [first]
        bodies = (first, others[rng.integers(len(others))])
        return lambda: _cut(bodies, (mix, second_mix or mix), rng)

    _write_pairs(out, count, cuts, overlap, seed, progress)


def scan_pairs_into(
    out: Path,
    subjects: Sequence[Subject],
    relations: Sequence[str],
    count: int,
    overlap: tuple[float, float] = (0.1, 0.9),
    seed: int = 0,
    progress: Progress = silent,
) -> None:
    """The same, of simulated scans that are each turned at random."""
    if unknown := [name for name in relations if name not in scan_pairs.RELATIONS]:
        raise InputError(f"'{unknown[0]}' is no relation of two scans. Choose among {', '.join(scan_pairs.RELATIONS)}.")

    def scans(index: int, rng: np.random.Generator) -> Callable[[], Sequence[_Side]]:
        return lambda: _scanned(subjects[index % len(subjects)], str(rng.choice(relations)), rng)

    _write_pairs(out, count, scans, overlap, seed, progress)


def _cut(bodies: tuple[Body, Body], mixes: tuple[CutMix, CutMix], rng: np.random.Generator) -> list[_Side]:
    pieces = [random_piece(body, body.shape, mix, rng) for body, mix in zip(bodies, mixes, strict=True)]
    return [
        _Side(shape, true_map(cut, other)[0], cut.body.shape.name, kind)
        for (shape, cut, kind), (_, other, _) in (pieces, pieces[::-1])
    ]


def _scanned(subject: Subject, relation: str, rng: np.random.Generator) -> list[_Side]:
    scans = [
        x.turned(Rotation.random(rng=rng).as_matrix()) for x in scan_pairs.scan_pair(subject, relation, rng, 1, True)
    ]
    return [
        _Side(own.shape, scan_pairs.true_map(own, other), own.shape.name, "full" if own.is_whole else "scan")
        for own, other in (scans, scans[::-1])
    ]


def _write_pairs(
    out: Path, count: int, drawing: _Drawing, overlap: tuple[float, float], seed: int, progress: Progress
) -> None:
    if not 0 <= overlap[0] <= overlap[1] <= 1:
        raise InputError(f"The overlap must be two shares from 0 to 1, the lower first, not {overlap}.")
    if out.exists() and (out.is_file() or any(out.iterdir())):
        raise InputError(f"{out}: is in use. Choose a new or empty folder.")
    scratch = out.absolute().with_name(f".{out.absolute().name}.partial")
    shutil.rmtree(scratch, ignore_errors=True)
    try:
        for index in tracked(range(count), "Cutting pairs", progress):
            sides = _sharing(drawing(index, np.random.default_rng([seed, index])), overlap)
            names = [f"{index:04}{x}-{Path(own.source).stem}-{own.kind}" for x, own in zip("ab", sides, strict=True)]
            for own, name, other in zip(sides, names, names[::-1], strict=True):
                save_off(own.shape, scratch / "shapes" / f"{name}.off")
                write_text(scratch / "maps" / f"{name}_{other}.vts", "".join(f"{match}\n" for match in own.matches))
        shutil.move(scratch, out) if not out.exists() else [shutil.move(p, out) for p in list(scratch.iterdir())]
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def _sharing(attempt: Callable[[], Sequence[_Side]], overlap: tuple[float, float]) -> Sequence[_Side]:
    for _ in range(_ATTEMPTS):
        sides = attempt()
        # All of a piece lies on a full body, so against one only the body's share is held to the range.
        shares = [(own.matches >= 0).mean() for own, other in (sides, sides[::-1]) if other.kind != "full"]
        if all(overlap[0] <= share <= overlap[1] for share in shares):
            return sides
    raise InputError(
        f"No overlap of {overlap[0]:.0%} to {overlap[1]:.0%} was found in {_ATTEMPTS} cuts of "
        f"{sides[0].source} and {sides[1].source}. Widen the range, or allow other cuts."
    )
