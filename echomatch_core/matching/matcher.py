"""Load a method once, and match any number of pairs."""

from collections.abc import Callable
from copy import copy
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeGuard

import numpy as np

from echomatch_core.arrays import Floats, Indices
from echomatch_core.errors import InputError
from echomatch_core.maps.correspondence import Correspondence
from echomatch_core.maps.embedding import Embedding
from echomatch_core.maps.lifting import Copies, Shapes, lifted
from echomatch_core.matching.checkpoints import (
    check_method,
    checkpoint_file,
    is_for_everyday_use,
    is_own_method,
    own_method_parts,
    short_name,
)
from echomatch_core.matching.hints import Hints
from echomatch_core.matching.match import Match
from echomatch_core.methods.catalogue import OWN_FEATURES, UNTRAINED, ProgramName, untrained_method
from echomatch_core.methods.interface import Method, MethodResult, Prepared, Query
from echomatch_core.methods.on_files import OnFiles
from echomatch_core.methods.own import MapFunction, OwnFileFunction, OwnFunction
from echomatch_core.methods.settings import EchoSettings
from echomatch_core.model.config import ModelConfig
from echomatch_core.progress import Progress, silent
from echomatch_core.registration.refine import Refinement, refined
from echomatch_core.shapes.cache import Cache
from echomatch_core.shapes.shape import Shape
from echomatch_core.shapes.working import working_copy
from echomatch_core.threads import side_by_side

if TYPE_CHECKING:
    from echomatch_core.model.checkpoint import Model


