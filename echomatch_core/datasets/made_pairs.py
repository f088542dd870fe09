"""A partial-to-partial dataset, with its truth, cut from complete bodies."""

import shutil
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from echomatch_core.datasets.bodies import Body
from echomatch_core.datasets.pieces import CutMix, random_piece, true_map
from echomatch_core.errors import InputError
from echomatch_core.progress import Progress, silent, tracked
from echomatch_core.shapes.files import save_off
from echomatch_core.storage import write_text

_ATTEMPTS = 300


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
    if not 0 <= overlap[0] <= overlap[1] <= 1:
        raise InputError(f"The overlap must be two shares from 0 to 1, the lower first, not {overlap}.")
    if out.exists() and (out.is_file() or any(out.iterdir())):
        raise InputError(f"{out}: is in use. Choose a new or empty folder.")
    scratch = out.absolute().with_name(f".{out.absolute().name}.partial")
    shutil.rmtree(scratch, ignore_errors=True)
    try:
        for index in tracked(range(count), "Cutting pairs", progress):
            rng = np.random.default_rng([seed, index])
            first = firsts[index % len(firsts)]
            others = [body for body in seconds if body is not first and body.kin == first.kin] or [first]
            bodies = (first, others[rng.integers(len(others))])
            _write_pair(scratch, index, bodies, (mix, second_mix or mix), overlap, rng)
        shutil.move(scratch, out) if not out.exists() else [shutil.move(p, out) for p in list(scratch.iterdir())]
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def _write_pair(
    folder: Path,
    index: int,
    bodies: tuple[Body, Body],
    mixes: tuple[CutMix, CutMix],
    overlap: tuple[float, float],
    rng: np.random.Generator,
) -> None:
    for _ in range(_ATTEMPTS):
        (a, cut_a, kind_a), (b, cut_b, kind_b) = (
            random_piece(body, body.shape, mix, rng) for body, mix in zip(bodies, mixes, strict=True)
        )
        maps = true_map(cut_a, cut_b)[0], true_map(cut_b, cut_a)[0]
        # All of a piece lies on a full body, so against one only the body's share is held to the range.
        shares = [(m >= 0).mean() for m, other in zip(maps, (kind_b, kind_a), strict=True) if other != "full"]
        if all(overlap[0] <= share <= overlap[1] for share in shares):
            break
    else:
        raise InputError(
            f"No overlap of {overlap[0]:.0%} to {overlap[1]:.0%} was found in {_ATTEMPTS} cuts of "
            f"{bodies[0].shape.name} and {bodies[1].shape.name}. Widen the range, or allow other cuts."
        )
    names = [
        f"{index:04}{side}-{Path(body.shape.name).stem}-{kind}"
        for side, body, kind in zip("ab", bodies, (kind_a, kind_b), strict=True)
    ]
    for shape, name, other, matches in zip((a, b), names, names[::-1], maps, strict=True):
        save_off(shape, folder / "shapes" / f"{name}.off")
        write_text(folder / "maps" / f"{name}_{other}.vts", "".join(f"{match}\n" for match in matches))
