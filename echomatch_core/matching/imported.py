"""Maps made elsewhere, as a method like any other. It works on the files' own vertices."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from echomatch_core.arrays import Floats, Indices
from echomatch_core.errors import InputError
from echomatch_core.io.authors_results import SampleResult, read_results, results_file, score_files
from echomatch_core.io.folders import absolute, entries, stamp
from echomatch_core.io.maps import MAP_SUFFIXES, read_map_and_tail, read_mask, to_indices
from echomatch_core.matching.match import Match, is_saved_match
from echomatch_core.methods.interface import Method, MethodResult
from echomatch_core.methods.on_files import OnFiles, given_map
from echomatch_core.shapes.disk_cache import key_of
from echomatch_core.shapes.shape import Shape

DETAILS_FILE = "map_details.npz"  # a saved match, which an export puts beside its maps
NamedPair = tuple[str, Path, Path]  # a sample's name and its two shapes


@dataclass(frozen=True)
class MapFiles(OnFiles):
    """One pair's map from A to B, and whatever else is known."""

    forward: Path | None
    back: Path | None = None
    mask_a: Path | None = None
    mask_b: Path | None = None
    base: int | None = None

    @property
    def provenance(self) -> dict[str, Any]:
        return {"maps": str(self._path)}

    @property
    def identity(self) -> str:
        files = self.forward, self.back, self.mask_a, self.mask_b, self._path.with_name(DETAILS_FILE)
        return key_of(self, stamp(*files))

    @property
    def _path(self) -> Path:
        path = self.forward or self.back
        assert path is not None
        return path

    def read(self, a: Shape, b: Shape) -> MethodResult:
        if is_saved_match(self._path):
            return _as_result(Match.load(self._path, a, b) if self.forward else Match.load(self._path, b, a).swapped())
        a_to_b, tail_b = self._read(self.forward, a, b, ("a_to_b",))
        b_to_a, tail_a = self._read(self.back, b, a, ("b_to_a", "a_to_b"))
        mask_a = read_mask(self.mask_a, len(a)) if self.mask_a else tail_a
        mask_b = read_mask(self.mask_b, len(b)) if self.mask_b else tail_b
        with suppress(InputError):  # there are no details, or they are of other shapes
            whole = Match.load(self._path.with_name(DETAILS_FILE), a, b)
            if _agrees(whole, 0, a_to_b, mask_a) and _agrees(whole, 1, b_to_a, mask_b):
                return _as_result(whole)
        return MethodResult(given_map(a, b, a_to_b, mask_a), given_map(b, a, b_to_a, mask_b))

    def _read(self, path: Path | None, source: Shape, target: Shape, names: tuple[str, ...]) -> tuple[Any, Any]:
        if path is None:
            return None, None
        return read_map_and_tail(path, len(source), len(target), self.base, "--map-base", names)


def _agrees(match: Match, side: int, given: Indices | None, mask: Floats | None) -> bool:
    """Whether the files are still as they were exported from that match."""
    own = (match.a, match.b)[side]
    return (given is None or np.array_equal(given, own.masked(match.threshold))) and (
        mask is None or any(np.array_equal(mask, exported) for exported in (own.inside(match.threshold), own.overlap))
    )


def _as_result(saved: Match) -> MethodResult:
    return MethodResult(
        saved.a,
        saved.b,
        refined=bool(saved.provenance.get("refined")),
        finding=saved.finding,
        ups=saved.ups,
        noted={key: saved.provenance[key] for key in ("hints",) if key in saved.provenance},
    )


class _OfDataset(OnFiles):
    """A sample goes by its name in `pairs.csv`, or by its two shapes' stems, joined with an underscore."""

    def __init__(self, folder: Path, base: int | None = None, samples: Iterable[NamedPair] = ()) -> None:
        self._folder, self._base = folder, base
        self._names = {(absolute(a), absolute(b)): name for name, a, b in samples}

    @property
    def provenance(self) -> dict[str, Any]:
        return {"maps": str(self._folder)}

    def _identity(self, files: Sequence[Path]) -> str:
        return key_of([absolute(file) for file in files], stamp(*files), self._base, list(self._names.values()))

    def _sample(self, a: Shape, b: Shape) -> str | None:
        return self._names.get((absolute(Path(a.name)), absolute(Path(b.name))))

    def _stems(self, a: Shape, b: Shape) -> list[str]:
        return [*filter(None, [self._sample(a, b)]), f"{Path(a.name).stem}_{Path(b.name).stem}"]


