"""A benchmark's pairs, as names and paths: nothing is read until a sample is loaded."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from echomatch_core.datasets.truth import Pair, Truth
from echomatch_core.shapes.files import load_shape
from echomatch_core.shapes.shape import Shape


@dataclass(frozen=True)
class Sample:
    """The authors' (Y, X): `a` is Y, the source of the scored map, and `b` is X."""

    name: str
    a: Path
    b: Path
    read_truth: Callable[[Shape, Shape], Truth] = field(repr=False, compare=False)

    def load(self, read: Callable[[Path], Shape] = load_shape) -> Pair:
        a, b = read(self.a), read(self.b)
        return Pair(a, b, self.read_truth(a, b))


@dataclass(frozen=True)
class Dataset:
    """One split of a benchmark."""

    folder: Path
    layout: str
    normalisation: str  # completes "errors are divided by ..."
    samples: tuple[Sample, ...]


class Layout(Protocol):
    """How one family of benchmarks keeps its files."""

    def recognises(self, folder: Path) -> bool:
        """Whether the folder is one split in this layout."""

    def open(self, folder: Path) -> Dataset:
        """List a folder that it recognises."""

    def between(self, a: Path, b: Path) -> Sample | None:
        """The sample whose map runs from mesh file `a` to mesh file `b`, if there is one."""
