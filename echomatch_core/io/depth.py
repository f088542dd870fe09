"""A depth camera's 16-bit picture and its intrinsics, as a point for each pixel, row by row."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from echomatch_core.errors import InputError
from echomatch_core.io.limits import check_counts
from echomatch_core.io.records import Geometry, cloud, decoding
from echomatch_core.nesting import parse_json
from echomatch_core.storage import read_text

_SHARED_NAMES = (
    "intrinsics.json",
    "intrinsic.json",
    "camera_intrinsic.json",
    "intrinsics.txt",
    "camera-intrinsics.txt",
)
_MATRICES = ("intrinsic_matrix", "K", "cam_K", "camera_matrix")
_NO_DEPTH = (0, 65535)


@dataclass(frozen=True)
class _Intrinsics:
    fx: float
    fy: float
    cx: float
    cy: float
    step: float = 0.001  # the depth that a pixel's 1 stands for
    size: tuple[int, int] | None = None  # of the pictures that they are for


def read_depth(path: Path) -> Geometry:
    """x runs right, y down and z away from the camera. A pixel with no depth is NaN."""
    from PIL import Image

    with decoding(path, "PNG"), Image.open(path) as picture:
        if not picture.mode.startswith("I"):
            raise InputError(
                f"{path}: is no depth image, which has one channel of 16 bits. Its mode is {picture.mode}."
            )
        check_counts(path, picture.width * picture.height, 0)
        size, stored = picture.size, np.asarray(picture)
    if (file := intrinsics_file(path)) is None:
        raise InputError(
            f"{path}: a depth image needs its camera's intrinsics. Save them beside it as {path.stem}.json or "
            'intrinsics.json, such as {"fx": 525, "fy": 525, "cx": 319.5, "cy": 239.5}.'
        )
    camera = _intrinsics(file)
    if camera.size not in (None, size) or not (0 <= camera.cx <= size[0] and 0 <= camera.cy <= size[1]):
        raise InputError(f"{path}: has {size[0]} x {size[1]} pixels, and {file.name} is for pictures of another size.")
    if (blank := np.isin(stored, _NO_DEPTH)).all():
        raise InputError(f"{path}: none of its pixels has a depth.")
    depths, (rows, columns) = np.where(blank, np.nan, stored * camera.step), np.indices(stored.shape)
    rays = np.stack([(columns - camera.cx) / camera.fx, (rows - camera.cy) / camera.fy, np.ones(stored.shape)], axis=2)
    return cloud((rays * depths[..., None]).reshape(-1, 3))


def is_depth_image(path: Path) -> bool:
    """As against a texture or a screenshot."""
    from PIL import Image

    try:
        with decoding(path, "PNG"), Image.open(path) as picture:
            return picture.mode.startswith("I") and intrinsics_file(path) is not None
    except InputError:
        return False


def intrinsics_file(path: Path) -> Path | None:
    """Its own, or else its folder's, or else those of the folder above."""
    folders = (path.parent, path.absolute().parent.parent)
    places = [path.with_suffix(".json"), *(folder / name for folder in folders for name in _SHARED_NAMES)]
    return next((place for place in places if place.is_file()), None)


def _intrinsics(path: Path) -> _Intrinsics:
    text = read_text(path)
    try:
        camera = _stated(parse_json(text, path) if path.suffix == ".json" else {"K": text.replace(",", " ").split()})
    except InputError:
        raise
    except (ValueError, TypeError, LookupError, AttributeError, ArithmeticError) as error:
        raise InputError(f"{path}: must give fx, fy, cx and cy, or a 3 x 3 intrinsic matrix ({error!r}).") from error
    if not all(0 < value < math.inf for value in (camera.fx, camera.fy, camera.step)):
        raise InputError(f"{path}: its focal lengths and its depth_scale must be positive.")
    return camera


def _stated(content: dict[str, Any]) -> _Intrinsics:
    if (name := next((name for name in _MATRICES if name in content), None)) is None:
        centre = (content[f"c{axis}" if f"c{axis}" in content else f"pp{axis}"] for axis in "xy")
        fx, fy, cx, cy = map(float, (content["fx"], content["fy"], *centre))
    else:
        entries = np.array(content[name], dtype=float)
        matrix = entries.reshape(math.isqrt(entries.size), -1)
        matrix = matrix.T if matrix[2, 0] else matrix  # Open3D lists it by columns
        fx, fy, cx, cy = matrix[[0, 1, 0, 1], [0, 1, 2, 2]]
    scale = float(content.get("depth_scale", 1000))  # Open3D divides by 1000 where RealSense multiplies by 0.001
    size = (int(content["width"]), int(content["height"])) if "width" in content else None
    return _Intrinsics(fx, fy, cx, cy, 1 / scale if scale > 10 else scale, size)
