"""The procedural animal at rest: a skeleton, and flesh made of tapered capsules.

Here +x is forward, +y is up from the ground, and the body is mirrored in z = 0. It is about 1 long.
"""

from dataclasses import dataclass

import numpy as np

from echomatch_core.arrays import Floats

Ball = tuple[float, float, float, float]  # x, y, z, radius

# Each bone's parent and pivot. Parents come first; a bone off the midline stands for a mirrored pair.
SKELETON: dict[str, tuple[str | None, tuple[float, float, float]]] = {
    "loin": (None, (-0.08, 0.37, 0)),
    "chest": ("loin", (0.0, 0.36, 0)),
    "neck": ("chest", (0.20, 0.375, 0)),
    "head": ("neck", (0.305, 0.435, 0)),
    "tail1": ("loin", (-0.280, 0.388, 0)),
    "tail2": ("tail1", (-0.345, 0.358, 0)),
    "tail3": ("tail2", (-0.392, 0.316, 0)),
    "tail4": ("tail3", (-0.440, 0.274, 0)),
    "arm": ("chest", (0.165, 0.345, 0.055)),
    "forearm": ("arm", (0.128, 0.225, 0.064)),
    "pastern": ("forearm", (0.142, 0.088, 0.062)),
    "forepaw": ("pastern", (0.150, 0.026, 0.062)),
    "thigh": ("loin", (-0.225, 0.355, 0.045)),
    "shank": ("thigh", (-0.204, 0.228, 0.068)),
    "hock": ("shank", (-0.280, 0.122, 0.068)),
    "hindpaw": ("hock", (-0.272, 0.026, 0.068)),
}

# The fields of each Capsule, in the order in which they are blended.
_FLESH: list[tuple[str, float, float, Ball, Ball]] = [
    ("chest", 0.01, 0.82, (0.120, 0.332, 0, 0.114), (0.020, 0.333, 0, 0.104)),
    ("loin", 0.004, 0.84, (0.000, 0.335, 0, 0.100), (-0.215, 0.362, 0, 0.068)),
    ("neck", 0.03, 0.88, (0.175, 0.358, 0, 0.098), (0.295, 0.432, 0, 0.064)),
    ("head", 0.015, 0.98, (0.325, 0.457, 0, 0.056), (0.367, 0.462, 0, 0.045)),  # skull
    ("head", 0.014, 1.00, (0.333, 0.436, 0.026, 0.032), (0.381, 0.440, 0.019, 0.023)),  # cheek
    ("head", 0.012, 1.05, (0.397, 0.444, 0, 0.029), (0.465, 0.434, 0, 0.020)),  # muzzle
    ("head", 0.004, 1.10, (0.370, 0.421, 0, 0.024), (0.455, 0.410, 0, 0.013)),  # jaw
    ("head", 0.004, 1.15, (0.471, 0.443, 0, 0.011), (0.479, 0.441, 0, 0.011)),  # nose
    ("head", -0.010, 1.00, (0.395, 0.471, 0.039, 0.009), (0.409, 0.467, 0.028, 0.009)),  # eye socket
    ("head", 0.010, 1.00, (0.341, 0.494, 0.022, 0.017), (0.333, 0.546, 0.048, 0.009)),  # ear, inner edge
    ("head", 0.010, 1.00, (0.317, 0.484, 0.048, 0.019), (0.331, 0.540, 0.051, 0.008)),  # ear, outer edge
    ("head", 0.006, 1.00, (0.309, 0.492, 0.028, 0.018), (0.327, 0.536, 0.046, 0.008)),  # ear, back
    ("head", -0.008, 1.00, (0.344, 0.502, 0.051, 0.010), (0.344, 0.526, 0.053, 0.005)),  # ear, hollow
    ("tail1", 0.025, 1.00, (-0.270, 0.392, 0, 0.025), (-0.345, 0.358, 0, 0.025)),
    ("tail2", 0.001, 1.00, (-0.345, 0.358, 0, 0.025), (-0.392, 0.316, 0, 0.031)),
    ("tail3", 0.001, 1.00, (-0.392, 0.316, 0, 0.031), (-0.440, 0.274, 0, 0.028)),
    ("tail4", 0.001, 1.00, (-0.440, 0.274, 0, 0.028), (-0.498, 0.238, 0, 0.013)),
    ("chest", 0.022, 0.65, (0.140, 0.390, 0.042, 0.038), (0.178, 0.320, 0.056, 0.047)),  # shoulder blade
    ("arm", 0.026, 0.70, (0.166, 0.310, 0.058, 0.052), (0.130, 0.228, 0.066, 0.040)),
    ("forearm", 0.006, 0.85, (0.134, 0.210, 0.066, 0.036), (0.142, 0.088, 0.064, 0.024)),
    ("pastern", 0.003, 0.92, (0.142, 0.086, 0.064, 0.023), (0.150, 0.030, 0.064, 0.022)),
    ("forepaw", 0.010, 1.25, (0.156, 0.022, 0.064, 0.022), (0.184, 0.018, 0.064, 0.019)),
    ("thigh", 0.030, 0.60, (-0.224, 0.332, 0.048, 0.072), (-0.208, 0.236, 0.068, 0.049)),
    ("shank", 0.008, 0.70, (-0.212, 0.226, 0.068, 0.046), (-0.278, 0.126, 0.070, 0.025)),
    ("hock", 0.006, 0.90, (-0.284, 0.122, 0.070, 0.023), (-0.272, 0.030, 0.070, 0.022)),
    ("hindpaw", 0.010, 1.22, (-0.266, 0.022, 0.070, 0.022), (-0.238, 0.018, 0.070, 0.019)),
]


