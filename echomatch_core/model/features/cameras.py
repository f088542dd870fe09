"""The two settings in which DINOv2 is shown a shape, and where their cameras stand. Needs no torch."""

from dataclasses import dataclass

import numpy as np

from echomatch_core.arrays import Floats


@dataclass(frozen=True)
class ViewSetting:
    network: str  # on the Hugging Face hub
    channels: int
    angles: tuple[tuple[float, float], ...]  # each camera's elevation and azimuth, in degrees
    distance: float  # from the centre of the bounding box, in its diagonals
    fitted: bool  # each picture is zoomed onto the shape; if not, the field of view is 90 degrees
    ambient: float  # the rest of the light comes from the camera
    pixels: int  # drawn, along each side
    shown: int  # what the pictures are resized to for the network
    reach: float  # a view sees a vertex if a pixel shows a point this near to it, in diameters of the shape
    gain: float  # on the mean of the views' unit features
    exact: bool  # never computed in half precision


SETTINGS = {
    # The authors' 100 views are these 50 cameras, each taken twice.
    "authors": ViewSetting(
        network="facebook/dinov2-base",
        channels=768,
        angles=tuple((elevation, 36 * step) for elevation in (0, 36, -36, 72, -72) for step in range(10)),
        distance=0.65,
        fitted=False,
        ambient=0.6,
        pixels=512,
        shown=518,
        reach=0.004,
        gain=0.5,
        exact=True,
    ),
    # Every second camera of these still sees the shape from all round.
    "quick": ViewSetting(
        network="facebook/dinov2-small",
        channels=384,
        angles=tuple(((20, 0, -25, 45)[step % 4], 30 * step) for step in range(12)),
        distance=1.5,
        fitted=True,
        ambient=0.25,
        pixels=224,
        shown=224,
        reach=0.008,
        gain=6.0,
        exact=False,
    ),
}


def camera_axes(angles: tuple[tuple[float, float], ...]) -> Floats:
    """(v, 3, 3) each camera's right, up and backward directions, as rows, with +y up."""
    elevation, azimuth = np.radians(angles).T
    backward = np.stack(
        [np.cos(elevation) * np.sin(azimuth), np.sin(elevation), np.cos(elevation) * np.cos(azimuth)], 1
    )
    right = np.cross((0, 1, 0), backward)
    right /= np.linalg.norm(right, axis=1, keepdims=True)
    return np.stack([right, np.cross(backward, right), backward], axis=1)
