"""Creatures and made things from a seed: trees of tubes, of which any number of individuals can be drawn."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial.transform import Rotation

from echomatch_core.arrays import Floats, Indices
from echomatch_core.shapes.shape import Shape

_KNOTS = 5  # along a tube, at which its radii and bends are stated
_MIRROR = np.array([-1.0, 1, 1])


@dataclass(frozen=True, eq=False)
class Limb:
    """A tube along its own z. A creature's x is across, and its first limb is its trunk."""

    length: float
    radii: Floats  # (knots, 2)
    bends: Floats  # (knots, 3) rotation vectors; the first turns it from its parent
    squareness: float  # 1 for a round section, and near 0 for a square one
    bluntness: float  # of its ends, likewise
    along: float = 0.0  # where it starts, as a share of its parent
    offset: tuple[float, float] = (0.0, 0.0)  # from the parent's axis, in its radii
    paired: bool = False
    limbs: tuple["Limb", ...] = ()
    rings: int = 14
    sides: int = 10


def body_plan(rng: np.random.Generator, made: bool) -> Limb:
    """A made thing has straight parts, which are often square and at right angles."""

    def limb(depth: int, length: float, radius: float, **placed: object) -> Limb:
        flat = rng.random() < (0.2, 0.3, 0.2)[depth]
        section = np.exp(rng.normal(0, 0.2, 2)) * (
            rng.permutation([rng.uniform(1.3, 3), rng.uniform(0.15, 0.5)]) if flat else 1
        )
        taper = np.linspace(1, rng.uniform(0.3, 1.1), _KNOTS) if depth else 1
        radii = radius * section * (taper * np.exp(rng.normal(0, rng.uniform(0, 0.45), _KNOTS)))[:, None]
        radii *= np.exp(rng.normal(0, 0.12 * (not made), (_KNOTS, 2)))
        paired = depth > 0 and rng.random() < (0, 0.7, 0.5)[depth]
        bends = rng.normal(0, 0.5 * rng.random() ** (3 if made else 1), (_KNOTS, 3)) * (1, paired, 0.3 * paired)
        along, angle = rng.uniform(0.1, 0.95), rng.uniform(-1.3, 1.3) if paired else rng.choice([-1, 1]) * np.pi / 2
        lean = rng.uniform(0.6, 2.3)
        if depth and rng.random() < (0, 0.3, 0.7)[depth]:  # a neck, a tail or a finger
            along, lean = (
                (0.97, rng.uniform(0, 0.8)) if depth > 1 or rng.random() < 0.6 else (0.03, rng.uniform(2.3, 3.1))
            )
        if made and rng.random() < 0.7:
            angle, lean = (round(x / (np.pi / 2)) * np.pi / 2 for x in (angle, lean))
        bends[0] = lean * np.array([-np.sin(angle), np.cos(angle), 0]) * (depth > 0)
        count = (rng.integers(2, 8), rng.choice([0, 0, 0, 1, 1, 2]), 0)[depth]
        size = (rng.uniform(0.3, 1.1), 0.35, 0)[depth] * length
        limbs = tuple(
            limb(
                depth + 1,
                size * rng.uniform(0.3, 1.6),
                radius * np.exp(rng.uniform(-1.7 + 0.8 * depth, -0.3)).clip(0.012 / radius),
            )
            for _ in range(count)
        )
        square = made and rng.random() < 0.6
        return Limb(
            length, radii, bends, rng.uniform(0.1, 0.4) if square else rng.uniform(0.7, 1.2),
            rng.uniform(0.02, 0.2) if made else rng.uniform(0.3, 1), along, (0.6 * np.cos(angle), 0.6 * np.sin(angle)),
            paired, limbs, (22, 14, 8)[depth], (20, 12, 8)[depth],
        )  # fmt: skip

    return limb(0, 1.0, np.exp(rng.uniform(-2.8, -1.1)))


def individual(plan: Limb, strength: float, rng: np.random.Generator) -> Limb:
    """With other proportions. Its mesh has the plan's faces."""

    def factor(deviation: float, *size: int) -> Floats:
        return np.exp(rng.normal(0, strength * deviation, size))

    stunted = 1 / (1 + 2 * strength) if plan.bends[0].any() and rng.random() < 0.07 else 1  # as an ear or a fin may be
    return replace(
        plan,
        length=float(plan.length * factor(0.22) * stunted),
        radii=plan.radii * factor(0.2, 2) * factor(0.18, _KNOTS, 1),
        bends=plan.bends + rng.normal(0, 0.15 * strength, (_KNOTS, 3)) * (plan.bends != 0),
        squareness=float(plan.squareness * factor(0.25)),
        bluntness=float(plan.bluntness * factor(0.3)),
        along=float(np.clip(plan.along + rng.normal(0, 0.04 * strength), 0.02, 0.98)),
        limbs=tuple(individual(limb, strength, rng) for limb in plan.limbs),
    )


def posed(plan: Limb, bend: float, rng: np.random.Generator) -> Shape:
    """Each joint is turned by about `bend`, in radians."""
    vertices: list[Floats] = []
    faces: list[Indices] = []

    def grow(limb: Limb, start: Floats, frame: Floats, mirrored: bool) -> None:
        turns = limb.bends + rng.normal(0, bend, (_KNOTS, 3)) * np.array([1, 0.4, 0.8, 0.4, 0.4])[:, None] * (
            1,
            1,
            0.4,
        ) * (1 if vertices else 0.35)
        frames = []
        for turn in Rotation.from_rotvec(turns).as_matrix():
            frames.append(frame := frame @ turn)
        share = (1 - np.cos(np.linspace(0, np.pi, limb.rings))) / 4 + np.linspace(0, 0.5, limb.rings)
        share[[1, -2]] = 0.015, 0.985
        hats = (1 - np.abs(share[:, None] * (_KNOTS - 1) - np.arange(_KNOTS))).clip(min=0)
        ring_frames, radii = (hats @ np.reshape(frames, (-1, 9))).reshape(-1, 3, 3), hats @ limb.radii
        centres = start + np.cumsum(ring_frames[:, :, 2] * np.diff(share, prepend=0)[:, None] * limb.length, axis=0)
        angles = (np.arange(limb.sides) + 0.5) * 2 * np.pi / limb.sides
        circle = np.column_stack([np.cos(angles), np.sin(angles)])
        ends = (1 - np.abs(2 * share - 1) ** (3 / limb.bluntness)) ** 0.5 + 1e-3
        section = (np.sign(circle) * np.abs(circle) ** limb.squareness) * (radii * ends[:, None])[:, None]
        corner = np.arange(limb.rings * limb.sides).reshape(limb.rings, -1) + sum(map(len, vertices))
        beside = np.roll(corner, -1, axis=1)
        quads = np.stack([corner[:-1], beside[:-1], beside[1:], corner[:-1], beside[1:], corner[1:]], axis=2)
        faces.append(quads.reshape(-1, 3)[:, :: -1 if mirrored else 1])
        vertices.append((centres[:, None] + section @ ring_frames[:, :, :2].mT).reshape(-1, 3))
        for child in limb.limbs:
            ring = np.abs(share - child.along).argmin()
            for flipped in (False, True)[: 1 + child.paired]:
                own = ring_frames[ring] * (_MIRROR if flipped else 1)
                grow(
                    child,
                    centres[ring] + own[:, :2] @ (radii[ring] * ends[ring] * child.offset),
                    own,
                    mirrored != flipped,
                )

    grow(plan, np.zeros(3), np.eye(3), False)
    return Shape(np.concatenate(vertices), np.concatenate(faces), name="a generated shape")
