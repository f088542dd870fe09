"""New poses and proportions of a labelled body of about unit area."""

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu
from scipy.spatial.transform import Rotation

from echomatch_core.arrays import Floats
from echomatch_core.datasets.bodies import Body, at_unit_area
from echomatch_core.geometry.geodesics import farthest_points
from echomatch_core.geometry.mesh import half_edges, unit, vertex_normals
from echomatch_core.shapes.operators import compute_operators
from echomatch_core.shapes.shape import Shape

USUAL_BEND = 0.3  # deviation of a joint's rotation vector, in radians
_FIELD_MODES, _BLEND_MODES = 30, 40
_PART_SPREAD = 0.3  # deviation of the logarithms of a part's length and girth
_TIPS = 7  # of the limbs, the head and the tail


class Deformer:
    """Factorises a body once, then draws any number of deformations of it."""

    def __init__(self, body: Body) -> None:
        self.body = body
        shape = body.shape
        self._operators = compute_operators(shape, _BLEND_MODES, tolerance=1e-4)
        directed = half_edges(shape.faces)
        rows, signs = np.repeat(np.arange(len(directed)), 2), np.tile([-1.0, 1.0], len(directed))
        self._differences = sparse.csr_matrix((signs, (rows, directed.ravel())))
        stiffness = self._differences.T @ self._differences + 1e-9 * sparse.identity(len(shape))
        self._factor = splu(stiffness.tocsc(), permc_spec="MMD_AT_PLUS_A", options={"SymmetricMode": True})
        self._from_tips = farthest_points(shape, _TIPS)[1][:, shape.faces].mean(axis=2)  # (tips, f)

    def deformed(
        self,
        partner: Body,
        strength: float,
        joints: int,
        rng: np.random.Generator,
        bend: float = USUAL_BEND,
        parts: int = 0,
    ) -> Shape:
        """Blended with `partner` unless that is only another pose, bent, also at so many joints, and fattened.

        `parts` is the number of stretches of limb, neck or trunk that get another length and girth.
        """
        faces = self.body.shape.faces
        points = self.body.shape.vertices
        families = {body.family.removesuffix(" mirrored") for body in (self.body, partner)}
        if len(families) == 2 and not self.body.kin:
            points = points + rng.uniform(-0.4, 0.6) * self._displacement_to(partner)
        bent = Shape(self._bent(points, strength, joints, bend, parts, rng), faces)
        thickness = (0.002 + 0.008 * strength * self._fields(1, rng)).clip(-0.004, 0.03 * strength)
        return at_unit_area(Shape(bent.vertices + thickness * vertex_normals(bent), faces))

    def _fields(self, count: int, rng: np.random.Generator) -> Floats:
        """(m, count) smooth random functions, which share a deviation between 0.3 and 1.3."""
        weights = (1 + self._operators.eigenvalues[1:_FIELD_MODES, None] / 30) ** -0.5
        fields = self._operators.basis[:, 1:_FIELD_MODES] @ (weights * rng.normal(size=(len(weights), count)))
        return (fields / fields.std(axis=0)).clip(-3, 3) * rng.uniform(0.3, 1.3)

    def _bent(
        self, points: Floats, strength: float, joints: int, bend: float, parts: int, rng: np.random.Generator
    ) -> Floats:
        """Give each triangle a rotation and a stretch, and find the vertices that fit them best."""
        faces = self.body.shape.faces

        def on_faces(count: int, deviation: float) -> Floats:
            return self._fields(count, rng)[faces].mean(axis=1) * deviation * strength

        stretch = on_faces(9, 0.1).reshape(-1, 3, 3) + rng.normal(0, 0.08 * strength, (3, 3))
        turns = on_faces(3, 0.2)
        for distance in self._from_tips[rng.integers(_TIPS, size=joints)]:
            beyond_joint = ((rng.uniform(0.08, 0.55) - distance) / 0.07).clip(0, 1)
            turns += beyond_joint[:, None] * rng.normal(0, bend * strength, 3)
        jacobians = Rotation.from_rotvec(turns).as_matrix() @ (np.eye(3) + (stretch + stretch.mT) / 2)
        jacobians *= np.exp(on_faces(1, 0.13))[:, :, None]
        for _ in range(parts):
            jacobians = jacobians @ self._reproportioned(points[faces].mean(axis=1), strength, rng)
        wanted = (self._differences @ points).reshape(-1, 3, 3) @ jacobians.mT
        return self._factor.solve(self._differences.T @ wanted.reshape(-1, 3))

    def _reproportioned(self, centres: Floats, strength: float, rng: np.random.Generator) -> Floats:
        """(f, 3, 3) Jacobians that lengthen and widen a band at some distance from one tip."""
        distance, start = self._from_tips[rng.integers(_TIPS)], max(0.0, rng.uniform(-0.15, 0.35))
        end = start + rng.uniform(0.1, 0.35)
        near, far = (centres[np.argsort(np.abs(distance - at))[:100]].mean(axis=0) for at in (start, end))
        along = np.outer(*[unit(far - near)] * 2)
        inside = (np.minimum(distance - start + 0.05, end - distance) / 0.05).clip(0, 1)[:, None, None]
        length, girth = rng.normal(0, _PART_SPREAD * strength, 2).clip(-0.8, 0.8)
        return np.exp(inside * length) * along + np.exp(inside * girth) * (np.eye(3) - along)

    def _displacement_to(self, partner: Body) -> Floats:
        """(m, 3) the smooth part of the way to the partner, once that is aligned rigidly."""
        opposite = partner.from_template[self.body.labels]
        trusted = self.body.reliable & (opposite >= 0) & partner.reliable[opposite]
        if trusted.sum() < _BLEND_MODES:
            return np.zeros_like(self.body.shape.vertices)
        own, other = self.body.shape.vertices[trusted], partner.shape.vertices[opposite[trusted]]
        own, other = own - own.mean(axis=0), other - other.mean(axis=0)
        gap = Rotation.align_vectors(own, other)[0].apply(other) - own
        basis = self._operators.basis
        gram = basis[trusted].T @ basis[trusted] + 0.02 * len(own) * np.eye(_BLEND_MODES)
        return basis @ np.linalg.solve(gram, basis[trusted].T @ gap)
