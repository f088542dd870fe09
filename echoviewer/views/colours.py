"""The palette, in sRGB. The three neutral colours differ in lightness, so they need no colour vision."""

import numpy as np

from echomatch_core.arrays import Floats, Indices
from echomatch_core.shapes.shape import Shape, per_shape
from echoviewer.document.figure import Palette
from echoviewer.views.coarse import whole

Colour = tuple[float, float, float]
GAMMA = 2.2  # a colour to this power is linear, as light is


def rgb(code: str) -> Colour:
    red, green, blue = bytes.fromhex(code)
    return red / 255, green / 255, blue / 255


def hex_code(colour: Colour) -> str:
    return "#" + bytes(round(255 * min(max(channel, 0), 1)) for channel in colour).hex()


OUTSIDE = rgb("e4e4e2")
NO_TRUTH = rgb("929aa8")
BACK = rgb("464a56")
INK = rgb("1f2430")
MARK = rgb("111111")
RETURN = rgb("c2307e")  # a vertex's way back
TRUE_MARK = rgb("00875f")
ABOUT_TO_GO = rgb("e8743b")
TRUE_POSITIVE, FALSE_POSITIVE, FALSE_NEGATIVE = rgb("2f7fc1"), rgb("d9541e"), rgb("f5d547")
TARGET = rgb("a3c4e6")  # under a shape that is bent onto it
KEPT, GAINED, LOST = rgb("c4e8d6"), TRUE_POSITIVE, FALSE_POSITIVE
# Okabe and Ito's, with a violet for their yellow, which white paper swallows. One for each column.
SERIES = tuple(map(rgb, ("0072b2", "d55e00", "009e73", "cc79a7", "e69f00", "56b4e9", "6a3d9a", "333333")))
CLOSE_UPS = tuple(map(rgb, ("d62839", "1d5fd1", "e08a00")))  # the frames of a figure's insets

_RAMPS = {
    "echo": ("e4e4e2", "fde7a0", "fdbd58", "f58545", "e0525c", "c2307e"),
    "overlap": ("c4e8d6", "86d3b8", "3db5b0", "1c8fbe"),
    "error": ("fffbe0", "fee391", "feb24c", "fb7a35", "e0301e", "b3102a"),
    "difference": ("c4510f", "f3ad6b", "f6f4f0", "7fb5dc", "1562a8"),
    "seen": ("f6c85f", "a6d49f", "4fb3b0", "2f7fc1", "3b4a9c"),
    "shared": ("ffffff", "c4e8d6", "86d3b8", "4fbfb8"),
    "trust": ("f3ad6b", "fbe3c4", "e6eef7", "8fbde3"),
    "matrix": ("2166ac", "92c5de", "ffffff", "f4a582", "b2182b"),
}
_WHEELS = {"spectrum": (0.745, 0.085, 0.14), "pastel": (0.82, 0.05, 0.095), "vivid": (0.7, 0.1, 0.19)}


def ramp(name: str, values: Floats) -> Floats:
    """(..., 3) from values between 0 and 1; those beyond get the colour of the end."""
    stops = np.array([rgb(code) for code in _RAMPS[name]])
    places = np.linspace(0, 1, len(stops))
    return np.stack([np.interp(values, places, channel) for channel in stops.T], axis=-1)


def body_coordinates(shape: Shape, points: Floats) -> tuple[Floats, Floats]:
    """(p, 3) along the shape's axes of spread, longest first, from its middle; and (3,) its half-extents."""
    centre, axes, middle, half = _body_frame(whole(shape))
    return (points - centre) @ axes - middle, half


@per_shape
def _body_frame(shape: Shape) -> tuple[Floats, Floats, Floats, Floats]:
    used = shape.vertices[np.flatnonzero(shape.used)[:: len(shape) // 50_000 + 1]]
    centred = used - used.mean(axis=0)
    axes = np.linalg.eigh(centred.T @ centred)[1][:, ::-1]
    axes = axes * np.where(((centred @ axes) ** 3).sum(axis=0) < 0, -1, 1)
    low, high = np.percentile(centred @ axes, (1, 99), axis=0)
    return used.mean(axis=0), axes, (low + high) / 2, np.maximum((high - low) / 2, 1e-3 * (high - low).max())


def place_colours(shape: Shape, points: Floats, palette: Palette = "spectrum") -> Floats:
    """(p, 3) a colour for each point of `shape`. But for `xyz`, all are saturated, so none passes for a neutral."""
    coordinates, half = body_coordinates(shape, points)
    return wheel_colours((coordinates / half).clip(-1.1, 1.1), palette)


def wheel_colours(places: Floats, palette: Palette) -> Floats:
    """(..., 3) for places from -1 to 1 along a shape, across it and through it."""
    along, across, through = np.moveaxis(places, -1, 0)
    if palette == "xyz":
        return (0.56 + 0.4 * places).clip(0, 1)
    if palette == "dusk":  # its lightness runs with its hue, so that it needs little colour vision
        hue = np.radians(350 + 105 * along + 22 * through)
        return from_oklch(0.7 + 0.15 * along + 0.05 * across, 0.135, hue)
    lightness, swing, chroma = _WHEELS[palette]
    return from_oklch(lightness + swing * across, chroma, np.radians(120 + 160 * along + 42 * through - 40 * across))


def from_oklch(lightness: Floats, chroma: float | Floats, hue: Floats) -> Floats:
    """Ottosson's perceptual colour space, clipped to sRGB."""
    lab = np.stack([lightness, chroma * np.cos(hue), chroma * np.sin(hue)], axis=-1)
    cones = (lab @ np.array([[1, 1, 1], [0.39634, -0.10556, -0.08948], [0.21580, -0.06385, -1.29149]])) ** 3
    linear = cones @ np.array(
        [[4.07674, -1.26844, -0.0042], [-3.30771, 2.60976, -0.70342], [0.23097, -0.34132, 1.70761]]
    )
    return linear.clip(0.012, 1) ** (1 / GAMMA)


def label_colours(numbers: Indices) -> Floats:
    """(p, 3) for labels that are numbered from 0. Those that follow one another are far apart in hue."""
    return from_oklch(0.8 - 0.09 * (numbers % 3), 0.14, 0.6 + 2.39996 * numbers)


def feature_colours(a: Floats, b: Floats) -> tuple[Floats, Floats]:
    """The three leading principal components of both shapes' features together."""
    both = np.concatenate([a, b])
    both = both - both.mean(axis=0)
    axes = np.linalg.eigh(both.T @ both)[1][:, ::-1][:, np.arange(3) % both.shape[1]]
    components = both @ (axes * np.sign(axes.sum(axis=0)))
    low, high = np.percentile(components, (1, 99), axis=0)
    colours = 0.15 + 0.82 * ((components - low) / (high - low + 1e-12)).clip(0, 1)
    return colours[: len(a)], colours[len(a) :]
