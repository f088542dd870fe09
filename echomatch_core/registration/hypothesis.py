"""One way in which two surfaces may fit, and the few numbers that it is judged by."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from echomatch_core.arrays import Floats, Indices
from echomatch_core.geometry.mesh import lengths
from echomatch_core.registration.bending import Bend
from echomatch_core.registration.contact import Contact
from echomatch_core.registration.proposals import Proposals
from echomatch_core.registration.rigid import Similarity
from echomatch_core.shapes.samples import Level, Pyramid

_SLIDING = -2.9  # half the logarithm of the least grip


@dataclass(frozen=True, eq=False)
class Fit:
    """How one surface's middle points lie against the other surface."""

    pyramid: Pyramid
    contact: Contact
    partners: Indices  # (m,) the other's middle points
    belief: Floats  # (m,) the network's log chance of that match
    best: Floats  # (m,) and of its likeliest
    shared: Floats  # (m,)

    @cached_property
    def touching(self) -> Floats:
        return self.contact.weights(0.6)

    @cached_property
    def agreed(self) -> Floats:
        """(m,) from 0 to 1: the point touches the other surface, about where the network would have it."""
        return self.touching * ((self.belief + 10) / 5).clip(0, 1)

    @property
    def figures(self) -> dict[str, float]:
        contact, touching = self.contact, self.touching + 1e-6
        mean = touching / touching.sum()
        near = contact.over * (np.abs(contact.height) < 2.5) * (contact.cosine > -0.2)
        return {
            "touching": touching.mean(),
            "agreed": self.agreed.mean(),
            "exact": contact.weights(0.08).sum() / touching.sum(),
            "close": contact.weights(0.2).sum() / touching.sum(),
            "facing": mean @ np.sqrt((1 - contact.cosine).clip(min=0)),
            "crossing": (near * (1 - self.touching)).sum() / (near.sum() + 1),
            "belief": mean @ self.belief.clip(min=-14) / 5,
            "regret": mean @ (self.best - self.belief).clip(max=10) / 3,
            "expected": self.shared.mean(),
            "missed": self.shared @ (1 - self.touching) / (self.shared.sum() + 1),
            "unexpected": mean @ (1 - self.shared),
            "taken": np.exp(self.best) @ self.agreed / (np.exp(self.best).sum() + 0.1),
            "sureness": np.log(np.exp(self.best).mean() + 1e-4) / 2,
            "points": np.log(len(touching) / 500),
            "openness": lengths(self.pyramid.middle.normals.mean(axis=0)),
        }


@dataclass(frozen=True, eq=False)
class Hypothesis:
    proposals: Proposals
    motion: Similarity | Bend  # of the source pyramid's frame into the target's

    @property
    def is_rigid(self) -> bool:
        return isinstance(self.motion, Similarity)

    @cached_property
    def moved(self) -> Level:
        """The source's fine points, on the target."""
        fine = self.proposals.source.fine
        return Level(*self.motion.moved(fine.points, fine.normals), fine.spacing * self.motion.scale)

    @cached_property
    def fits(self) -> tuple[Fit, Fit]:
        """Of the source, and of the target."""
        proposals, count = self.proposals, len(self.proposals.source.middle)
        source, target = proposals.source, proposals.target
        contacts = (
            Contact.of(self.moved.points[:count], self.moved.normals[:count], target.fine),
            Contact.of(target.middle.points, target.fine.normals[: len(target.middle)], self.moved),
        )
        fits = []
        for own, other, contact, logs, shared in zip(
            (source, target),
            (target, source),
            contacts,
            (proposals.logs, proposals.logs.T),
            proposals.shared,
            strict=True,
        ):
            partners = other.cells[contact.nearest]
            fits.append(Fit(own, contact, partners, logs[np.arange(len(logs)), partners], logs.max(axis=1), shared))
        return fits[0], fits[1]

    @property
    def coinciding(self) -> float:
        """The share of the source that lies closely on the target with no bending."""
        return self.is_rigid * self.figures["source touching"] * self.figures["source close"]

    @property
    def slides(self) -> bool:
        """Whether the contact leaves a motion free, as on a plane, a ball or a vase."""
        return self.figures["least grip"] < _SLIDING

    @cached_property
    def grip(self) -> Floats:
        """(6,) ascending: how firmly the contact resists each way to move. A plane or a ball slides on itself."""
        fit = self.fits[1]
        weights = (fit.touching + 1e-6) / (fit.touching + 1e-6).sum()
        arms, normals = fit.pyramid.middle.points - weights @ fit.pyramid.middle.points, fit.pyramid.middle.normals
        rows = np.column_stack([np.cross(arms, normals) / np.sqrt(weights @ (arms**2).sum(axis=1) + 1e-9), normals])
        return np.linalg.eigvalsh((rows.T * weights) @ rows).clip(min=0)

    @cached_property
    def figures(self) -> dict[str, float]:
        weights: Floats = np.zeros(1)
        stretch = twist = weights
        if isinstance(self.motion, Bend):
            graph, (stretch, twist) = self.motion.graph, self.motion.strain
            weights = graph.stiffness * self.fits[0].touching[graph.edges].max(axis=1)
        weights = weights / (weights.sum() + 1e-6)
        whole = {
            "agreed": np.sqrt(self.fits[0].agreed.mean() * self.fits[1].agreed.mean()),
            "rigid": float(self.is_rigid),
            "stretch": 10 * weights @ np.abs(stretch),
            "torn": 10 * weights @ (np.abs(stretch) > 0.3),
            "twist": 3 * weights @ twist,
            "kinked": 5 * weights @ (twist > 0.6),
            "least grip": np.log(self.grip[0] + 1e-3) / 2,
            "next grip": np.log(self.grip[1] + 1e-3) / 2,
        }
        sides = zip(("source", "target"), self.fits, strict=True)
        return {
            name: float(value)
            for name, value in (
                whole | {f"{side} {name}": x for side, fit in sides for name, x in fit.figures.items()}
            ).items()
        }

    def on_target(self, points: Floats, normals: Floats) -> tuple[Floats, Floats]:
        """Points of the source's mesh, in the frame of the target's."""
        source, target = self.proposals.source, self.proposals.target
        moved, facing = self.motion.moved((points - source.origin) / source.unit, normals)
        return moved * target.unit + target.origin, facing
