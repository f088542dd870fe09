"""The loops over a lattice of light, and over pixels."""

import numpy as np

from echomatch_core.arrays import Floats, Indices, Mask
from echomatch_core.geometry.compiled import compiled

_BOUNCE = 0.42  # of a surface's own colour: the light that it gets from what hides its sky
_KNEE = 0.85  # brighter light is rounded off toward white


@compiled
def _kinship(lattice: Floats, row: int, column: int, y: float, x: float, z: float, normal: tuple) -> float:
    """How far a point of the lattice is on the same surface as the point at (y, x, z), in steps, with that normal."""
    facing = 0.0
    for axis in range(3):
        facing += normal[axis] * lattice[row, column, axis]
    off = normal[0] * (column - x) - normal[1] * (row - y) + normal[2] * (lattice[row, column, 3] - z)
    return (max(facing, 0.0) / (1 + 0.4 * off * off)) ** 2


@compiled
def blurred(lattice: Floats) -> Floats:
    """Its values after the fourth, each over the 3 x 3 points around that lie on its own surface."""
    result = lattice.copy()
    for row in range(1, lattice.shape[0] - 1):
        for column in range(1, lattice.shape[1] - 1):
            normal = float(lattice[row, column, 0]), float(lattice[row, column, 1]), float(lattice[row, column, 2])
            if normal[0] == 0 and normal[1] == 0 and normal[2] == 0:
                continue
            total, z = 1e-6, float(lattice[row, column, 3])
            for channel in range(4, lattice.shape[2]):
                result[row, column, channel] = 0
            for i in range(row - 1, row + 2):
                for j in range(column - 1, column + 2):
                    weight = _kinship(lattice, i, j, float(row), float(column), z, normal)
                    total += weight
                    for channel in range(4, lattice.shape[2]):
                        result[row, column, channel] += weight * lattice[i, j, channel]
            for channel in range(4, lattice.shape[2]):
                result[row, column, channel] /= total
    return result


@compiled
def _light(lattice: Floats, y: float, x: float, z: float, normal: tuple, lamps: Floats) -> tuple[float, float, float]:
    """What multiplies the colour there, what multiplies its square, and what is added."""
    y, x = min(max(y, 0.0), lattice.shape[0] - 1.001), min(max(x, 0.0), lattice.shape[1] - 1.001)
    total = sky = hidden = seen = 0.0
    for i in range(int(y), int(y) + 2):
        for j in range(int(x), int(x) + 2):
            weight = (1 - abs(i - y)) * (1 - abs(j - x)) * (_kinship(lattice, i, j, y, x, z, normal) + 1e-6)
            total += weight
            sky += weight * lattice[i, j, 4]
            hidden += weight * lattice[i, j, 5]
            seen += weight * lattice[i, j, 6]
    sky, hidden, seen = sky / total, hidden / total, seen / total
    key = fill = mirror = 0.0
    for axis in range(3):
        key += normal[axis] * lamps[0, axis]
        fill += normal[axis] * lamps[1, axis]
        mirror += normal[axis] * lamps[2, axis]
    spread, gloss, sharpness = lamps[4, 0], lamps[4, 1], lamps[4, 2]
    key = key if key > spread else max(key + spread, 0.0) ** 2 / (4 * spread)  # a wide lamp sets slowly
    facing, open_ = max(normal[2], 0.0), 1 - 0.75 * hidden
    diffuse = lamps[3, 0] * key * seen + lamps[3, 1] * max(fill, 0.0) * open_ + lamps[3, 2] * sky
    rim = 1 - 0.4 * (1 - facing) ** 3  # so that a pale shape keeps its edge on a white page
    highlight = gloss * seen / (1 + sharpness * (1 - mirror)) ** 3
    return diffuse * rim, _BOUNCE * hidden * lamps[3, 2], highlight + 0.25 * gloss * sky * (1 - facing) ** 4


