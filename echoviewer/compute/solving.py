"""Computing all that the views need of one pair. Each stage is kept, so a slider reruns only what follows it."""

import hashlib
from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path

import numpy as np

from echomatch_core.arrays import Floats
from echomatch_core.datasets.truth import Truth
from echomatch_core.errors import InputError
from echomatch_core.evaluation.metrics import geodesic_errors
from echomatch_core.io.folders import stamp
from echomatch_core.maps.correspondence import Correspondence
from echomatch_core.matching.hints import Hints
from echomatch_core.matching.match import Match, is_saved_match
from echomatch_core.methods.settings import EchoSettings, Tuning
from echomatch_core.model.features.own import supplied_features
from echomatch_core.progress import Progress, silent
from echomatch_core.shapes.cache import Cache
from echomatch_core.shapes.clouds import area_of, as_mesh
from echomatch_core.shapes.floor import find_floor
from echomatch_core.shapes.shape import Shape
from echomatch_core.shapes.working import WorkingCopy, working_copy
from echomatch_core.threads import side_by_side
from echoviewer.compute.fixing import with_fixes
from echoviewer.compute.kept import Found, Question, content, find, kept, kept_copy, shown_views
from echoviewer.compute.labels import labels
from echoviewer.compute.loading import Loaded, load_attribute, load_inputs, truth_digest
from echoviewer.compute.methods import identity, matcher_of, named
from echoviewer.compute.solved import Request, Result, Solved, Survey, Usual
from echoviewer.compute.upright import compass_ups, recorded_ups
from echoviewer.document.session import COLLECTION, Column, Session, column_names

Preview = Callable[[Match], None] | None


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
        solved = Solved(
            request, loaded.shapes, loaded.files, loaded.truth, _centred(loaded, cache), attribute=attribute
        )
        solved = replace(solved, surveys=(_survey(loaded.shapes[0], cache), _survey(loaded.shapes[1], cache)))

        def with_result(label: str, result: Result) -> Solved:
            more = replace(solved, results=(*solved.results, replace(result, label=label)))
            return replace(more, ups=recorded_ups(more))

        def show(so_far: Solved) -> None:
            if early:
                early(so_far.swapped() if inputs.swapped else so_far)

        def preview(label: str, match: Match) -> None:
            show(with_result(label, replace(_unscored(loaded, match), tuning=_tuning(match), improving=True)))
            progress(f"Improving the match of {label}", 0, 0)

        def of_column(column: Column, name: str, label: str, asked: Request) -> Result:
            rank, watcher = dict(asked.inputs.ranks).get(name, 0), partial(preview, label) if early else None
            return _of_column(column, loaded, asked, rank, label, watcher, cache, progress)

        for column, name, label in zip(columns, column_names(columns), labels(columns), strict=True):
            show(solved)
            progress(f"{'Reading' if column.map else 'Loading'} {label}", 0, 0)
            solved = with_result(label, with_fixes(request, loaded.shapes, partial(of_column, column, name, label)))
        # The compass needs torch, which maps made elsewhere and the user's own method do without.
        if posed and solved.ups is None and any(column.checkpoint and not column.runs_code for column in columns):
            key = ("ups", *(shape.digest for shape in loaded.shapes))
            if key not in cache:
                show(solved)
                progress("Finding which way is up", 0, 0)
            solved = replace(solved, ups=cache.get(key, lambda: _kept_ups(loaded.shapes, cache)))
    return solved.swapped() if inputs.swapped else solved


def _of_column(
    column: Column,
    loaded: Loaded,
    request: Request,
    rank: int,
    label: str,
    preview: Preview,
    cache: Cache,
    progress: Progress,
) -> Result:
    """A fault in the user's own code is that column's alone."""
    if column.map == COLLECTION:
        from echoviewer.compute.gathering import pair_of  # slow, and most pairs are in no collection

        match = pair_of(request.collection, request.inputs, cache, progress)
        return replace(_result(loaded, match, cache), live=False)
    if column.map and not column.refine and is_saved_match(Path(column.map)):
        match = Match.load(column.map, *loaded.shapes)
        return replace(_result(loaded, match, cache), tuning=_tuning(match), live=False)
    try:
        return _computed(_Asking(column, loaded, request, rank, label, cache, progress), preview)
    except InputError as error:
        if not column.runs_code:
            raise
        a, b = (Correspondence.of_map(np.full(len(shape), -1), None) for shape in loaded.shapes)
        return replace(_unscored(loaded, Match(a, b)), fault=str(error))


