"""The combinatorial rivals, SM-COMB and GC-PPSM: two configurations of one integer program, on given features."""

import time
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.spatial import KDTree

from echomatch_core.arrays import Floats
from echomatch_core.combinatorial.levels import FACES, Matching, matchings
from echomatch_core.combinatorial.program import Clock
from echomatch_core.errors import InputError
from echomatch_core.geometry.mesh import edges, smoothed
from echomatch_core.geometry.nearest import nearest_rows
from echomatch_core.maps.correspondence import Correspondence
from echomatch_core.methods.catalogue import OWN_FEATURES, ProgramName
from echomatch_core.methods.interface import Method, MethodResult, Prepared, Query
from echomatch_core.methods.settings import EchoSettings
from echomatch_core.model.features.own import own_features
from echomatch_core.progress import Progress
from echomatch_core.shapes.disk_cache import key_of
from echomatch_core.shapes.shape import Shape
from echomatch_core.shapes.surface_points import projected
from echomatch_core.shapes.working import WorkingCopy, working_copy

_SMOOTHING = 5  # rounds, which take the coarse triangles' corners off the overlap


@dataclass(frozen=True, eq=False)
class Described:
    shape: Shape
    working: WorkingCopy
    source: Prepared | Floats  # by the checkpoint; or (w, c) the user's own features


class IntegerProgram(Method):
    def __init__(self, name: ProgramName, source: Method | None) -> None:
        """The features are those of `source`, or if it is None, the user's."""
        self._name, self._source = name, source

    @property
    def provenance(self) -> dict[str, Any]:
        features = (
            {key: own for key, own in self._source.provenance.items() if key != "training"}
            if self._source
            else OWN_FEATURES
        )
        return {"method": str(self._name), "features": features}

    def key(self, shape: Shape) -> str:
        return self._source.key(shape) if self._source else key_of(shape.key, own_features(shape).tobytes())

    def prepare(self, shape: Shape, progress: Progress, simplify: bool) -> Described:
        if shape.is_cloud:
            raise InputError(f"{shape.name}: is a cloud, and {self._name.program} matches triangles. Use default.")
        working = working_copy(shape, "centred", simplify)
        source = (
            self._source.prepare(shape, progress, simplify) if self._source else own_features(shape)[working.to_file]
        )
        return Described(shape, working, source)

    def match(self, a: Described, b: Described, query: Query) -> MethodResult:
        key = ("program", self.identity, self.key(a.shape), self.key(b.shape), len(a.working.shape))
        return query.cache.get(key, lambda: self._match(a, b, query))

    def _match(self, a: Described, b: Described, query: Query) -> MethodResult:
        meshes, features, seconds = (a.working.shape, b.working.shape), self._features(a, b, query), self._name.seconds
        found: list[Matching] = []

        def tick() -> None:
            query.progress(f"Solving at {FACES[min(len(found), len(FACES) - 1)]} faces", len(found), len(FACES))

        clock = Clock(time.monotonic() + seconds, tick)
        tick()
        for matching in matchings(meshes, features, self._name.program == "sm-comb", clock):
            found.append(matching)
            tick()
        if not found:
            longer = replace(self._name, seconds=max(60, 10 * seconds))
            raise InputError(f"{self._name.program} found no solution in {seconds:g} s. Give it more, as in {longer}.")
        faces, gap = FACES[len(found) - 1], found[-1].gap
        caveat = f"Its {seconds:g} s ran out: this is the best so far, at {faces} faces and with a gap of {gap:.1%}."
        there, back = (_lifted(found[-1], side, meshes, features) for side in (0, 1))
        noted = {"solution": {"faces": faces, "gap": float(gap), "finished": bool(clock.left)}}
        return MethodResult(there, back, features, noted=noted, caveat=None if clock.left else caveat)

    def _features(self, a: Described, b: Described, query: Query) -> tuple[Floats, Floats]:
        if isinstance(a.source, np.ndarray) or isinstance(b.source, np.ndarray):
            first, second = np.asarray(a.source), np.asarray(b.source)
            if first.shape[1] != second.shape[1]:
                raise InputError(f"{a.shape.name} has {first.shape[1]} features, and {b.shape.name} {second.shape[1]}.")
            return first, second
        assert self._source is not None
        found = self._source.match(a.source, b.source, Query(EchoSettings(), query.cache)).features
        assert found is not None  # every checkpoint has some
        return found[0][_rows(a.working, a.source.working)], found[1][_rows(b.working, b.source.working)]


def _rows(own: WorkingCopy, other: WorkingCopy) -> np.ndarray:
    """(w,) the vertices of another working copy of the same file."""
    return np.arange(len(own.shape)) if own is other else other.from_file[own.to_file]


def _lifted(
    matching: Matching, side: int, meshes: tuple[Shape, Shape], features: tuple[Floats, Floats]
) -> Correspondence:
    """A vertex goes where its place on a coarse face does. If that is unmatched, to the likest features."""
    own, other, (mesh, target) = matching.shapes[side], matching.shapes[1 - side], meshes[:: 1 - 2 * side]
    foot = projected(mesh.vertices, own.cells, own.mesh)
    corners = matching.images(side)[foot.faces]
    is_matched = (corners[:, 0] >= 0) & (foot.faces >= 0)
    places = np.einsum("wk,wkc->wc", foot.weights, other.mesh.vertices[corners])
    landed = KDTree(target.vertices).query(places)[1]
    nearest = np.where(is_matched, landed, nearest_rows(features[side], features[1 - side]))
    return Correspondence(nearest, smoothed(is_matched.astype(float), edges(mesh.faces), _SMOOTHING).astype(np.float32))