class MapFolder(_OfDataset):
    """A dataset's maps: `<sample>.<suffix>`, each with an optional `<sample>_mask.<suffix>` of its source."""

    @property
    def identity(self) -> str:
        return self._identity([path for path in entries(self._folder) if path.suffix in MAP_SUFFIXES])

    def read(self, a: Shape, b: Shape) -> MethodResult:
        forward, back = self._find(a, b), self._find(b, a)
        if not (forward or back):
            raise InputError(f"{self._folder}: has no map named {self._stems(a, b)[0]}, such as a .txt or .npy file.")
        return MapFiles(forward, back, self._find(a, b, "_mask"), self._find(b, a, "_mask"), self._base).read(a, b)

    def _find(self, a: Shape, b: Shape, ending: str = "") -> Path | None:
        for stem in self._stems(a, b):
            found = [path for suffix in MAP_SUFFIXES if (path := self._folder / f"{stem}{ending}{suffix}").is_file()]
            if len(found) > 1:
                raise InputError(f"{self._folder}: has both {found[0].name} and {found[1].name}. Keep one.")
            if found:
                return found[0]
        return None


class AuthorsResults(_OfDataset):
    """The `p2p.pkl` of the authors' `test.py`, and the overlap scores beside it. Their Y is our A."""

    def __init__(self, file: Path, base: int | None = None, samples: Iterable[NamedPair] = ()) -> None:
        super().__init__(file.parent, base, samples)
        self._file, self._state = file, self._identity([file, *score_files(file)])
        self._results = read_results(file)

    @property
    def identity(self) -> str:
        return self._state

    def read(self, a: Shape, b: Shape) -> MethodResult:
        forward, back = self._find(a, b), self._find(b, a)
        if not (forward or back):
            raise InputError(
                f"{self._file}: none of its {len(self._results)} samples is from {a.name}, with {len(a):,} vertices, "
                f"to {b.name}, with {len(b):,}. Is it of another dataset or split?"
            )

        def one_way(own: SampleResult | None, reverse: SampleResult | None, shapes: tuple[Shape, Shape]) -> Any:
            if own is None:
                return given_map(*shapes, None, reverse.overlap_x if reverse else None)
            return given_map(
                *shapes, to_indices(self._file, own.y_to_x, len(shapes[1]), self._base or 0), own.overlap_y
            )

        return MethodResult(one_way(forward, back, (a, b)), one_way(back, forward, (b, a)))

    def _find(self, y: Shape, x: Shape) -> SampleResult | None:
        """A list names no sample. The vertex counts tell, and where several have the same, the dataset's order."""
        fitting = [
            own
            for own in self._results
            if len(own.y_to_x) == len(y) and (own.overlap_x is None or len(own.overlap_x) == len(x))
        ]
        if not all(own.name.isdecimal() for own in self._results):
            return next((own for own in fitting if own.name in self._stems(y, x)), None)
        sample, order = self._sample(y, x), list(self._names.values())
        if self._names and sample is None:
            return None
        if sample and len(order) == len(self._results) and (own := self._results[order.index(sample)]) in fitting:
            return own
        if len(fitting) > 1:
            raise InputError(
                f"{self._file}: {len(fitting)} of its samples have the vertex counts of {y.name} and {x.name}. "
                "Open the whole dataset that it is of, or save it as a dict by <A>_<B>."
            )
        return fitting[0] if fitting else None


def is_of_dataset(path: Path) -> bool:
    """Whether a path holds the maps of many pairs."""
    return path.is_dir() or results_file(path) is not None


def dataset_maps(path: Path, base: int | None = None, samples: Iterable[NamedPair] = ()) -> Method:
    """A folder of maps, or of the authors' results."""
    return AuthorsResults(file, base, samples) if (file := results_file(path)) else MapFolder(path, base, samples)