@dataclass(frozen=True, eq=False)
class _Asking:
    """One column's method, which is loaded only when an answer is neither in memory nor on disk."""

    column: Column
    loaded: Loaded
    request: Request
    rank: int
    label: str
    cache: Cache
    progress: Progress

    @cached_property
    def hints(self) -> Hints:
        return Hints() if self.column.map else Hints(self.request.inputs.fixes, self.request.inputs.mirror)

    @cached_property
    def key(self) -> Hashable:
        features = stamp(*(own for own in map(supplied_features, self.loaded.shapes) if isinstance(own, Path)))
        return identity(self.column, self.cache, self.request.dataset), self.loaded.key, features, self.hints, self.rank

    def found(self, settings: EchoSettings, preview: Preview, on_disk: bool) -> Found:
        question = Question(self.loaded.shapes, settings, self.hints, self.rank)
        compute = partial(self.computed, question, preview)
        return named(self.column).found(question, compute) if on_disk and self.column.checkpoint else compute()

    def computed(self, question: Question, preview: Preview) -> Found:
        cache, matcher = self.cache, matcher_of(self.column, self.cache, self.request.dataset)
        matcher.shares_arrays = True  # a slider then lifts only the echo and the overlap
        method, shapes = matcher.method, map(cache.known, self.hints.shapes(*question.shapes))
        for shape, side in zip(shapes, "BA" if self.request.inputs.swapped else "AB", strict=True):
            matcher.encode(shape, partial(_of_side, self.progress, side))
        self.progress(f"Matching with {self.label}", 0, 0)

        def views(shape: Shape) -> np.ndarray | None:
            return cache.get(("views", method.identity, method.key(shape)), lambda: shown_views(matcher, shape))

        cache.get(("has run", self.key), bool)
        return find(matcher, question, preview, views, self.progress)


def _of_side(progress: Progress, side: str, task: str, done: int, total: int) -> None:
    progress(f"{side}: {task}", *((done, total) if total > 3 else (0, 0)))


def warm_up(request: Request, cache: Cache, progress: Progress) -> None:
    """Do all that comes before the echo, which a result from the disk has left undone. A slider is then quick."""
    inputs, columns = request.inputs, request.columns
    with cache.holding():
        loaded = load_inputs(inputs, cache)
        for column, name, label in zip(columns, column_names(columns), labels(columns), strict=True):
            if column.checkpoint and named(column).is_checkpoint:
                asking = _Asking(column, loaded, request, dict(inputs.ranks).get(name, 0), label, cache, progress)
                if ("has run", asking.key) not in cache:
                    progress(f"Loading {label}", 0, 0)
                    asking.found(EchoSettings(), None, on_disk=False)


def solved_from(session: Session, shapes: tuple[Shape, Shape], match: Match, truth: Truth | None) -> Solved:
    """The answer to a session's request, from a match that has been computed already."""
    assert session.inputs is not None
    copies = working_copy(shapes[0], "centred"), working_copy(shapes[1], "centred")
    result = _result(Loaded(shapes, shapes, truth), match, Cache())
    result = replace(result, label=labels(session.columns)[0], tuning=_tuning(match))
    return Solved(Request.of(session, session.inputs), shapes, shapes, truth, copies, (result,), match.ups)


def keep_for_the_window(shapes: tuple[Shape, Shape], match: Match, cache: Cache) -> None:
    """Beside a kept match, the rest of what showing it needs, so that a window can do that without torch."""
    for shape in shapes:
        kept_copy(shape)
        _survey(shape, cache)
    if match.ups is None:
        _kept_ups(shapes, cache)


def _kept_ups(shapes: tuple[Shape, Shape], cache: Cache) -> tuple[Floats, Floats] | None:
    return kept(lambda: ("ups", [*map(content, shapes)]), lambda: compass_ups(shapes, cache))


def _survey(shape: Shape, cache: Cache) -> Survey | None:
    def survey() -> Survey:
        return Survey(as_mesh(shape).faces, area_of(shape), find_floor(shape))

    return (
        cache.get(("survey", shape), lambda: kept(lambda: ("survey", content(shape)), survey))
        if shape.is_cloud
        else None
    )


def _centred(loaded: Loaded, cache: Cache) -> tuple[WorkingCopy, WorkingCopy]:
    return cache.get(("copies", loaded.shapes), lambda: side_by_side(kept_copy, loaded.shapes))


def _computed(asking: _Asking, preview: Preview) -> Result:
    """The many results that a slider passes through are not written to the disk."""
    cache, own_settings = asking.cache, EchoSettings()
    is_first = ("result", asking.key, own_settings) not in cache

    def at(settings: EchoSettings) -> Result:
        def compute() -> Result:
            found = asking.found(settings, preview, on_disk=is_first)
            tuning = None if found.head_follows is None else _tuning(found.match, found.head_follows)
            result = _result(asking.loaded, found.match, cache)
            return replace(result, functional_maps=found.functional_maps, tuning=tuning, views=found.views)

        return cache.get(("result", asking.key, settings), compute)

    if (usual := at(own_settings)).tuning is None or (result := at(asking.request.echo)).tuning == usual.tuning:
        return usual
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
    on_disk = partial(kept, lambda: ("errors", [*map(content, loaded.files)], truth_digest(truth), digest), errors)
    return Result("", match, cache.get(("errors", loaded.key, digest), on_disk))
