"""What the methods that need no training know of a shape: its spectrum, and its wave-kernel descriptors."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from echomatch_core.arrays import Floats
from echomatch_core.geometry.operators import Operators
from echomatch_core.maps.lifting import to_file_frame
from echomatch_core.methods.interface import Method
from echomatch_core.progress import Progress
from echomatch_core.shapes.operators import working_operators
from echomatch_core.shapes.shape import Shape
from echomatch_core.shapes.working import WorkingCopy, working_copy

EIGENPAIRS = 64
_ENERGIES = np.linspace(np.log(25), np.log(1400), 48)  # logarithms of eigenvalues, in the centred frame
_BAND = 0.22


@dataclass(frozen=True, eq=False)
class Plain:
    working: WorkingCopy
    origin: Floats  # (3,) of the working copy, in the file
    unit: float  # its length 1 there

    @cached_property
    def operators(self) -> Operators:
        return working_operators(self.working, EIGENPAIRS, linked=True)

    @cached_property
    def wave_kernel(self) -> Floats:
        """(w, 48) Aubry, Schlickewei and Cremers's signature; each column has a mean of 1 over the surface."""
        operators = self.operators
        gaps = _ENERGIES - np.log(operators.eigenvalues[1:, None].clip(min=1e-3))
        squares = (gaps / _BAND) ** 2 / 2
        signature = operators.basis[:, 1:] ** 2 @ np.exp(squares.min(axis=0) - squares)
        return signature / np.average(signature, axis=0, weights=operators.mass).clip(min=1e-30)


class Untrained(Method):
    def __init__(self, name: str) -> None:
        self._name = name

    @property
    def provenance(self) -> dict[str, Any]:
        return {"method": self._name}

    @property
    def identity(self) -> str:
        return self._name

    def prepare(self, shape: Shape, progress: Progress, simplify: bool) -> Plain:
        progress("Preparing the mesh", 0, 1)
        working = working_copy(shape, "centred", simplify)
        origin, along = to_file_frame(np.array([(0.0, 0, 0), (1, 0, 0)]), shape, working)
        return Plain(working, origin, float(np.linalg.norm(along - origin)))
