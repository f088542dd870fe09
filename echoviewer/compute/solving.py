"""Computing all that the views need of one pair. Each stage is kept, so a slider reruns only what follows it."""

import hashlib
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TypeVar

import numpy as np

from echomatch_core.arrays import Floats
from echomatch_core.datasets.truth import Truth
from echomatch_core.errors import InputError
from echomatch_core.evaluation.metrics import geodesic_errors
from echomatch_core.maps.correspondence import Correspondence
from echomatch_core.matching.hints import Hints
from echomatch_core.matching.match import Match, is_saved_match
from echomatch_core.matching.matcher import Matcher
from echomatch_core.methods.settings import EchoSettings, Tuning
from echomatch_core.progress import Progress, silent
from echomatch_core.shapes.cache import Cache
from echomatch_core.shapes.shape import Shape
from echomatch_core.shapes.working import WorkingCopy, working_copy
from echoviewer.compute.gathering import pair_of
from echoviewer.compute.labels import labels
from echoviewer.compute.loading import Loaded, load_attribute, load_inputs
from echoviewer.compute.methods import matcher_of
from echoviewer.compute.solved import Request, Result, Solved, Usual
from echoviewer.compute.upright import compass_ups, recorded_ups
from echoviewer.document.session import COLLECTION, Column, Session, column_names

T = TypeVar("T")


def solve(
    request: Request,
    cache: Cache,
    progress: Progress = silent,
    early: Callable[[Solved], None] | None = None,
    posed: bool = True,
) -> Solved:
    """`early` is given all that can be shown sooner: the shapes, a first hypothesis, and each column as it comes.

    Unless the shapes are to be `posed`, no time is spent on finding which way is up.
    """
    progress("Reading the shapes", 0, 0)
    inputs, columns = request.inputs, request.columns
    with cache.holding():
        loaded = load_inputs(inputs, cache)
        attribute = load_attribute(inputs, loaded, cache)
        solved = Solved(request, loaded.shapes, loaded.files, loaded.truth, _centred(loaded), attribute=attribute)

        def with_result(label: str, result: Result) -> Solved:
            more = replace(solved, results=(*solved.results, replace(result, label=label)))
            return replace(more, ups=recorded_ups(more))

        def show(so_far: Solved) -> None:
            if early:
                early(so_far.swapped() if inputs.swapped else so_far)

        def preview(label: str, match: Match) -> None:
            show(with_result(label, replace(_unscored(loaded, match), tuning=_tuning(match), improving=True)))
            progress(f"Improving the match of {label}", 0, 0)

        for column, name, label in zip(columns, column_names(columns), labels(columns), strict=True):
            show(solved)
            progress(f"{'Reading' if column.map else 'Loading'} {label}", 0, 0)
            rank, watcher = dict(inputs.ranks).get(name, 0), partial(preview, label) if early else None
            solved = with_result(label, _of_column(column, loaded, request, rank, label, watcher, cache, progress))
        # The compass needs torch, which maps made elsewhere and the user's own method do without.
        if posed and solved.ups is None and any(column.checkpoint and not column.runs_code for column in columns):
            key = ("ups", *(shape.digest for shape in loaded.shapes))
            if key not in cache:
                show(solved)
                progress("Finding which way is up", 0, 0)
            solved = replace(solved, ups=cache.get(key, lambda: compass_ups(loaded.shapes, cache)))
    return solved.swapped() if inputs.swapped else solved


def _of_column(
    column: Column,
    loaded: Loaded,
    request: Request,
    rank: int,
    label: str,
    preview: Callable[[Match], None] | None,
    cache: Cache,
    progress: Progress,
) -> Result:
    """A fault in the user's own code is that column's alone."""
    if column.map == COLLECTION:
        match = pair_of(request.collection, request.inputs, cache, progress)
        return replace(_result(loaded, match, cache), live=False)
    if column.map and not column.refine and is_saved_match(Path(column.map)):
        match = Match.load(column.map, *loaded.shapes)
        return replace(_result(loaded, match, cache), tuning=_tuning(match), live=False)
    hints = Hints() if column.map else Hints(request.inputs.fixes, request.inputs.mirror)
    try:
        matcher = matcher_of(column, cache, request.dataset)
        for shape, side in zip(hints.shapes(*loaded.shapes), "BA" if request.inputs.swapped else "AB", strict=True):
            matcher.encode(cache.known(shape), partial(_of_side, progress, side))
        progress(f"Matching with {label}", 0, 0)
        return _computed(loaded, matcher, request.echo, hints, rank, preview, cache)
    except InputError as error:
        if not column.runs_code:
            raise
        a, b = (Correspondence.of_map(np.full(len(shape), -1), None) for shape in loaded.shapes)
        return replace(_unscored(loaded, Match(a, b)), fault=str(error))