@dataclass(frozen=True, eq=False)
class Capsule:
    """The convex hull of two balls, squashed from the sides."""

    bone: str
    blend: float  # the reach of the fillet with the flesh before it; negative carves a hollow
    width: float  # over the depth
    centres: Floats  # (2, 3)
    radii: Floats  # (2,)

    def distance(self, points: Floats) -> Floats:
        """(p,) roughly the signed distance of the (3, p) points."""
        squash = np.array([1, 1, 1 / self.width])
        axis = (self.centres[1] - self.centres[0]) * squash
        length = np.linalg.norm(axis)
        slope = (self.radii[1] - self.radii[0]) / length
        offsets = (points - self.centres[0, :, None]) * squash[:, None]
        along = np.einsum("i,ip->p", axis / length, offsets)
        across = np.abs(np.einsum("ip,ip->p", offsets, offsets) - along**2)
        nearest = np.clip(along + np.sqrt(across) * (slope / np.sqrt(1 - slope**2)), 0, length)
        return np.sqrt(across + (along - nearest) ** 2) - self.radii[0] - slope * nearest


@dataclass(frozen=True, eq=False)
class Anatomy:
    pivots: dict[str, Floats]  # (3,) for each bone of SKELETON
    capsules: list[Capsule]

    @property
    def box(self) -> Floats:
        """(2, 3) the lowest and highest corner of a box round the body."""
        extremes = np.vstack([c.centres + sign * c.radii[:, None] for c in self.capsules for sign in (-1, 1)])
        extremes = np.vstack([extremes, extremes * [1, 1, -1]])
        return np.stack([extremes.min(axis=0), extremes.max(axis=0)])

    def distance(self, points: Floats) -> Floats:
        """(p,) roughly the signed distance of the (p, 3) points from the skin."""
        folded = _fold(points)
        body = np.full(len(points), np.inf)
        for capsule in self.capsules:
            sign, reach = np.sign(capsule.blend), abs(capsule.blend)
            a, b = sign * body, capsule.distance(folded)
            body = sign * (np.minimum(a, b) - np.maximum(reach - np.abs(a - b), 0) ** 2 / (4 * reach))
        return body

    def nearest_bones(self, points: Floats) -> list[str]:
        """The bone whose flesh is nearest to each of the (p, 3) points."""
        folded = _fold(points)
        nearest = np.argmin([capsule.distance(folded) for capsule in self.capsules], axis=0)
        return [self.capsules[index].bone for index in nearest]


def anatomy(seed: int) -> Anatomy:
    """The seed varies the girth, and the length of the legs, trunk, head and tail."""
    spread = np.array([0.06, 0.1, 0.1, 0.12, 0.2])
    girth, legs, trunk, head, tail = np.random.default_rng(seed).uniform(1 - spread, 1 + spread)

    def stretched(points: Floats) -> Floats:
        x, y, z = points.T
        ends = (head - 1) * np.maximum(x - 0.3, 0) + (tail - 1) * np.minimum(x + 0.3, 0)
        x = x + ends + (trunk - 1) * np.clip(x, -0.19, 0.12)
        return np.stack([x, y + (legs - 1) * np.clip(y - 0.03, 0, 0.2), z * girth], axis=-1)

    capsules = [
        Capsule(bone, blend, width, stretched(np.array(ends)[:, :3]), girth * np.array(ends)[:, 3])
        for bone, blend, width, *ends in _FLESH
    ]
    return Anatomy({bone: stretched(np.array(pivot)) for bone, (_, pivot) in SKELETON.items()}, capsules)


def _fold(points: Floats) -> Floats:
    """(3, p) the points mirrored to z > 0, smoothly, so that the midline gets no crease."""
    x, y, z = points.T
    return np.stack([x, y, np.hypot(z, 0.004)])
