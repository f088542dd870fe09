"""From a session's inputs to shapes and their truth."""

from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

from echomatch_core.datasets.clicks import check_clicks, clicked_truth
from echomatch_core.datasets.demo import demo_pair
from echomatch_core.datasets.layouts import find_truth
from echomatch_core.datasets.maps import read_truth
from echomatch_core.datasets.truth import Truth
from echomatch_core.features.own import with_features
from echomatch_core.matching.saved import saved_shape
from echomatch_core.shapes.crop import crop
from echomatch_core.shapes.files import load_shape
from echomatch_core.shapes.shape import Shape
from echoviewer.session.document import DEMO, Inputs, unpack_mask

Stamp = tuple[tuple[int, int] | None, ...]
_demo = lru_cache(maxsize=1)(demo_pair)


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


def load_inputs(inputs: Inputs) -> Loaded:
    paths = (inputs.a, inputs.b, inputs.truth, inputs.truth_back, inputs.features_a, inputs.features_b)
    return _load(inputs.changed(swapped=False), stamp(*paths))


@lru_cache(maxsize=4)
def _load(inputs: Inputs, _: Stamp) -> Loaded:
    a, b = _shape(inputs.a, "a", inputs.features_a), _shape(inputs.b, "b", inputs.features_b)
    cropped_a, cropped_b = (
        crop(shape, unpack_mask(packed, len(shape), shape.name))
        for shape, packed in ((a, inputs.crop_a), (b, inputs.crop_b))
    )
    truth = _truth(inputs, a, b)
    return Loaded((cropped_a, cropped_b), (a, b), truth and truth.cropped(cropped_a, cropped_b))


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
