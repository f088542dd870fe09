"""A surface for a point cloud: oriented normals, and the triangles that each point makes with its neighbours."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import spsolve
from scipy.spatial import KDTree

from echomatch_core.arrays import Floats, Indices, Mask
from echomatch_core.errors import InputError
from echomatch_core.geometry.geodesics import distance_to
from echomatch_core.geometry.mesh import (
    area_vectors,
    border_vertices,
    edges,
    even_sample,
    face_areas,
    lengths,
    nearest_pairs,
    neighbour_means,
    surface_area,
    unit,
    vertex_normals,
)
from echomatch_core.shapes.mending import sound_faces
from echomatch_core.shapes.shape import Shape, per_shape, submesh

NEIGHBOURS, _NEAREST = 18, 12  # that a point may share triangles with; and that tell its plane and its spacing
_OWN_SAY = 0.005  # of a point on which way it faces, where a neighbour that agrees has 1
_STRAY = 2.5  # a point whose neighbours are so many times as far as nearly all others' is no part of the surface
_LEAN = 0.35  # the mean of the directions to the neighbours of a point on a straight border is 0.64 long
_MOST, _SAMPLED = 6000, 3000  # a cloud of more points is thinned evenly to so many


@dataclass(frozen=True, eq=False)
class CloudSurface:
    mesh: Shape  # wound outward; its triangles overlap where neighbours disagree
    kept: Indices  # the cloud's point at each of its vertices
    area: float  # counted once


def as_mesh(shape: Shape) -> Shape:
    """A mesh as it is; a cloud with triangles among some of its points."""
    if not shape.is_cloud:
        return shape
    surface = cloud_surface(shape, True)
    return Shape(shape.vertices, surface.kept[surface.mesh.faces], name=shape.name)


def area_of(shape: Shape) -> float:
    return cloud_surface(shape, True).area if shape.is_cloud else surface_area(shape)


@per_shape
def cloud_surface(shape: Shape, simplify: bool) -> CloudSurface:
    kept = _thinned(shape.vertices, np.flatnonzero(shape.used), simplify)
    if len(kept) <= _NEAREST:
        raise InputError(f"{shape.name}: has no faces, and {len(kept)} different points are too few for a surface.")
    points = shape.vertices[kept] - shape.vertices[kept].mean(axis=0)
    near = KDTree(points).query(points, min(NEIGHBOURS + 1, len(points)))[1][:, 1:]
    offsets = points[near] - points[:, None]
    offsets /= np.linalg.norm(offsets[:, _NEAREST - 1], axis=1)[:, None, None]
    frames = _frames(offsets)
    normals = _oriented(points, frames[..., 0])

    parts = np.array_split(np.arange(len(points)), len(points) // 2000 + 1)
    faces = np.concatenate([_fans(rows, offsets[rows], frames[rows], near[rows]) for rows in parts])
    fans = Shape(shape.vertices[kept], faces, name=shape.name)
    if not surface_area(fans) > 0:
        raise InputError(f"{shape.name}: has no faces, and its points do not lie on a surface.")
    inward = (area_vectors(fans) * normals[fans.faces].sum(axis=1)).sum(axis=1) < 0
    fans = Shape(fans.vertices, np.where(inward[:, None], fans.faces[:, ::-1], fans.faces), name=shape.name)
    mesh, used = submesh(fans, fans.faces[sound_faces(fans)])
    return CloudSurface(mesh, kept[used], float(face_areas(fans)[np.isin(fans.faces[:, 0], used)].sum() / 3))


def _thinned(points: Floats, among: Indices, simplify: bool) -> Indices:
    """The different points, without strays; and if they are too many, an even sample of them."""
    among = among[np.sort(np.unique(points[among], axis=0, return_index=True)[1])]
    if many := simplify and len(among) > _MOST:
        among = np.sort(np.random.default_rng(0).permutation(among)[: 10 * _SAMPLED])
    spacing = KDTree(points[among]).query(points[among], [min(8, len(among))])[0][:, 0]
    among = among[spacing <= _STRAY * np.quantile(spacing, 0.9)]
    return among[even_sample(points[among], _SAMPLED)] if many else among


def _frames(offsets: Floats) -> Floats:
    """(m, 3, 3) whose columns are each point's normal and two tangents. Directions weigh alike, the near ones most."""
    directions = unit(offsets[:, :_NEAREST]) * np.exp(-np.arange(_NEAREST) / _NEAREST)[:, None]
    directions = directions - 0.5 * directions.mean(axis=1, keepdims=True)
    return np.linalg.eigh(directions.mT @ directions)[1]


