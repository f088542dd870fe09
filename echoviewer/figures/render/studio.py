"""The lamps and the floor around a shape. All is in the camera's frame: x right, y up and z toward the viewer."""

from dataclasses import dataclass

import numpy as np

from echomatch_core.arrays import Floats
from echomatch_core.geometry.mesh import lengths, unit
from echomatch_core.shapes.floor import find_floor
from echomatch_core.shapes.shape import Shape
from echoviewer.views.poses import TILT

_LEVEL = 0.025  # the most that a floor may slope across the page
_ELEVATIONS = np.sin(np.radians((7, 62)))  # of a camera above a floor
_SLOPES = np.linspace(-0.15, 0.15, 31), np.linspace(-0.05, 0.05, 11)  # across and away, that a floor may take


@dataclass(frozen=True)
class Look:
    """Strengths are of linear light, of which 1 shows a colour as it is."""

    description: str
    key: float  # the main lamp
    spread: float  # its angular radius, in degrees
    sky: float
    fill: float  # from beside the camera
    gloss: float
    sharpness: float  # of a highlight
    shadow: float  # how much of the floor's light the main lamp gives
    contact: float  # and how much the sky


@dataclass(frozen=True, eq=False)
class Studio:
    look: Look | None  # None: each colour is shown as it is
    up: Floats  # (3,) the floor's normal
    bearing: tuple[float, float]  # of the main lamp, in degrees: from the camera to the right, and above the floor
    shadow: float  # its strength; 0 for none

    @property
    def axes(self) -> Floats:
        return floor_axes(self.up)

    @property
    def key(self) -> Floats:
        return toward(*self.bearing) @ self.axes

    @property
    def fill(self) -> Floats:
        return toward(*fill_bearing(self.bearing)) @ self.axes

    def shadow_bounds(self, turned: Floats, floor: float, height: float, margin: float) -> Floats:
        """(2, 2) the lowest and the highest x and y of the shadow of (p, 3) points, as if none were over `height`."""
        heights = (turned @ self.up - floor)[:, None]
        under = turned - heights * self.up
        rise = float(self.key @ self.up)
        slant = (self.key - rise * self.up) / max(rise, 0.5)
        cast = np.concatenate([under, under - heights.clip(max=height) * slant])[:, :2]
        around = margin * np.array([0.7, 0.12 + self.up[2]])
        return np.stack([cast.min(axis=0) - around, cast.max(axis=0) + around])


def floor_axes(up: Floats) -> Floats:
    """(3, 3) the floor's right, up and near."""
    right = unit(np.cross(up, (0, 0, 1)))
    return np.stack([right, up, np.cross(right, up)])


def toward(azimuth: float, elevation: float) -> Floats:
    """(3,) along the floor's right, up and near."""
    across, above = np.radians((azimuth, elevation))
    return np.array([np.sin(across) * np.cos(above), np.sin(above), np.cos(across) * np.cos(above)])


def fill_bearing(key: tuple[float, float]) -> tuple[float, float]:
    """Low, and across the camera from the main lamp."""
    return -20 * float(np.sin(np.radians(key[0]))), 22


def floor_normal(shape: Shape, pose: Floats) -> Floats:
    """Its own floor's, or an axis of its file that stands upright in this pose; or else that of the usual camera."""
    usual, floor = np.array([0, np.cos(TILT), np.sin(TILT)]), find_floor(shape)
    for x, y, z in (*([pose @ floor.up] if floor else []), *pose.T, *-pose.T):
        if abs(x) < _LEVEL and y > 0 and _ELEVATIONS[0] < z < _ELEVATIONS[1]:
            return unit(np.array([x, y, z]))
    return usual


def resting_normal(turned: Floats, up: Floats) -> Floats:
    """Of the floor on which (p, 3) points would come to rest, if that is near level: then several feet touch."""
    right, _, near = floor_axes(up)
    normals = unit(up + _SLOPES[0][:, None, None] * right + _SLOPES[1][:, None] * near)
    points = turned[:: len(turned) // 8000 + 1]
    heights = -((points - points.mean(axis=0)) @ normals.reshape(-1, 3).T).min(axis=0).reshape(normals.shape[:2])
    across, away = np.unravel_index((heights + 0.03 * lengths(normals - up)).argmin(), heights.shape)
    return normals[across, away] if 0 < across < len(normals) - 1 else up