class Matcher:
    """Args:
    name: a bundled name, a method's name, a checkpoint's path, a run folder, a model or a `Method`; or the user's own
        function of two shapes, itself or as "file.py:function". None is "default".
    device: None picks CUDA if present, else MPS, else the CPU.
    refine: whether to smooth the map and sharpen the overlap. None does for "default", "bodies" and their fine-tunes,
        and for no other.
    simplify: False computes on every vertex of a large mesh, which is slower and seldom better.
    cache: where it keeps what it has computed. None gives it one of its own.
    """

    def __init__(
        self,
        name: "str | Path | Model | Method | MapFunction | None" = None,
        device: str | None = None,
        refine: bool | None = None,
        simplify: bool = True,
        cache: Cache | None = None,
    ) -> None:
        name = "default" if name is None else name
        self.name: str = short_name(name) if isinstance(name, str | Path) else getattr(name, "__name__", "model")
        self.method, self._cache, self.simplify = _loaded(name, self.name, device), cache or Cache(), simplify
        self.shares_arrays = False  # whether matches of one pair may share those of its map, which is quicker
        self.refine = bool(self.model and is_for_everyday_use(self.model.config)) if refine is None else refine

    @property
    def model(self) -> "Model | None":
        """None for a method that runs no checkpoint."""
        return self.method.model

    @property
    def provenance(self) -> dict[str, Any]:
        return self.method.provenance | {"refined": self.refine} | ({} if self.simplify else {"simplified": False})

    @property
    def signature(self) -> tuple[str, bool, bool]:
        """Equal for two that give the same matches, on whatever device. Results on disk are kept by it."""
        return self.provenance.get("sha256") or self.method.identity, self.refine, self.simplify

    def refining(self, refine: bool | None) -> "Matcher":
        """The same method, which shares all that this one has computed, with refinement on or off."""
        other = copy(self)
        other.refine = self.refine if refine is None else refine
        return other

    def caching(self, cache: Cache) -> "Matcher":
        """The same method, which keeps what it computes there."""
        other = copy(self)
        other._cache = cache
        return other

    def encode(self, shape: Shape, progress: Progress = silent) -> Prepared:
        """All that needs one shape alone."""
        return self._cache.get(
            self._key("prepared", shape), lambda: self.method.prepare(shape, progress, self.simplify)
        )

    def match(
        self,
        a: Shape,
        b: Shape,
        settings: EchoSettings | None = None,
        hints: Hints | None = None,
        rank: int = 0,
        preview: Callable[[Match], None] | None = None,
        progress: Progress = silent,
    ) -> Match:
        """Matching a recent pair again, with other settings, reruns only the echo and the head.

        The settings move the overlap and never a refined map. With `hints`, the map is always refined.

        Args:
            rank: which of the method's hypotheses; 0 is the best.
            preview: is given any early result that the method has, unrefined.
            progress: is called often by a method that takes long. An exception from it cancels the match.
        """
        if rank < 0:
            raise InputError(f"A hypothesis's rank counts from 0, and cannot be {rank}.")
        settings, hints = settings or EchoSettings(), hints or Hints()
        with self._cache.holding():
            given = self._cache.known(a), self._cache.known(b)
            shapes = given[0], self._cache.known(hints.shapes(*given)[1])
            first, second = (
                self.method.on_both(self._ready, shapes) if shapes[0] is not shapes[1] else [self._ready(shapes[0])] * 2
            )

            def finished(result: MethodResult) -> Match:
                match = _on_files(
                    result, shapes, (first.working, second.working), self._cache if self.shares_arrays else None
                )
                provenance = self._provenance(given, settings, result)
                match = hints.restored(replace(match, provenance=provenance), given).judged(*given)
                return replace(match, warning=result.caveat) if result.caveat else match

            early = None if preview is None else lambda result: preview(finished(result))
            pairs = hints.on_copies(first.working, second.working)
            result = self.method.match(first, second, Query(settings, self._cache, rank, early, pairs, progress))
            if (pairs and not result.fits_pairs) or ((self.refine or hints) and not result.refined):
                result = self._refined(result, shapes, settings, hints, rank)
            return finished(result)

    def up(self, shape: Shape) -> Floats | None:
        """(3,) the direction in the file in which the body stands up, if the method can tell."""
        return self.method.up(self.encode(shape))

    def views(self, shape: Shape) -> np.ndarray | None:
        """(v, p, p, 3) uint8: the pictures that the method's features came from, if there are any."""
        return self.method.views(shape, self.encode(shape))

    def functional_map(self, a: Shape, b: Shape, match: Match) -> Floats | None:
        """From B's spectrum to A's, with A pruned to its predicted overlap, if the method offers one."""
        first, second = self.encode(a), self.encode(b)
        return self.method.functional_map(first, second, match.a.inside(match.threshold)[first.working.to_file])

    def _ready(self, shape: Shape) -> Prepared:
        working_copy(shape, "centred")  # every match is judged on it
        return self.encode(shape)

    def _key(self, what: str, *shapes: Shape) -> tuple[object, ...]:
        return what, self.method.identity, self.simplify, *map(self.method.key, shapes)

    def _provenance(self, shapes: Shapes, settings: EchoSettings, result: MethodResult) -> dict[str, Any]:
        described = [
            {"name": shape.name, "digest": shape.digest, "up": None if up is None else up.tolist()}
            for shape, up in zip(shapes, result.ups or map(self.up, shapes), strict=True)
        ]
        tuning = self.method.tuning(settings)
        recorded = tuning.recorded if tuning else {}
        return self.provenance | result.noted | {"refined": result.refined, "settings": recorded, "shapes": described}

    def _refined(
        self, result: MethodResult, shapes: Shapes, settings: EchoSettings, hints: Hints, rank: int
    ) -> MethodResult:
        """The map is refined from the method's own settings, whatever the match's are."""
        if isinstance(self.method, OnFiles):
            return _refined_on_files(result, shapes, hints)
        a, b = map(self.encode, shapes)
        pairs = hints.on_copies(a.working, b.working)

        def refine() -> tuple[Refinement, Refinement]:
            is_usual = self.method.tuning(settings) == self.method.tuning(EchoSettings())
            usual = (
                result if is_usual else self.method.match(a, b, Query(EchoSettings(), self._cache, rank, pairs=pairs))
            )
            return refined((usual.a_to_b, usual.b_to_a), (a.working, b.working), _as_array(pairs), usual.features)

        of_a, of_b = self._cache.get((self._key("refined", *shapes), pairs, rank), refine)
        sharpen = result.finding is None  # or else its overlap has come from a registration already
        a_to_b, b_to_a = of_a.applied(result.a_to_b, sharpen), of_b.applied(result.b_to_a, sharpen)
        return replace(result, a_to_b=a_to_b, b_to_a=b_to_a, refined=True)


