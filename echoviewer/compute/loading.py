"""From a session's inputs to shapes and their truth."""

import hashlib
from collections.abc import Hashable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from echomatch_core.datasets.clicks import check_clicks, clicked_truth
from echomatch_core.datasets.layouts import find_truth
from echomatch_core.datasets.maps import read_truth
from echomatch_core.datasets.truth import Pair, Truth
from echomatch_core.errors import InputError
from echomatch_core.io.folders import absolute, stamp
from echomatch_core.io.labels import read_labels
from echomatch_core.io.records import Paint
from echomatch_core.matching.saved import saved_shape
from echomatch_core.model.features.own import with_features
from echomatch_core.shapes.cache import Cache
from echomatch_core.shapes.crop import crop
from echomatch_core.shapes.files import load_paint, load_shape, shape_files
from echomatch_core.shapes.landmarks import read_landmarks
from echomatch_core.shapes.shape import Shape
from echoviewer.compute.kept import kept, kept_shape
from echoviewer.compute.solved import Attribute
from echoviewer.document.inputs import AttributeKind, Inputs, unpack_mask
from echoviewer.document.session import DEMO, DEMO_SPECIMENS, DEMO_VIEWS


@dataclass(frozen=True, eq=False)
class Loaded:
    """In the order in which the shapes were opened."""

    shapes: tuple[Shape, Shape]  # cropped
    files: tuple[Shape, Shape]
    truth: Truth | None
    key: Hashable = None  # equal for two that were read from the same files, in the same state


def _demo(cache: Cache) -> Pair:
    def generated() -> Pair:
        from echomatch_core.datasets.demo import demo_pair  # slow to import, and the window's process has no use for it

        return demo_pair()

    return cache.get("demo", lambda: kept(lambda: "demo", generated))


def load_inputs(inputs: Inputs, cache: Cache) -> Loaded:
    """A benchmark's truth is read each time, since only its layout knows which files that lies in."""
    found = _found_truth(inputs, cache)
    paths = (inputs.a, inputs.b, inputs.truth, inputs.truth_back, inputs.features_a, inputs.features_b)
    key = ("inputs", inputs.files_only, stamp(*paths), found and truth_digest(found))
    return cache.get(key, lambda: _load(inputs, found, key, cache))


def truth_digest(truth: Truth) -> str:
    digest = hashlib.sha256()
    for side in (truth.a, truth.b):
        for part in (side.sources, side.targets, side.overlap, side.scale):
            digest.update(b"unknown" if part is None else np.asarray(part).tobytes() + b"end")
    return digest.hexdigest()


def _found_truth(inputs: Inputs, cache: Cache) -> Truth | None:
    if (inputs.a, inputs.b) == DEMO:
        return _demo(cache).truth
    a, b = _shape(inputs.a, "a", None, cache), _shape(inputs.b, "b", None, cache)
    at_hand = {absolute(Path(name)): shape for name, shape in ((inputs.a, a), (inputs.b, b))}
    return find_truth(a.name, b.name, lambda path: at_hand.get(path) or _shape(str(path), "", None, cache))


def _load(inputs: Inputs, found: Truth | None, key: Hashable, cache: Cache) -> Loaded:
    a, b = _shape(inputs.a, "a", inputs.features_a, cache), _shape(inputs.b, "b", inputs.features_b, cache)
    cropped_a, cropped_b = (
        cache.known(crop(shape, unpack_mask(packed, len(shape), shape.name)))
        for shape, packed in ((a, inputs.crop_a), (b, inputs.crop_b))
    )
    truth = _truth(inputs, a, b, found)
    return Loaded((cropped_a, cropped_b), (a, b), truth and truth.cropped(cropped_a, cropped_b), key)


def load_attribute(inputs: Inputs, loaded: Loaded, cache: Cache) -> Attribute | None:
    if inputs.attribute is None:
        return None
    side = "ab".index(inputs.attribute_from)
    source = inputs.attribute_file if inputs.attribute in ("labels", "landmarks") else loaded.files[side].name
    if source is None:
        raise InputError(f"There is no file of {inputs.attribute} to carry.")
    asked = (inputs.attribute, side, Path(source), inputs.attribute_base)
    return cache.get((asked, loaded.key, stamp(source)), lambda: _attribute(*asked, loaded))


def _attribute(kind: AttributeKind, side: int, source: Path, base: int | None, loaded: Loaded) -> Attribute:
    shape = loaded.files[side]
    if kind == "labels":
        return Attribute(kind, side, read_labels(source, shape))
    if kind == "landmarks":
        marks = read_landmarks(source, shape, base)
        return Attribute(kind, side, marks.vertices, marks.names, marks)
    whole = load_shape(source) if source.is_file() else shape  # that of a saved match may be cropped, or elsewhere
    paint = load_paint(source) if source.is_file() and np.array_equal(whole.vertices, shape.vertices) else Paint()
    if (values := paint.colours if kind == "colours" else paint.texture) is None:
        what = "vertex colours" if kind == "colours" else "texture coordinates"
        raise InputError(f"{source}: has no {what} to carry.")
    return Attribute(
        kind, side, values if kind == "colours" else values[loaded.shapes[side].used[whole.faces].all(axis=1)]
    )


def load_file(name: str, cache: Cache) -> Shape:
    """A mesh, or one of the demos'."""
    return _shape(name, "a", None, cache)


def _shape(name: str, side: str, features: str | None, cache: Cache) -> Shape:
    shape = cache.get(("file", name, side, stamp(*shape_files(Path(name)))), lambda: _read(name, side, cache))
    return with_features(shape, features) if features else shape


def _read(name: str, side: str, cache: Cache) -> Shape:
    if name in DEMO:
        return _demo(cache).a if name == DEMO[0] else _demo(cache).b
    if name in (*DEMO_VIEWS, *DEMO_SPECIMENS):
        from echomatch_core.datasets.demo_sets import demo_specimens, demo_views

        names, make = (DEMO_VIEWS, demo_views) if name in DEMO_VIEWS else (DEMO_SPECIMENS, demo_specimens)
        return cache.get(names, lambda: make(len(names)))[names.index(name)]
    return saved_shape(Path(name), side) if Path(name).suffix.lower() == ".npz" else kept_shape(name)


def _truth(inputs: Inputs, a: Shape, b: Shape, truth: Truth | None) -> Truth | None:
    """What the inputs give takes the place of the `truth` that was found."""
    forward, back = (Path(path) if path else None for path in (inputs.truth, inputs.truth_back))
    loose = (
        read_truth(a, b, forward, back, inputs.scale, inputs.truth_base) if forward or back or inputs.clicks else None
    )
    if truth and inputs.scale:
        scaled = read_truth(a, b, None, None, inputs.scale, None)
        truth = Truth(replace(truth.a, scale=inputs.scale), replace(truth.b, scale=inputs.scale), scaled.normalisation)
    if loose and (forward or back or not truth):
        truth = loose
    if truth and inputs.clicks:
        check_clicks(inputs.clicks, a, b, "The session's clicked pairs")
        return clicked_truth(inputs.clicks, truth)
    return truth