@compiled
def _texel(texture: Floats, u: float, v: float, channel: int) -> float:
    rows, columns = texture.shape[0], texture.shape[1]
    y, x = (1 - v) % 1 * rows + rows - 0.5, u % 1 * columns + columns - 0.5
    value = 0.0
    for i in range(int(y), int(y) + 2):
        for j in range(int(x), int(x) + 2):
            value += (1 - abs(i - y)) * (1 - abs(j - x)) * texture[i % rows, j % columns, channel]
    return value


@compiled
def shade(
    out: np.ndarray,
    seen: Indices,
    weights: Floats,
    nearness: Floats,
    faces: Indices,
    away: Mask,
    normals: Floats,
    colours: Floats,
    is_textured: Mask,
    places: Floats,
    texture: Floats,
    inks: Floats,
    lattice: Floats,
    onto: Floats,
    lamps: Floats,
    encoded: np.ndarray,
) -> None:
    """Fill the (rows, columns, 4) bytes from a rasterised picture that is some times as large. Colours are linear.

    Args:
        inks: of a back face, and then of each face of `seen` beyond `faces`, which is a line.
        onto: the lattice's row and column of the first sample, and its steps for each sample.
        lamps: three directions (key, fill, and half way from the key to the camera); their strengths and the sky's;
            and the key's spread, the gloss and its sharpness. With no rows, nothing is lit.
        encoded: the byte for each root of a linear value.
    """
    samples, colour, total = seen.shape[0] // out.shape[0], np.zeros(3), np.zeros(3)
    for row in range(out.shape[0]):
        for column in range(out.shape[1]):
            count, last = 0, -1
            direct, bounced, added = 1.0, 0.0, 0.0
            total[0] = total[1] = total[2] = 0
            for i in range(row * samples, (row + 1) * samples):
                for j in range(column * samples, (column + 1) * samples):
                    face = seen[i, j]
                    if face < 0:
                        continue
                    count += 1
                    if face >= len(faces):
                        for channel in range(3):
                            total[channel] += inks[face - len(faces) + 1, channel]
                        continue
                    a, b, c = faces[face, 0], faces[face, 1], faces[face, 2]
                    p, q, r = weights[i, j, 0], weights[i, j, 1], weights[i, j, 2]
                    if face != last and len(lamps):  # the light is found once for each face of a pixel
                        x = p * normals[a, 0] + q * normals[b, 0] + r * normals[c, 0]
                        y = p * normals[a, 1] + q * normals[b, 1] + r * normals[c, 1]
                        z = p * normals[a, 2] + q * normals[b, 2] + r * normals[c, 2]
                        size = (-1 if away[face] else 1) / np.sqrt(x * x + y * y + z * z + 1e-20)
                        direct, bounced, added = _light(
                            lattice,
                            onto[0] + i * onto[2],
                            onto[1] + j * onto[2],
                            nearness[i, j] * onto[2],
                            (x * size, y * size, z * size),
                            lamps,
                        )
                    if face != last or is_textured[face]:
                        for channel in range(3):
                            if away[face]:
                                own = inks[0, channel]
                            elif is_textured[face]:
                                u = p * places[face, 0, 0] + q * places[face, 1, 0] + r * places[face, 2, 0]
                                v = p * places[face, 0, 1] + q * places[face, 1, 1] + r * places[face, 2, 1]
                                own = _texel(texture, u, v, channel)
                            else:
                                own = p * colours[a, channel] + q * colours[b, channel] + r * colours[c, channel]
                            own = own * (direct + bounced * own) + added
                            if own > _KNEE and len(lamps):
                                own = 1 - (1 - _KNEE) ** 2 / (own + 1 - 2 * _KNEE)
                            colour[channel] = own
                    last = face
                    for channel in range(3):
                        total[channel] += colour[channel]
            if count:
                for channel in range(3):
                    root = np.sqrt(min(max(total[channel] / count, 0.0), 1.0))
                    out[row, column, channel] = encoded[int(root * (len(encoded) - 1) + 0.5)]
                out[row, column, 3] = (255 * count + samples**2 // 2) // samples**2