def _as_array(pairs: tuple[tuple[int, int], ...]) -> Indices:
    return np.array(pairs, dtype=np.int64).reshape(-1, 2)


def _refined_on_files(result: MethodResult, shapes: Shapes, hints: Hints) -> MethodResult:
    """By way of the usual working copies. A direction that has no map gets none."""
    copies = working_copy(shapes[0], "centred"), working_copy(shapes[1], "centred")
    given, pairs = (result.a_to_b, result.b_to_a), hints.on_copies(*copies)
    if not (pairs or any((own.masked(0.5) >= 0).any() for own in given)):  # there is nothing to bend onto
        return replace(result, refined=True)
    rough = given[0].restricted(*copies), given[1].restricted(*copies[::-1])
    refinements = refined(rough, copies, _as_array(pairs))

    def one_way(side: int, shapes: Shapes, copies: Copies) -> Correspondence:
        if not (own := given[side]).has_map:
            return own
        new = lifted(refinements[side].applied(rough[side], sharpen=False), shapes, copies, True)
        is_judged_anew = pairs and given[1 - side].has_map  # by a round trip
        return replace(new, overlap=new.overlap if is_judged_anew else own.overlap, echo=own.echo)

    a_to_b, b_to_a = one_way(0, shapes, copies), one_way(1, shapes[::-1], copies[::-1])
    return replace(result, a_to_b=a_to_b, b_to_a=b_to_a, refined=True)


def _on_files(result: MethodResult, shapes: Shapes, copies: Copies, cache: Cache | None) -> Match:
    features, ways = result.features, ((result.a_to_b, shapes, copies), (result.b_to_a, shapes[::-1], copies[::-1]))
    return Match(
        *side_by_side(lambda way: lifted(*way, result.refined, cache), ways),
        finding=result.finding,
        embeddings=features and (Embedding(copies[0], features[0]), Embedding(copies[1], features[1])),
    )


def _is_model(given: object) -> TypeGuard["Model"]:
    """Any other module of torch's is a function like the user's."""
    return isinstance(getattr(given, "config", None), ModelConfig)


def _loaded(given: "str | Path | Model | Method | MapFunction", name: str, device: str | None) -> Method:
    if isinstance(given, Method):
        return given
    if isinstance(given, str) and given in UNTRAINED:
        return untrained_method(given)
    if isinstance(given, str | Path) and (program := ProgramName.of(given)):
        from echomatch_core.methods.programs import IntegerProgram

        check_method(given)
        source = None if program.features == OWN_FEATURES else _loaded(program.features, program.features, device)
        return IntegerProgram(program, source)
    if isinstance(given, str | Path) and is_own_method(given):
        check_method(given)
        return OwnFileFunction(*own_method_parts(given))
    if callable(given) and not _is_model(given):
        return OwnFunction(given, name)
    # Only now: torch takes seconds to import.
    from echomatch_core.methods.learned import learned_method
    from echomatch_core.model.checkpoint import load_checkpoint, model_digest
    from echomatch_core.model.devices import choose_device
    from echomatch_core.model.scan_model import ScanModel

    if isinstance(given, str | Path):
        checkpoint = load_checkpoint(checkpoint_file(given))
        model = checkpoint.model.to(choose_device(device))
        origin = {"checkpoint": str(given), "sha256": checkpoint.sha256, "training": checkpoint.provenance}
    elif _is_model(given):
        model, origin = given, {"sha256": model_digest(given)}
    else:
        raise InputError(f"A method is a name, a path, a function or a model, and not {type(given).__name__}.")
    if not isinstance(model, ScanModel):
        return learned_method(model, name, origin)
    from echomatch_core.methods.scans import Scans

    plan = model.config.body_plan
    return Scans(model, origin, partial(_loaded, plan, plan, str(model.device)) if plan else None)
