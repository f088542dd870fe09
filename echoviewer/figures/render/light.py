"""How much light reaches a shape and its floor.

Light changes slowly, so it is found on a lattice that is coarser than the pixels. Each point of a 3 x 3 block sends a
ninth of one fixed set of rays, and a blur over the block adds them up: there is no noise, and a video does not flicker.
"""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from echomatch_core.arrays import Floats
from echomatch_core.geometry.mesh import unit
from echomatch_core.geometry.raster import directions
from echomatch_core.geometry.rays import tilted
from echoviewer.figures.render.kernels import blurred
from echoviewer.figures.render.model import Solid, seen_faces, turned_away
from echoviewer.figures.render.studio import Studio

_BLOCK = 3
_CLEARANCE = 0.003  # in radii, between a surface and the start of its rays
_FLOOR_LIGHT = 0.62  # of the sky's
_FAR_WALL = 0.5  # of the light that a wall far away still gives, so that an inside can be read
_FADE = 0.3  # in radii, at the edge of a shadow's picture
_DARKEST = 0.8
_GOLDEN = np.pi * (3 - np.sqrt(5))


@dataclass(frozen=True, eq=False)
class Stand:
    """A solid, turned, on its floor."""

    solid: Solid
    rotation: Floats
    floor: float  # its height
    studio: Studio


@dataclass(frozen=True, eq=False)
class Lattice:
    values: Floats  # (rows, columns, ...)
    corner: Floats  # the x and y of its first point, at the top left
    step: float


def _shared_out(rays: Floats, rows: np.ndarray, columns: np.ndarray) -> Floats:
    """(p, k, 3) of the (9k, 3) rays, for those points of the lattice."""
    sets = rays.astype(np.float32).reshape(-1, _BLOCK**2, 3).swapaxes(0, 1)
    return sets[rows % _BLOCK * _BLOCK + columns % _BLOCK]


def _cone(axis: Floats, sine: float, count: int) -> Floats:
    """(9 count, 3) spread evenly over a disc, as it is seen along the axis."""
    numbers = np.arange(_BLOCK**2 * count)
    return tilted(axis[None], sine * np.sqrt((numbers + 0.5) / len(numbers)), _GOLDEN * numbers)[0]


def _lamp(studio: Studio, count: int) -> Floats:
    assert studio.look is not None
    return _cone(studio.key, np.sin(np.radians(studio.look.spread)), count)


def _distances(stand: Stand, origins: Floats, rays: Floats) -> Floats:
    """(p, k) to the solid, from (p, 3) origins along (p, k, 3) rays."""
    back = stand.rotation.astype(np.float32)
    own = (rays.reshape(-1, 3) @ back).reshape(rays.shape)
    return stand.solid.rays.first_hits((origins.astype(np.float32) @ back)[:, None], own)[1]