def _oriented(points: Floats, normals: Floats) -> Floats:
    """Bodies bulge, so a normal points away from the points around it; and neighbours vote, which settles the rest."""
    count, (tail, head) = len(points), nearest_pairs(points, 7).T
    along = unit(points[head] - points[tail])
    rise = [(normals[end] * along).sum(axis=1) for end in (tail, head)]
    # On a circle through both points, one normal is the other's reflection; so a thin part keeps its two sides.
    agreement = ((normals[tail] * normals[head]).sum(axis=1) - 2 * rise[0] * rise[1]) * (1 - np.abs(rise[0] * rise[1]))
    votes = sparse.csr_matrix((agreement**3, (tail, head)), shape=(count, count))
    votes = votes + votes.T
    tree, bulge = KDTree(points), np.zeros(count)
    for size in (30, 120):
        around = tree.query(points, list(range(2, min(size, count) + 1, size // 30)))[1]
        offsets = points[:, None] - points[around]
        bulge += (offsets.mean(axis=1) * normals).sum(axis=1) / lengths(offsets).mean(axis=1)
    system = sparse.diags(np.asarray(abs(votes).sum(axis=1)).ravel() + _OWN_SAY) - votes
    return normals * np.where(spsolve(system.tocsc(), bulge) < 0, -1, 1)[:, None]


def cloud_border(mesh: Shape) -> Mask:
    """Of a `CloudSurface`'s mesh, whose triangles have small gaps too: the points with all neighbours to one side."""
    near = KDTree(mesh.vertices).query(mesh.vertices, list(range(2, min(21, len(mesh)) + 1)))[1]
    lean, normals = unit(mesh.vertices[near] - mesh.vertices[:, None]).mean(axis=1), vertex_normals(mesh)
    return (neighbour_means(len(mesh), edges(mesh.faces)) @ border_vertices(mesh) > 0) & (
        lengths(np.cross(lean, normals)) > _LEAN
    )


def _fans(rows: Indices, offsets: Floats, frames: Floats, near: Indices) -> Indices:
    """(t, 3) each point's Delaunay triangles in its tangent plane, so most triangles come three times."""
    local = offsets @ frames
    lengths = np.linalg.norm(offsets, axis=2, keepdims=True)
    flat = unit(local[..., 1:]) * lengths * (1 + 1e-6 * np.sin(near))[..., None]  # which breaks a grid's ties
    usable = np.abs(local[..., 0]) < 0.8 * lengths[..., 0]  # the others are on the far side of a thin part
    first, second = np.triu_indices(near.shape[1], 1)
    (ax, ay), (bx, by) = np.moveaxis(flat[:, first], 2, 0), np.moveaxis(flat[:, second], 2, 0)
    a, b, twice = ax**2 + ay**2, bx**2 + by**2, 2 * (ax * by - ay * bx)
    centres = np.stack([a * by - b * ay, b * ax - a * bx], axis=2) / np.where(twice == 0, 1e-30, twice)[..., None]
    within = (flat**2).sum(axis=2)[:, None] < 2 * centres @ flat.mT - 1e-9
    small = (np.linalg.norm(centres, axis=2) < 0.9) & (np.abs(twice) > 1e-9)
    point, pair = np.nonzero(small & usable[:, first] & usable[:, second] & ~(within & usable[:, None]).any(axis=2))
    return np.stack([rows[point], near[point, first[pair]], near[point, second[pair]]], axis=1)


def distance_to_border(shape: Shape, of_cloud: bool = False) -> Floats:
    """(m,) infinite on a closed piece."""
    return distance_to(shape, cloud_border(shape) if of_cloud else border_vertices(shape))