def _of_side(progress: Progress, side: str, task: str, done: int, total: int) -> None:
    progress(f"{side}: {task}", *((done, total) if total > 3 else (0, 0)))


def solved_from(session: Session, shapes: tuple[Shape, Shape], match: Match, truth: Truth | None) -> Solved:
    """The answer to a session's request, from a match that has been computed already."""
    assert session.inputs is not None
    loaded = Loaded(shapes, shapes, truth)
    result = _result(loaded, match, Cache())
    result = replace(result, label=labels(session.columns)[0], tuning=_tuning(match))
    return Solved(Request.of(session, session.inputs), shapes, shapes, truth, _centred(loaded), (result,), match.ups)


def _centred(loaded: Loaded) -> tuple[WorkingCopy, WorkingCopy]:
    return working_copy(loaded.shapes[0], "centred"), working_copy(loaded.shapes[1], "centred")


def _computed(
    loaded: Loaded,
    matcher: Matcher,
    echo: EchoSettings,
    hints: Hints,
    rank: int,
    preview: Callable[[Match], None] | None,
    cache: Cache,
) -> Result:
    method, (a, b) = matcher.method, map(cache.known, hints.shapes(*loaded.shapes))

    def kept(settings: EchoSettings) -> Result:
        asked = (method.identity, matcher.refine, method.tuning(settings) and settings, hints, rank)
        return cache.get(("result", loaded.key, asked), partial(compute, settings))

    def views(shape: Shape) -> np.ndarray | None:
        return cache.get(("views", method.identity, method.key(shape)), lambda: _small(matcher.views(shape)))

    def compute(settings: EchoSettings) -> Result:
        match, own = matcher.match(*loaded.shapes, settings, hints, rank, preview), method.tuning(settings)
        return replace(
            _result(loaded, match, cache),
            functional_maps=_both(matcher.functional_map(a, b, match), matcher.functional_map(b, a, match.swapped())),
            tuning=own and _tuning(match, own.head_follows),
            views=_both(views(a), views(b)),
        )

    result, usual = kept(echo), kept(EchoSettings())
    if usual.tuning is None or usual.tuning == result.tuning:
        return result
    return replace(result, usual=Usual(usual.tuning, (usual.match.a, usual.match.b)))


def _tuning(match: Match, head_follows: bool = True) -> Tuning | None:
    """From the match and not from its method, whose hypotheses may each have their own."""
    used = match.embeddings and match.provenance.get("settings")
    return Tuning(**used, head_follows=head_follows) if used else None


def _unscored(loaded: Loaded, match: Match) -> Result:
    counts = (len(loaded.truth.a.sources), len(loaded.truth.b.sources)) if loaded.truth else (0, 0)
    return Result("", match, (np.full(counts[0], np.nan), np.full(counts[1], np.nan)))


def _result(loaded: Loaded, match: Match, cache: Cache) -> Result:
    """The errors are kept by the map, which a slider seldom moves."""
    if (truth := loaded.truth) is None:
        return _unscored(loaded, match)

    def errors() -> tuple[Floats, Floats]:
        return geodesic_errors(match.a, truth.a, loaded.files[1]), geodesic_errors(match.b, truth.b, loaded.files[0])

    digest = hashlib.sha256(match.a.nearest.tobytes() + match.b.nearest.tobytes()).hexdigest()
    return Result("", match, cache.get(("errors", loaded.key, digest), errors))


def _both(of_a: T | None, of_b: T | None) -> tuple[T, T] | None:
    return None if of_a is None or of_b is None else (of_a, of_b)


def _small(pictures: np.ndarray | None) -> np.ndarray | None:
    """Many are shown small anyway."""
    return pictures if pictures is None or len(pictures) < 20 else pictures[:, ::4, ::4].copy()
