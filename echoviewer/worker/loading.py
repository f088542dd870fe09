"""From a session's inputs to shapes and their truth."""

from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

import numpy as np

from echomatch_core.datasets.annotations import read_labels, read_landmarks
from echomatch_core.datasets.clicks import check_clicks, clicked_truth
from echomatch_core.datasets.layouts import find_truth
from echomatch_core.datasets.maps import read_truth
from echomatch_core.datasets.truth import Pair, Truth
from echomatch_core.errors import InputError
from echomatch_core.features.own import with_features
from echomatch_core.matching.saved import saved_shape
from echomatch_core.shapes.crop import crop
from echomatch_core.shapes.files import load_paint, load_shape
from echomatch_core.shapes.records import Paint
from echomatch_core.shapes.shape import Shape
from echoviewer.session.document import DEMO, CargoKind, Inputs, unpack_mask
from echoviewer.session.solved import Cargo

Stamp = tuple[tuple[int, int] | None, ...]


@dataclass(frozen=True, eq=False)
class Loaded:
    """In the order in which the shapes were opened."""

    shapes: tuple[Shape, Shape]  # cropped
    files: tuple[Shape, Shape]
    truth: Truth | None


def stamp(*paths: str | Path | None) -> Stamp:
    """Changes when any of the files does, so that nothing stale is taken from memory."""
    found = [Path(path).stat() if path and Path(path).exists() else None for path in paths]
    return tuple(status and (status.st_mtime_ns, status.st_size) for status in found)


@lru_cache(maxsize=1)
def _demo() -> Pair:
    from echomatch_core.datasets.demo import demo_pair  # slow to import, and the window's process has no use for it

    return demo_pair()


def load_inputs(inputs: Inputs) -> Loaded:
    paths = (inputs.a, inputs.b, inputs.truth, inputs.truth_back, inputs.features_a, inputs.features_b)
    return _load(inputs.files_only, stamp(*paths))


@lru_cache(maxsize=4)
def _load(inputs: Inputs, _: Stamp) -> Loaded:
    a, b = _shape(inputs.a, "a", inputs.features_a), _shape(inputs.b, "b", inputs.features_b)
    cropped_a, cropped_b = (
        crop(shape, unpack_mask(packed, len(shape), shape.name))
        for shape, packed in ((a, inputs.crop_a), (b, inputs.crop_b))
    )
    truth = _truth(inputs, a, b)
    return Loaded((cropped_a, cropped_b), (a, b), truth and truth.cropped(cropped_a, cropped_b))


def load_cargo(inputs: Inputs, loaded: Loaded) -> Cargo | None:
    if inputs.cargo is None:
        return None
    side = "ab".index(inputs.cargo_from)
    source = inputs.cargo_file if inputs.cargo in ("labels", "landmarks") else loaded.files[side].name
    if source is None:
        raise InputError(f"There is no file of {inputs.cargo} to carry.")
    return _cargo(inputs.cargo, side, Path(source), inputs.cargo_base, loaded, stamp(source))


@lru_cache(maxsize=2)
def _cargo(kind: CargoKind, side: int, source: Path, base: int | None, loaded: Loaded, _: Stamp) -> Cargo:
    shape = loaded.files[side]
    if kind == "labels":
        return Cargo(kind, side, read_labels(source, shape))
    if kind == "landmarks":
        marks = read_landmarks(source, shape, base)
        return Cargo(kind, side, marks.vertices, marks.names, marks.base)
    whole = load_shape(source) if source.is_file() else shape  # that of a saved match may be cropped, or elsewhere
    paint = load_paint(source) if source.is_file() and np.array_equal(whole.vertices, shape.vertices) else Paint()
    if (values := paint.colours if kind == "colours" else paint.texture) is None:
        what = "vertex colours" if kind == "colours" else "texture coordinates"
        raise InputError(f"{source}: has no {what} to carry.")
    return Cargo(kind, side, values if kind == "colours" else values[loaded.shapes[side].used[whole.faces].all(axis=1)])


def _shape(name: str, side: str, features: str | None) -> Shape:
    shape = _read(name, side, stamp(name))
    return with_features(shape, features) if features else shape


@lru_cache(maxsize=4)
def _read(name: str, side: str, _: Stamp) -> Shape:
    if name in DEMO:
        return _demo().a if name == DEMO[0] else _demo().b
    return saved_shape(Path(name), side) if Path(name).suffix.lower() == ".npz" else load_shape(name)


def _truth(inputs: Inputs, a: Shape, b: Shape) -> Truth | None:
    forward, back = (Path(path) if path else None for path in (inputs.truth, inputs.truth_back))
    loose = (
        read_truth(a, b, forward, back, inputs.scale, inputs.truth_base) if forward or back or inputs.clicks else None
    )
    truth = _demo().truth if (inputs.a, inputs.b) == DEMO else find_truth(a.name, b.name)
    if truth and inputs.scale:
        scaled = read_truth(a, b, None, None, inputs.scale, None)
        truth = Truth(replace(truth.a, scale=inputs.scale), replace(truth.b, scale=inputs.scale), scaled.normalisation)
    if loose and (forward or back or not truth):
        truth = loose
    if truth and inputs.clicks:
        check_clicks(inputs.clicks, a, b, "The session's clicked pairs")
        return clicked_truth(inputs.clicks, truth)
    return truth
