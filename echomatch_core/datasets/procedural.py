"""A dog-like animal made from nothing but a seed, in any number of walking poses."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.interpolate import CubicSpline
from scipy.sparse.linalg import splu
from scipy.spatial.transform import Rotation

from echomatch_core.arrays import Floats
from echomatch_core.datasets.anatomy import SKELETON, Anatomy, anatomy
from echomatch_core.errors import InputError
from echomatch_core.geometry.mesh import half_edges, surface_area, vertex_areas
from echomatch_core.shapes.isosurface import isosurface
from echomatch_core.shapes.shape import Shape

Joint = tuple[str, int]  # a bone and its side: the sign of z, 0 on the midline

_FORELEG = ("arm", "forearm", "pastern", "forepaw")
_HINDLEG = ("thigh", "shank", "hock", "hindpaw")
_JOINTS = [(bone, side) for bone, (_, pivot) in SKELETON.items() for side in ((1, -1) if pivot[2] else (0,))]

# One step of each leg. By phase: the paw's reach and lift, and the pitch in degrees of the last two bones.
_PHASES = [0.0, 0.28, 0.56, 0.72, 0.87, 1.0]
_STEPS = {
    _FORELEG: [
        (0.115, 0.006, 22, 0),
        (0.010, 0.000, 4, 0),
        (-0.110, 0.012, -24, -20),
        (-0.030, 0.040, -44, -64),
        (0.100, 0.044, 0, -18),
    ],
    _HINDLEG: [
        (0.115, 0.000, 22, 0),
        (0.010, 0.000, 4, 0),
        (-0.110, 0.014, -24, -20),
        (-0.060, 0.032, -24, -48),
        (0.060, 0.020, 10, -12),
    ],
}
_FEWEST_VERTICES = 600  # any fewer cannot hold the ears and paws
_JOINT_SOFTNESS = 0.025  # the distance along the skin over which a joint's bend spreads


@dataclass(frozen=True, eq=False)
class Animal:
    """A skinned mesh. All its poses share their faces and vertex order."""

    anatomy: Anatomy
    skin: Shape  # at rest, in the anatomy's frame
    weights: dict[Joint, Floats]  # (m,) the share of each joint's turn that each vertex takes

    def posed(self, seed: int) -> Shape:
        """The body in mid-stride: -y is up, it faces +x, its area is 1 and its vertex mean is the origin."""
        turns = _pose(self.anatomy, seed)
        points = self.skin.vertices.copy()
        # Scaling the angle, from the extremities inward, keeps the volume that blending positions would lose.
        for bone, side in reversed(_JOINTS[1:]):
            pivot, weight = self.anatomy.pivots[bone] * [1, 1, side], self.weights[bone, side]
            moved = weight > 1e-4
            rotations = Rotation.from_rotvec(weight[moved, None] * turns[bone, side])
            points[moved] = pivot + rotations.apply(points[moved] - pivot)
        points = (points - points.mean(axis=0)) * [1, -1, -1]
        area = surface_area(Shape(points, self.skin.faces))
        return Shape(points / np.sqrt(area), self.skin.faces, name=f"the animal in pose {seed}")


def animal(seed: int = 0, vertices: int = 5000) -> Animal:
    """A closed mesh of genus 0, whose proportions vary with the seed."""
    if vertices < _FEWEST_VERTICES:
        raise InputError(f"The animal needs at least {_FEWEST_VERTICES} vertices, not {vertices}.")
    body = anatomy(seed)
    skin = isosurface(body.distance, body.box, min(0.013, vertices**-0.5), vertices)
    return Animal(body, skin, _weights(body, skin))


def _weights(body: Anatomy, skin: Shape) -> dict[Joint, Floats]:
    """Mark the skin that each joint carries, and diffuse the marks along the surface."""
    bones, sides = np.array(body.nearest_bones(skin.vertices)), np.sign(skin.vertices[:, 2])
    carried = {bone: bones == bone for bone in SKELETON}
    for bone, (parent, _) in reversed(SKELETON.items()):
        if parent:
            carried[parent] |= carried[bone]
    marks = np.stack([carried[bone] & (side * sides >= 0) for bone, side in _JOINTS], axis=1)

    links = half_edges(skin.faces)
    adjacency = sparse.csc_array((np.ones(len(links)), tuple(links.T)))
    mass = vertex_areas(skin) / _JOINT_SOFTNESS**2
    system = sparse.diags_array(mass + adjacency.sum(axis=1)) - adjacency
    return dict(zip(_JOINTS, splu(system.tocsc()).solve(mass[:, None] * marks).T, strict=True))


def _pose(body: Anatomy, seed: int) -> dict[Joint, Floats]:
    """Each joint's turn against its parent, as a rotation vector."""
    rng = np.random.default_rng(seed)
    bend, look, nod, tilt, wag, lift, curl, pace = rng.uniform(-1, 1, 8)
    degrees = {
        "chest": (0, 10 * bend, 0),
        "neck": (0, 20 * look, 16 * nod - 4),
        "head": (8 * tilt, 20 * look, -8 * nod + 6 * tilt),
        "tail1": (0, 14 * wag, 12 * lift),
        **{f"tail{n}": (0, 10 * wag, 10 * curl - 4) for n in (2, 3, 4)},
    }
    turns = {(bone, 0): np.radians(turn) for bone, turn in degrees.items()}
    phase = seed * (3 - np.sqrt(5)) / 2  # the golden angle keeps the strides of nearby seeds apart
    for leg, delay in ((_HINDLEG, 0), (_FORELEG, 0.38 + 0.1 * pace)):
        step = CubicSpline(_PHASES, [*_STEPS[leg], _STEPS[leg][0]], bc_type="periodic")
        for side in (1, -1):
            angles = _leg_angles([body.pivots[bone] for bone in leg], step(phase - delay + side / 4))
            turns |= {(bone, side): np.array([0, 0, a]) for bone, a in zip(leg, angles, strict=True)}
    return turns


def _leg_angles(pivots: list[Floats], step: Floats) -> Floats:
    """(4,) the joint angles that place a paw, by two-bone inverse kinematics in the complex plane x + iy."""
    top, knee, ankle, paw = (complex(x, y) for x, y, _ in pivots)
    reach, lift, pitches = step[0], max(step[1], 0), np.radians(step[2:])
    upper, lower = knee - top, ankle - knee
    span = paw + complex(reach, lift) - (paw - ankle) * np.exp(1j * pitches[0]) - top
    cosine = (abs(span) ** 2 - abs(upper) ** 2 - abs(lower) ** 2) / (2 * abs(upper * lower))
    at_rest = np.angle(lower / upper)
    flex = np.sign(at_rest) * np.arccos(min(cosine, 0.99)) - at_rest
    swing = np.angle(span / (upper + lower * np.exp(1j * flex)))
    return np.diff([0, swing, swing + flex, *pitches])
