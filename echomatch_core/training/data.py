"""Which samples train, and which validate."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from echomatch_core.datasets.layouts import Sample, open_dataset
from echomatch_core.errors import InputError
from echomatch_core.training.preset import Preset

_TEST_FOLDER = re.compile(r"(.*[_ -])?test(ing|[_ -]?set)?", re.IGNORECASE)
_TEST_ONLY_LAYOUTS = ("PFARM", "FAUST")  # these folders open as their test pairs


@dataclass(frozen=True)
class TrainingData:
    folder: Path
    layout: str
    training: tuple[Sample, ...]
    validation: tuple[Sample, ...]


def training_data(folder: Path, preset: Preset) -> TrainingData:
    """From a benchmark's folder or its train split. Held-out species validate; failing that, a `val` split."""
    folder = (folder / "train" if (folder / "train").is_dir() else folder).resolve()
    dataset = open_dataset(folder)
    split = folder.parent if dataset.layout == "SHREC16" else folder
    if any(_TEST_FOLDER.fullmatch(f.name) for f in (folder, split)) or dataset.layout.startswith(_TEST_ONLY_LAYOUTS):
        raise InputError(f"{folder}: is a test split, which is never trained on. Give the train split.")

    known = set().union(*map(_words, dataset.samples))
    held = {species.lower() for species in preset.holdout}
    if unknown := sorted(held - known):
        choices = ", ".join(sorted(known - {"cuts"})[:12])
        raise InputError(f"holdout: no shape in {folder} is named after '{unknown[0]}'. Its names hold {choices}.")
    training = tuple(sample for sample in dataset.samples if not _words(sample) & held)
    validation = tuple(sample for sample in dataset.samples if _words(sample) & held)
    if not training:
        raise InputError(f"holdout: every pair of {folder} has a held-out shape, so none is left to train on.")
    if not held and folder.name == "train" and (folder.parent / "val").is_dir():
        validation = open_dataset(folder.parent / "val").samples
    return TrainingData(folder, dataset.layout, training, _some_pairs(validation, preset.validation_pairs))


def _words(sample: Sample) -> set[str]:
    return set(re.findall(r"[^\W\d_]+", f"{sample.a.stem} {sample.b.stem}".lower()))


def _some_pairs(samples: tuple[Sample, ...], count: int) -> tuple[Sample, ...]:
    """Both directions of at most `count` pairs, the same on every call."""
    pairs = list(dict.fromkeys(frozenset((sample.a, sample.b)) for sample in samples))
    chosen = {pairs[i] for i in np.random.default_rng(0).permutation(len(pairs))[:count]}
    return tuple(sample for sample in samples if frozenset((sample.a, sample.b)) in chosen)
