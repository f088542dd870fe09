import math
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit, Option

from echomatch_core.errors import InputError
from echoviewer.cli import many, options
from echoviewer.cli.console import progress_bars
from echoviewer.compute.allocator import collector_paused

if TYPE_CHECKING:
    from echomatch_core.matching.batch import MatchOptions, Notes
    from echomatch_core.matching.match import Match
    from echomatch_core.shapes.shape import Shape
    from echoviewer.compute.kept import Named

_FOUND = {"rigid": "by a rigid fit", "bent": "by a bent fit", "body plan": "by a known body plan"}


def match(
    out: Annotated[Path, Option(help="An .npz file for one pair; a folder for many, or for a collection.")],
    a: Annotated[Path | None, Argument(help="A mesh, or a folder of meshes.")] = None,
    b: Annotated[Path | None, Argument(help="The other mesh, or the template.")] = None,
    pairs: Annotated[Path | None, Option(help="In place of A and B: a CSV file with two meshes on each line.")] = None,
    every: Annotated[bool, Option("--all", help="Match a folder's meshes with one another, as a collection.")] = False,
    checkpoint: options.Checkpoint = "default",
    refine: options.Refine = None,
    fix: options.Fix = None,
    mirror: options.Mirror = False,
    simplify: Annotated[bool, Option(help="Compute on a simplified copy of a large mesh.")] = True,
    features: Annotated[bool, Option("--features", help="Also store the meshes and all that a click needs.")] = False,
    crop_a: options.CropA = None,
    crop_b: options.CropB = None,
    features_a: options.FeaturesA = None,
    features_b: options.FeaturesB = None,
    neighbours: options.Neighbours = None,
    temperature: options.Temperature = None,
    geodesic: options.Geodesic = False,
    threshold: options.Threshold = 0.5,
    device: options.Device = None,
) -> None:
    """Match two shapes, a folder against a template or with itself, or a list of pairs, and save the arrays."""
    if every:
        if a is None or b is not None:
            raise InputError("With --all, give one folder of meshes.")
        many.refuse("--all", pairs=pairs, fix=fix, mirror=mirror, features=features, crop_a=crop_a, crop_b=crop_b)
        many.refuse("--all", neighbours=neighbours, temperature=temperature, geodesic=geodesic)
        many.refuse("--all", features_a=features_a, features_b=features_b, threshold=threshold != 0.5)
        return many.match_folder(a, out, checkpoint, device, refine, simplify)
    with collector_paused():
        from echomatch_core import Hints
        from echomatch_core.datasets.clicks import read_clicks
        from echomatch_core.matching.batch import MatchOptions, folder_pairs, listed_pairs, match_batch, save_found
        from echomatch_core.threads import side_by_side
        from echoviewer.compute.kept import Named

    settings = options.echo_settings(neighbours, temperature, geodesic)
    how = MatchOptions(settings, threshold, tuple(crop_a or ()), tuple(crop_b or ()), features, Hints(mirror=mirror))
    method = Named(checkpoint, device, refine, simplify)
    if pairs and not a:
        listed = listed_pairs(pairs)
    elif a and b and not pairs:
        listed = folder_pairs(a, b) if a.is_dir() else []
    else:
        raise InputError("Give two meshes, or a folder and a template, or a folder and --all, or --pairs alone.")

    if not listed and a and b:
        if out.suffix.lower() != ".npz":
            raise InputError(f"{out}: one pair's match is an .npz file. Give a name that ends so.")
        shapes = side_by_side(_read, ((a, features_a), (b, features_b)))
        if fix:
            how = replace(how, hints=Hints(tuple(read_clicks(fix, *shapes)), mirror))
        figures = save_found(partial(_found, method, how), shapes[0], shapes[1], out, how)
        for side in (side for side in "ab" if figures[f"mended_{side}"]):
            print(f"Working copy of {side.upper()}: {figures[f'mended_{side}']}.")
        print(f"{_outcome(figures)} Wrote {out}")
        if figures["warning"]:
            print(f"warning: {figures['warning']}", file=sys.stderr)
        return

    if fix:
        raise InputError("--fix: clicked pairs are of one pair of meshes, and a batch has many.")
    if features_a or features_b:
        raise InputError("For many pairs, put each mesh's features beside it, as <stem>.npy.")
    with progress_bars() as progress:
        rows = match_batch(method.loaded(), listed, out, how, progress)
    faults, doubts = [row["error"] for row in rows if row["error"]], sum(bool(row["warning"]) for row in rows)
    for fault in dict.fromkeys(faults):
        print(f"error: {fault}", file=sys.stderr)
    print(
        f"Matched {len(rows) - len(faults)} of {len(rows)} pairs, {doubts} of them doubtfully. See {out / 'pairs.csv'}"
    )
    if faults:
        raise Exit(1)


def _read(files: tuple[Path, Path | None]) -> "Shape":
    from echomatch_core import with_features
    from echoviewer.compute.kept import kept_shape

    shape = kept_shape(files[0])
    return with_features(shape, files[1]) if files[1] else shape


def _found(method: "Named", how: "MatchOptions", a: "Shape", b: "Shape") -> "tuple[Match, Notes]":
    from echomatch_core.shapes.cache import Cache
    from echomatch_core.shapes.working import working_copy
    from echomatch_core.threads import meanwhile
    from echoviewer.compute.kept import Found, Question, find

    question = Question((a, b), how.settings, how.hints)

    def compute() -> Found:
        from echoviewer.compute.solving import keep_for_the_window

        cache = Cache()
        matcher = meanwhile(partial(method.loaded, cache), partial(working_copy, frame="centred"), question.shapes)
        with progress_bars() as progress:
            found = find(matcher, question, progress=progress)
        if method.is_checkpoint and method.simplify and not method.device:
            keep_for_the_window(question.shapes, found.match, cache)
        return found

    found = method.found(question, compute)
    return found.match, found.notes


def _outcome(figures: dict[str, Any]) -> str:
    """A map in one direction has no overlap on B, and no confidence."""
    shares = [f"{share:.0%} of {side}" for side in "AB" if not math.isnan(share := figures[f"overlap_{side.lower()}"])]
    confidence = "" if math.isnan(figures["confidence"]) else f", with confidence {figures['confidence']:.2f}"
    found = (
        f" Found {_FOUND[figures['found']]}, at a scale of {figures['scale']:.3g} from A to B."
        if figures["found"]
        else ""
    )
    return f"{' and '.join(shares)} overlap{'s' * (len(shares) == 1)}{confidence}.{found}"