def surface_light(stand: Stand, window: Floats, step: float, rays: int) -> Lattice:
    """Its values are a normal, a nearness in steps, the sky's light, the share that is hidden, and the lamp's share."""
    solid, up, turned = stand.solid, stand.studio.up, stand.solid.points @ stand.rotation.T
    low, high = np.maximum(window[0], turned[:, :2].min(axis=0)), np.minimum(window[1], turned[:, :2].max(axis=0))
    corner, size = np.array([low[0] - step, high[1] + step]), ((high - low).clip(min=0) / step).astype(int)[::-1] + 4
    seen, weights, nearness = seen_faces(turned, solid.faces, corner, step, tuple(size))
    values, (rows, columns) = np.zeros((*size, 7), dtype=np.float32), np.nonzero(seen >= 0)
    if not len(rows):
        return Lattice(values, corner, step)

    faces, blend = solid.faces[seen[rows, columns]], weights[rows, columns, :, None]
    corners = turned[faces]
    at_corners = solid.normals[faces] @ stand.rotation.T * np.where(turned_away(turned, faces), -1, 1)[:, None, None]
    points, normals = (blend * corners).sum(axis=1), unit((blend * at_corners).sum(axis=1))
    # Hanika's step out to the smooth surface, without which a coarse mesh shades itself in facets.
    sunk = np.einsum("pki,pki->pk", corners - points[:, None], at_corners).clip(0, 0.02)[..., None]
    origins = points + (blend * sunk * at_corners).sum(axis=1) + _CLEARANCE * normals
    normals = normals.astype(np.float32)

    lamp = _shared_out(_lamp(stand.studio, rays), rows, columns)
    slant = np.einsum("pki,pi->pk", lamp, normals).clip(min=0)
    lit = (slant * np.isinf(_distances(stand, origins, lamp))).mean(axis=1)

    sky = unit(_shared_out(directions(_BLOCK**2 * rays), rows, columns) + 1.001 * normals[:, None])
    rise, walls = sky @ up.astype(np.float32), _distances(stand, origins, sky)
    to_floor = (origins @ up - stand.floor).clip(min=0)[:, None].astype(np.float32) / (-rise).clip(min=1e-3)
    bright = np.where(rise > 0, 0.8 + 0.3 * rise, _FLOOR_LIGHT * (1 - 0.75 / (1 + (to_floor / 0.2) ** 2)))
    passed = np.where(np.isinf(walls), 1, _FAR_WALL * (1 - np.exp(-((walls / 0.45) ** 2))))

    found = (bright * passed).mean(axis=1), 1 - passed.mean(axis=1), lit, slant.mean(axis=1)
    values = np.zeros((*size, 8), dtype=np.float32)
    values[rows, columns] = np.column_stack([normals, nearness[rows, columns], *found])
    values = blurred(blurred(values))
    values[..., 6] /= values[..., 7] + 1e-3
    nearest = ndimage.distance_transform_edt(seen < 0, return_distances=False, return_indices=True)
    return Lattice(values[nearest[0], nearest[1], :7], corner, step)


def floor_shadow(stand: Stand, bounds: Floats, step: float, rays: int) -> Floats:
    """(rows, columns) from 0 to 1, over the (2, 2) lowest and highest x and y, at whose edges it has faded out."""
    studio, up, look = stand.studio, stand.studio.up, stand.studio.look
    assert look is not None
    slope = min(1.0, 0.25 + up[2])  # the floor is foreshortened, so its rows are closer
    size = np.ceil(np.ptp(bounds, axis=0) / (1.4 * step, 1.4 * step * slope)).astype(int)[::-1].clip(min=1)
    rows, columns = np.indices(size).reshape(2, -1)
    x = bounds[0, 0] + (columns + 0.5) / size[1] * np.ptp(bounds[:, 0])
    y = bounds[1, 1] - (rows + 0.5) / size[0] * np.ptp(bounds[:, 1])
    origins = np.column_stack([x, y, (stand.floor - 1e-4 - up[0] * x - up[1] * y) / up[2]])

    from_lamp = _distances(stand, origins, _shared_out(_lamp(studio, rays), rows, columns))
    from_sky = _distances(stand, origins, _shared_out(_cone(up, 1, rays), rows, columns))
    dark = look.shadow * np.exp(-from_lamp / 1.1).mean(axis=1) + look.contact * np.exp(-from_sky / 0.3).mean(axis=1)
    dark = ndimage.gaussian_filter(ndimage.uniform_filter(dark.reshape(size), _BLOCK), 0.7)
    # What is faint fades early toward an edge, and what is dark, as under a foot, only late.
    reach = _FADE * (1 - 2.2 * dark).clip(min=0.25)
    for gaps in ((x - bounds[0, 0], bounds[1, 0] - x), ((y - bounds[0, 1]) / slope, (bounds[1, 1] - y) / slope)):
        share = (np.minimum(*gaps).reshape(size) / reach).clip(0, 1)
        dark *= share * share * (3 - 2 * share)
    return _DARKEST * np.tanh(dark * studio.shadow / _DARKEST)
