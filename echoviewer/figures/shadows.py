"""A soft shadow on an unseen floor."""

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

from echoviewer.views.placement import Placement
from echoviewer.views.surfaces import form

FLOOR_SLOPE = 0.2  # how far up the page the floor rises, for each unit away from the viewer
_SAMPLES = 320  # across the cell; a blur needs no more
_LAYERS = ((np.inf, 0.045, 0.15), (0.3, 0.025, 0.08), (0.07, 0.011, 0.16))  # height, blur (in radii), darkness


def on_floor(turned: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For (p, 3) points with y up and z near: the y of the floor below each, and its height above that."""
    heights = turned[:, 1] + FLOOR_SLOPE * turned[:, 2]
    heights = heights - heights.min()
    return turned[:, 1] - heights, heights


def shadow(placement: Placement, strength: float) -> Image.Image:
    """Black RGBA of the placement's rectangle, darkest where the shape nears the floor."""
    base, rect = form(placement.shape), placement.rect
    turned = base.points[base.used] @ placement.rotation.T
    floor, heights = on_floor(turned)
    shrink = min(1.0, _SAMPLES / rect.width)
    size = max(1, round(rect.width * shrink)), max(1, round(rect.height * shrink))
    origin = np.array(placement.origin) - (rect.x, rect.y)
    flat = (np.stack([turned[:, 0], -floor], axis=1) * placement.scale + origin) * shrink
    faces = np.searchsorted(base.used, base.faces[:: max(1, len(base.faces) // 20_000)])

    darkness = np.zeros(size[::-1])
    for reach, blur, weight in _LAYERS:
        layer = Image.new("L", size)
        pen = ImageDraw.Draw(layer)
        for corners in flat[faces[heights[faces].min(axis=1) < reach]].reshape(-1, 6).tolist():
            pen.polygon(corners, fill=255)
        darkness += weight * np.asarray(layer.filter(ImageFilter.GaussianBlur(float(blur * placement.scale * shrink))))
    full = round(rect.width), round(rect.height)
    picture = Image.new("RGBA", full)
    picture.putalpha(
        Image.fromarray((darkness * strength).astype(np.float32)).resize(full, Image.Resampling.BICUBIC).convert("L")
    )
    return picture
