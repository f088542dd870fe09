"""The user's own per-vertex features, as the extractor's input."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from echomatch_core.arrays import Floats
from echomatch_core.errors import InputError
from echomatch_core.shapes.shape import Shape


def with_features(shape: Shape, features: str | Path | Floats) -> Shape:
    """The shape with an (m, c) array, or an .npy file of one, that has a row for each of its file's vertices."""
    source = f"The features of {shape.name}" if isinstance(features, np.ndarray) else str(features)
    try:
        array = features if isinstance(features, np.ndarray) else np.load(features, allow_pickle=False)
        array = np.array(array, dtype=np.float32)
    except OSError as error:
        raise InputError(f"{source}: cannot be read: {error.strerror}.") from error
    except Exception as error:  # a damaged header fails in tokenize, ast or NumPy itself
        raise InputError(f"{source}: is not a whole .npy array of numbers. Write it with numpy.save.") from error
    array = array[:, None] if array.ndim == 1 else array
    if array.ndim != 2 or len(array) != len(shape):
        hint = " Is it transposed?" if array.ndim == 2 and array.shape[1] == len(shape) else ""
        raise InputError(
            f"{source}: has the wrong length: its shape is {array.shape}, but {shape.name} needs a row for "
            f"each of its {len(shape):,} vertices.{hint}"
        )
    if (bad := np.flatnonzero(~np.isfinite(array).all(axis=1))).size:
        raise InputError(f"{source}: row {bad[0]} has a value that is NaN or infinite.")
    return replace(shape, features=array)


def supplied_features(shape: Shape) -> Path | Floats | None:
    """The shape's features; failing those, `<stem>.npy` beside its file or in `../features/`."""
    if shape.features is not None:
        return shape.features
    return next((place for place in _places(shape) if place.is_file()), None)


def own_features(shape: Shape, wanted: str = "") -> Floats:
    """(m, c) the `supplied_features`, which must be there. `wanted` says how many, for the error."""
    if (found := supplied_features(shape)) is None:
        raise InputError(
            f"{shape.name}: this method takes {wanted}features for each vertex, and none were given. "
            f"Save them as {' or '.join(map(str, _places(shape)))}."
        )
    return np.asarray(with_features(shape, found).features)


def own_inputs(shape: Shape, width: int) -> Floats:
    """(m, width)."""
    if (features := own_features(shape, f"{width} ")).shape[1] != width:
        source = found if isinstance(found := supplied_features(shape), Path) else f"The features of {shape.name}"
        raise InputError(f"{source}: has the wrong width: {features.shape[1]} channels, where the model takes {width}.")
    return features


def _places(shape: Shape) -> list[Path]:
    file = Path(shape.name)
    return [file.with_name(f"{file.stem}.npy"), file.absolute().parent.parent / "features" / f"{file.stem}.npy"]
