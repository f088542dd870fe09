"""What trains, and what validates."""

import hashlib
import re
from dataclasses import dataclass
from pathlib import Path

from echomatch_core.datasets.bodies import Body
from echomatch_core.datasets.complete import complete_bodies, held_out
from echomatch_core.datasets.layouts import open_dataset
from echomatch_core.datasets.made_pairs import make_pairs
from echomatch_core.datasets.samples import Dataset, Sample
from echomatch_core.errors import InputError
from echomatch_core.evaluation.predictions import some_pairs
from echomatch_core.progress import Progress
from echomatch_core.shapes.files import mesh_files
from echomatch_core.training.preset import Preset, Source

_TEST_FOLDER = re.compile(r"(.*[_ -])?test(ing|[_ -]?set)?", re.IGNORECASE)
_TEST_ONLY_LAYOUTS = ("PFARM", "FAUST/SCAPE")  # these folders open as their test pairs
_MADE_PAIRS = 300  # for the 'pairs' stage, when it is given complete shapes


@dataclass(frozen=True)
class TrainingData:
    root: Path
    samples: dict[str, tuple[Sample, ...]]  # by source folder, of the sources that are benchmarks
    shapes: dict[str, tuple[Path, ...]]  # likewise, of those that are complete shapes; held-out ones included
    validation: tuple[Sample, ...]
    description: str

    @property
    def digest(self) -> str:
        names = [sample.name for samples in self.samples.values() for sample in samples]
        names += [path.name for paths in self.shapes.values() for path in paths]
        return hashlib.sha256("\n".join(names).encode()).hexdigest()


def training_data(root: Path, preset: Preset) -> TrainingData:
    """List the preset's sources. What is held out validates; failing that, `validate_on` or a `val` split."""
    root = root.resolve()
    samples, shapes, descriptions = {}, {}, []
    validation: list[Sample] = []
    every_file: list[Path] = []
    for source in preset.sources:
        if source.procedural or source.generated:
            descriptions.append("generated shapes" if source.generated else f"{source.procedural} procedural animals")
            continue
        folder = root / source.folder
        folder = (folder / "train" if (folder / "train").is_dir() else folder).resolve()
        if files := mesh_files(folder) or (sorted(folder.glob("*.npz")) if preset.model.scans else []):
            _refuse_test_split(folder.parent if folder.name in ("shapes", "off") else folder)
            shapes[source.folder] = tuple(files)
            descriptions.append(f"{folder.name}, {len(files) - len(held_out(files, preset.holdout))} complete shapes")
        else:
            dataset = _train_split(folder)
            files = [path for sample in dataset.samples for path in (sample.a, sample.b)]
            held = held_out(files, preset.holdout)
            samples[source.folder] = tuple(s for s in dataset.samples if not {s.a, s.b} & held)
            validation += [s for s in dataset.samples if {s.a, s.b} & held]
            if not samples[source.folder]:
                raise InputError(f"holdout: every pair of {folder} has a held-out shape, so none is left to train on.")
            if not preset.holdout and not preset.validate_on and (folder.parent / "val").is_dir():
                validation += open_dataset(folder.parent / "val").samples
            descriptions.append(f"{dataset.layout} layout, {folder.name}, {len(samples[source.folder])} samples")
        every_file += files

    for key, names in (
        ("holdout", preset.holdout),
        ("calibration.subjects", preset.calibration.subjects if preset.calibration else ()),
    ):
        for name in names:
            if not held_out(every_file, [name]):
                example = f" One is called {every_file[0].stem}." if every_file else ""
                raise InputError(f"{key}: no shape is named after '{name}'.{example}")
    if preset.validate_on:
        validation += _train_split(root / preset.validate_on).samples
    return TrainingData(root, samples, shapes, some_pairs(validation, preset.validation_pairs), "; ".join(descriptions))


def validation_samples(data: TrainingData, preset: Preset, scratch: Path, progress: Progress) -> tuple[Sample, ...]:
    """Held-out complete shapes are cut into pairs, each against any shape of its folder."""
    made = _cut_pairs(data, preset, scratch / "validation", preset.validation_pairs, True, progress)
    return data.validation + made


def pair_samples(data: TrainingData, preset: Preset, scratch: Path, progress: Progress) -> tuple[Sample, ...]:
    """The benchmarks' own samples, and pairs cut from the complete shapes."""
    given = tuple(sample for samples in data.samples.values() for sample in samples)
    count = min(_MADE_PAIRS, preset.pairs.steps if preset.pairs else _MADE_PAIRS)
    return given + _cut_pairs(data, preset, scratch / "pairs", count, False, progress)


def source_bodies(data: TrainingData, source: Source) -> dict[Path, Body]:
    """Of a source of complete shapes, the held-out ones included."""
    folder = data.shapes[source.folder][0].parent
    return complete_bodies(folder, source.map_base, "the source's map_base:", True, source.crop)


def _cut_pairs(
    data: TrainingData, preset: Preset, scratch: Path, count: int, of_held_out: bool, progress: Progress
) -> tuple[Sample, ...]:
    samples: tuple[Sample, ...] = ()
    for index, source in enumerate(preset.sources):
        files = () if source.procedural or source.generated else data.shapes.get(source.folder, ())
        held = held_out(files, preset.holdout)
        if chosen := [path for path in files if (path in held) == of_held_out]:
            out = scratch / str(index)
            if not out.exists():
                bodies = source_bodies(data, source)
                firsts = [bodies[path] for path in chosen]
                seconds = list(bodies.values()) if of_held_out else firsts
                make_pairs(firsts, seconds, out, count, source.cuts, seed=preset.seed, progress=progress)
            samples += open_dataset(out).samples
    return samples


def _train_split(folder: Path) -> Dataset:
    dataset = open_dataset(folder)
    _refuse_test_split(dataset.folder.parent if dataset.layout == "SHREC16" else dataset.folder)
    if dataset.folder != folder:  # the only split of a benchmark is seldom the one to train on
        raise InputError(f"{folder}: holds no train split. To use its only one, give that: {dataset.folder}")
    if dataset.layout in _TEST_ONLY_LAYOUTS:
        raise InputError(f"{folder}: opens as the test pairs of {dataset.layout}, which are never trained on.")
    return dataset


def _refuse_test_split(folder: Path) -> None:
    if _TEST_FOLDER.fullmatch(folder.name):
        raise InputError(f"{folder}: is a test split, which neither trains nor validates. Give the train split.")
