"""What the methods that work on the files' own vertices share: imported maps, and the user's own."""

import hashlib
from abc import abstractmethod
from dataclasses import dataclass

import numpy as np

from echomatch_core.arrays import Floats, Indices, Mask
from echomatch_core.maps.correspondence import Correspondence
from echomatch_core.methods.interface import Method, MethodResult, Query
from echomatch_core.progress import Progress
from echomatch_core.shapes.shape import Shape
from echomatch_core.shapes.working import WorkingCopy, unchanged


@dataclass(frozen=True, eq=False)
class AsGiven:
    working: WorkingCopy


class OnFiles(Method):
    def key(self, shape: Shape) -> str:
        features = "" if shape.features is None else hashlib.sha256(shape.features.tobytes()).hexdigest()
        return f"{shape.name} {shape.digest} {shape.cropped is None} {features}"

    def prepare(self, shape: Shape, progress: Progress, simplify: bool) -> AsGiven:
        return AsGiven(unchanged(shape))

    def match(self, a: AsGiven, b: AsGiven, query: Query) -> MethodResult:
        return self.read(a.working.shape, b.working.shape)

    @abstractmethod
    def read(self, a: Shape, b: Shape) -> MethodResult: ...


def given_map(own: Shape, other: Shape, given: Indices | None, mask: Floats | Mask | None = None) -> Correspondence:
    """With no mask, the overlap is the vertices that have a match. One that is cropped, or whose match is, has none."""
    nearest = np.full(len(own), -1) if given is None else given
    lost = np.zeros(len(own), dtype=bool) if own.cropped is None else own.cropped
    if other.cropped is not None:
        lost = lost | ((nearest >= 0) & other.cropped[nearest])
    overlap = given >= 0 if mask is None and given is not None else mask
    return Correspondence.of_map(np.where(lost, -1, nearest), None if overlap is None else overlap * ~lost)
