"""Recognising benchmark folders, and finding the truth for two files that lie in one."""

from pathlib import Path

from echomatch_core.datasets.pair_maps import PairMaps
from echomatch_core.datasets.samples import Dataset, Layout, Sample
from echomatch_core.errors import InputError

__all__ = ["Dataset", "Sample", "open_dataset"]

_LAYOUTS: tuple[Layout, ...] = (PairMaps(),)


def open_dataset(folder: str | Path) -> Dataset:
    folder = Path(folder)
    for layout in _LAYOUTS:
        if layout.recognises(folder):
            return layout.open(folder)
    raise InputError(f"{folder}: is not one split of a benchmark.")
