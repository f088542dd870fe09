"""Recognising benchmark folders, and finding the truth for two files that lie in one."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from echomatch_core.datasets.becos import Becos
from echomatch_core.datasets.pair_maps import PairMaps
from echomatch_core.datasets.samples import Dataset, Layout, Sample
from echomatch_core.datasets.shrec16 import Shrec16
from echomatch_core.datasets.templates import Templates
from echomatch_core.datasets.truth import Truth
from echomatch_core.errors import InputError
from echomatch_core.io.folders import absolute, entries
from echomatch_core.shapes.files import load_shape
from echomatch_core.shapes.shape import Shape

__all__ = ["Dataset", "Sample", "find_truth", "open_dataset"]

_LAYOUTS: tuple[Layout, ...] = (PairMaps(), Becos(), Shrec16(), Templates())
_SEARCH_DEPTH = 3  # from a folder of benchmarks to becos/<setting>/<split>


def open_dataset(folder: str | Path) -> Dataset:
    """List one split of PSMAL, CP2P, PFARM, BeCoS, SHREC16, FAUST or SCAPE.

    A folder that holds only one split opens as that.
    """
    folder = Path(folder)
    if (layout := _layout_of(folder)) is not None:
        return layout.open(folder)
    if not folder.is_dir():
        cause = "is a file" if folder.exists() else "does not exist"
        raise InputError(f"{folder}: {cause}. Give the folder of one split of a benchmark.")
    if len(splits := list(_splits_below(folder, _SEARCH_DEPTH))) == 1:
        return open_dataset(splits[0])
    if splits:
        listing = ", ".join(map(str, splits))
        raise InputError(f"{folder}: is not one split of a benchmark. Give one of those in it: {listing}")
    if _layout_of(parent := absolute(folder).parent) is not None:
        raise InputError(f"{folder}: is only a part of a benchmark's split. Give the whole of it: {parent}")
    raise InputError(
        f"{folder}: is not one split of a benchmark, and holds none. A split has maps beside shapes or off "
        "(PSMAL, CP2P, PFARM), corres beside off (SHREC16, FAUST, SCAPE), or numbered folders (BeCoS)."
    )


def find_truth(a_path: str | Path, b_path: str | Path, read: Callable[[Path], Shape] = load_shape) -> Truth | None:
    """The truth that a benchmark has for two of its mesh files, in either order; None if it has none.

    A truth that is there but damaged is an `InputError`. `read` gives the two meshes, which a caller may have kept.
    """
    for locate in (absolute, Path.resolve):  # a link may lie in a benchmark, or point into one
        a, b = locate(Path(a_path)), locate(Path(b_path))
        for layout in _LAYOUTS:
            if sample := layout.between(a, b):
                return sample.load(read).truth
            if sample := layout.between(b, a):
                return sample.load(read).truth.swapped()
    return None


def _layout_of(folder: Path) -> Layout | None:
    try:
        return next((layout for layout in _LAYOUTS if layout.recognises(folder)), None)
    except OSError as error:
        raise InputError(f"{folder}: cannot be listed: {error.strerror}.") from error


def _splits_below(folder: Path, depth: int) -> Iterator[Path]:
    for child in entries(folder):
        with suppress(InputError, OSError):  # an unreadable folder is no split to suggest
            if not child.is_dir():
                continue
            if _layout_of(child) is not None:
                yield child
            elif depth > 1:
                yield from _splits_below(child, depth - 1)
