"""The picture of one model, and of its shadow."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from PIL import Image

from echomatch_core.arrays import Floats
from echomatch_core.geometry.mesh import lengths, unit
from echoviewer.figures.render.kernels import shade
from echoviewer.figures.render.light import Lattice, Stand, floor_shadow, surface_light
from echoviewer.figures.render.model import GHOST, GHOST_OPACITY, Model, albedo, has_texture, seen_faces, turned_away
from echoviewer.figures.render.studio import Studio
from echoviewer.views.colours import GAMMA, MARK, Colour, rgb
from echoviewer.views.placement import Placement

BORDER = rgb("33302e")
_SAMPLES_AT_ONCE = 500_000
_REACH = 1.2, 0.55  # in radii: the height whose shadow has all but faded, and the margin of a shadow
_ENCODED = (255 * np.linspace(0, 1, 2048) ** (2 / GAMMA)).round().astype(np.uint8)
_UNLIT = Lattice(np.zeros((2, 2, 7), dtype=np.float32), np.zeros(2), 1)


@dataclass(frozen=True)
class Quality:
    samples: int  # along each side of a pixel
    lattice: int  # points at which the light is found, along a shape's radius
    rays: int  # from each of them, to the lamp and as many to the sky


FINE, FILM, DRAFT = Quality(3, 150, 24), Quality(2, 80, 8), Quality(2, 55, 5)


def window_of(placement: Placement) -> Floats:
    """(2, 2) the lowest and the highest x and y, in radii, that its rectangle shows."""
    rect = placement.rect
    return (np.array([(rect.x, rect.bottom), (rect.right, rect.y)]) - placement.origin) * (1, -1) / placement.scale


def _step(placement: Placement, quality: Quality) -> float:
    """In radii. A close-up gets as many points as a whole shape does."""
    radius = min(placement.scale, max(placement.rect.width, placement.rect.height))
    return max(radius / quality.lattice, 0.75) / placement.scale


def light_on(stand: Stand, placement: Placement, quality: Quality) -> Lattice:
    if stand.studio.look is None:
        return _UNLIT
    return surface_light(stand, window_of(placement), _step(placement, quality), quality.rays)


def shadow_picture(stand: Stand, placement: Placement, quality: Quality) -> np.ndarray:
    """(rows, columns) the opacity of black, from 0 to 255."""
    rect, window = placement.rect, window_of(placement)
    picture = np.zeros((round(rect.height), round(rect.width)), dtype=np.uint8)
    bounds = stand.studio.shadow_bounds(stand.solid.points @ stand.rotation.T, stand.floor, *_REACH).clip(*window)
    (left, bottom), (right, top) = ((bounds - window[[0, 1], [0, 1]]) * (1, -1) * placement.scale).round().astype(int)
    if (part := picture[top:bottom, left:right]).size:
        dark = floor_shadow(stand, bounds, _step(placement, quality), quality.rays).astype(np.float32)
        part[:] = np.asarray(Image.fromarray(255 * dark).resize(part.shape[::-1], Image.Resampling.BILINEAR)) + 0.5
    return picture


def model_picture(
    model: Model, placement: Placement, studio: Studio, light: Lattice, back: Colour, line: float, quality: Quality
) -> np.ndarray:
    """RGBA of the placement's rectangle, with no halo: a pixel's colour is that of its covered samples alone.

    Args:
        line: half the width of an outline, in pixels.
    """
    surface, rotation, scale = model.surface, placement.rotation, placement.scale
    picture = np.zeros((round(placement.rect.height), round(placement.rect.width), 4), dtype=np.uint8)
    own, faces = surface.points @ rotation.T, np.ascontiguousarray(surface.faces, dtype=np.int64)
    strokes = [
        _ribbons(ends @ rotation.T, weight * line / scale) for ends, weight in ((model.border, 1), (model.ring, 1.5))
    ]
    turned = np.concatenate([own, *strokes])
    every = np.concatenate([faces, np.arange(len(own), len(turned)).reshape(-1, 3)])
    inks = np.repeat([back, BORDER, MARK], [1, *(len(part) // 3 for part in strokes)], axis=0) ** GAMMA

    blank = np.zeros((1, 1, 3), dtype=np.float32)
    texture = blank if model.texture is None else _fitted_texture(model, scale * quality.samples)
    linear = albedo(surface.colours) if studio.look else surface.colours**GAMMA
    normals, colours = (np.ascontiguousarray(x, dtype=float) for x in (surface.normals @ rotation.T, linear))
    painted: tuple[Any, ...] = (
        faces,
        turned_away(own, faces),
        normals,
        colours,
        has_texture(model),
        np.array(model.places, dtype=float),
        texture,
        inks,
    )

    corner, step = window_of(placement)[[0, 1], [0, 1]], 1 / scale / quality.samples
    pixels = (turned[:, :2] - corner) * (scale, -scale)
    left, top = np.floor(pixels.min(axis=0)).clip(0, picture.shape[1::-1]).astype(int)
    right, bottom = np.ceil(pixels.max(axis=0)).clip(0, picture.shape[1::-1]).astype(int)
    band, lamps = _SAMPLES_AT_ONCE // (quality.samples**2 * (right - left + 1)) + 1, _lamps(studio)
    for start in range(top, bottom, band):
        part = np.zeros((min(band, bottom - start), right - left, 4), dtype=np.uint8)
        first = corner + (np.array([left, start]) * quality.samples + 0.5) * (step, -step)
        seen = seen_faces(turned, every, first, step, (len(part) * quality.samples, part.shape[1] * quality.samples))
        onto = np.array([light.corner[1] - first[1], first[0] - light.corner[0], step]) / light.step
        lit = np.ascontiguousarray(light.values), onto, lamps, _ENCODED
        shade(part, *seen, *painted + lit)
        picture[start : start + len(part), left:right] = part
    return picture


def ghostly(picture: np.ndarray) -> np.ndarray:
    """As tinted glass, from the picture of a white body: clear where that is bright, and denser in its shade."""
    opacity = (GHOST_OPACITY * (0.42 + 2.6 * (1 - picture[..., 1] / 255))).clip(max=0.75)
    glass = np.empty_like(picture)
    glass[..., :3], glass[..., 3] = np.round(255 * np.array(GHOST)), picture[..., 3] * opacity
    return glass


def _lamps(studio: Studio) -> Floats:
    if (look := studio.look) is None:
        return np.zeros((0, 3))
    finish = np.sin(np.radians(look.spread)), look.gloss, look.sharpness
    return np.array([studio.key, studio.fill, unit(studio.key + np.eye(3)[2]), (look.key, look.fill, look.sky), finish])


def _ribbons(ends: Floats, half: float) -> Floats:
    """(12k, 3) the corners of triangles along (k, 2, 3) segments, a little before the surface that they lie on."""
    along = unit((ends[:, 1] - ends[:, 0]) * (1, 1, 0)) * half
    across, (start, end) = along[:, [1, 0, 2]] * (-1, 1, 0), (ends + np.array([0, 0, 3 * half])).swapaxes(0, 1)
    rim = np.stack([start - along, start + across, end + across, end + along, end - across, start - across], axis=1)
    return rim[:, [0, 1, 5, 1, 2, 5, 2, 4, 5, 2, 3, 4]].reshape(-1, 3)


def _fitted_texture(model: Model, samples: float) -> Floats:
    """Linear, and no finer than so many samples to a radius can show."""
    assert model.texture is not None
    sides = (np.diff(own[:, :2], axis=1)[:, 0] for own in (model.places, model.surface.points[model.surface.faces]))
    stretch = lengths(next(sides) * model.texture.shape[1::-1]) / lengths(next(sides)).clip(min=1e-12)
    texels = float(np.median(stretch[stretch > 0])) / samples if (stretch > 0).any() else 1
    shrunk = Image.fromarray(model.texture).reduce(max(1, round(texels)))
    return (np.linspace(0, 1, 256, dtype=np.float32) ** GAMMA)[np.asarray(shrunk)]
