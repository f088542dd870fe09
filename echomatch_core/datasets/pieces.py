"""Random pieces of a body, cut and worn as real scans are, and the true maps between them."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from pydantic import Field, model_validator
from scipy import sparse
from scipy.spatial import KDTree

from echomatch_core.arrays import Floats, Indices, Mask
from echomatch_core.datasets.bodies import Body
from echomatch_core.datasets.cuts import beyond_plane, frayed, geodesic_patch, largest_piece, seen_from
from echomatch_core.errors import InputError
from echomatch_core.geometry.geodesics import distances_from
from echomatch_core.geometry.mesh import half_edges, surface_area, unit, vertex_normals
from echomatch_core.schema import Schema
from echomatch_core.shapes.remeshing import simplified, subdivided
from echomatch_core.shapes.shape import Shape

CUT_KINDS = ("plane", "view", "patch", "holes", "full")
_SMALLEST_SHARE = {"plane": 0.15, "view": 0.15, "patch": 0.04, "holes": 0.15, "full": 0.0}  # of the area


class CutMix(Schema):
    """The weight of each kind of cut, and the share of pieces that is worn in each way."""

    plane: float = Field(default=0, ge=0)
    view: float = Field(default=0, ge=0)  # what one camera sees
    patch: float = Field(default=0, ge=0)  # a geodesic disc, often one limb
    holes: float = Field(default=0, ge=0)
    full: float = Field(default=0, ge=0)  # no cut
    remeshed: float = Field(default=0, ge=0, le=1)
    rough: float = Field(default=0, ge=0, le=1)  # noise or lost detail, and a ragged border

    @model_validator(mode="after")
    def _has_a_kind(self) -> Self:
        if not any(getattr(self, kind) for kind in CUT_KINDS):
            raise ValueError(f"give a weight to one of {', '.join(CUT_KINDS)}")
        return self


@dataclass(frozen=True, eq=False)
class Cut:
    body: Body
    origin: Indices  # (m,) the body's vertex at each of the piece's
    cover: Indices  # (n,) the piece's vertex at each of the body's, or -1


def true_map(a: Cut, b: Cut) -> tuple[Indices, Mask]:
    """(m,) each vertex's partner on B or -1, and whether the labels can be trusted on that."""
    if a.body.family == b.body.family:
        return b.cover[a.origin], np.ones(len(a.origin), dtype=bool)
    labels = a.body.labels[a.origin]
    partner = np.where(labels >= 0, b.body.from_template[labels], -1)
    trusted = (partner < 0) | (a.body.reliable[a.origin] & b.body.reliable[partner])
    return np.where(partner >= 0, b.cover[partner], -1), trusted


def random_piece(body: Body, posed: Shape, mix: CutMix, rng: np.random.Generator) -> tuple[Shape, Cut, str]:
    """A piece of `posed`, which is the body at unit area about the origin; how it lies in it; its kind."""
    weights = np.array([getattr(mix, kind) for kind in CUT_KINDS])
    kind = CUT_KINDS[rng.choice(len(weights), p=weights / weights.sum())]
    remeshed, rough = rng.random(2) < (mix.remeshed, mix.rough)
    whole, origin, cover = posed, np.arange(len(posed)), np.arange(len(posed))
    if remeshed:
        count = int(5000 * rng.uniform(*((0.35, 1) if kind in ("full", "holes") else (0.5, 2))))
        while len(whole) <= count:
            whole = subdivided(whole)
        whole = simplified(whole, count)
        origin, cover = (KDTree(x.vertices).query(y.vertices)[1] for x, y in ((posed, whole), (whole, posed)))
    for _ in range(100):
        keep = _kept_faces(whole, kind, rng)
        found = largest_piece(whole, frayed(whole, keep, rng.uniform(0, 0.25), rng) if rough else keep)
        if found and surface_area(found[0]) >= _SMALLEST_SHARE[kind]:
            piece, used = found
            place = np.full(len(whole), -1)
            place[used] = np.arange(len(used))
            worn = Shape(_roughened(whole, rng)[used], piece.faces) if rough else piece
            return worn, Cut(body, origin[used], place[cover]), kind
    raise InputError(f"{body.shape.name}: no '{kind}' cut leaves a usable piece. Is it one connected surface?")


def _kept_faces(whole: Shape, kind: str, rng: np.random.Generator) -> Mask:
    direction, centre = unit(rng.normal(size=3)), int(rng.integers(len(whole)))
    if kind == "plane":
        return beyond_plane(whole, direction, rng.normal(0, 0.035 if rng.random() < 0.85 else 0.15))
    if kind == "view":
        reach = np.linalg.norm(whole.vertices, axis=1).max()
        return seen_from(whole, direction * reach * rng.uniform(2, 6), rng.uniform(0.05, 0.3))
    if kind == "patch":
        if rng.random() < 0.6:  # the far end of the body from anywhere is the tip of a limb
            centre = int(np.nan_to_num(distances_from(whole, np.array([centre]))[0], posinf=0).argmax())
        return geodesic_patch(whole, centre, np.exp(rng.uniform(np.log(0.06), np.log(0.8))))
    keep = np.ones(len(whole.faces), dtype=bool)
    for hole in rng.integers(len(whole), size=rng.integers(2, 10) if kind == "holes" else 0):
        keep &= ~geodesic_patch(whole, hole, rng.uniform(0.01, 0.12))
    return keep


def _roughened(whole: Shape, rng: np.random.Generator) -> Floats:
    """(n, 3) with fine detail smoothed away, or noise along the normals, or both."""
    links = half_edges(whole.faces)
    adjacency = sparse.csr_array((np.ones(len(links)), tuple(links.T)), shape=(len(whole),) * 2)
    degrees, points = adjacency.sum(axis=1)[:, None], whole.vertices
    for _ in range(rng.integers(5)):
        points = points + 0.5 * (adjacency @ points - degrees * points) / degrees.clip(min=1)
    return points + vertex_normals(whole) * rng.normal(0, 0.002 * rng.random() ** 2, (len(whole), 1))
