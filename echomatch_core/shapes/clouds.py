"""A surface for a point cloud: oriented normals, and the triangles that each point makes with its neighbours."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from echomatch_core.arrays import Floats, Indices, Mask
from echomatch_core.errors import InputError
from echomatch_core.geometry.geodesics import distance_to
from echomatch_core.geometry.mesh import (
    area_vectors,
    border_vertices,
    edges,
    face_areas,
    lengths,
    neighbour_means,
    surface_area,
    unit,
    vertex_normals,
)
from echomatch_core.geometry.rays import tilted
from echomatch_core.shapes.cloud_normals import estimated_normals, own_normals
from echomatch_core.shapes.mending import sound_part
from echomatch_core.shapes.shape import Shape, per_shape
from echomatch_core.shapes.thinning import Thinned, thinned

NEIGHBOURS, _NEAREST = 18, 12  # that a point may share triangles with; and that tell its plane and its spacing
_LEAN = 0.35  # the mean of the directions to the neighbours of a point on a straight border is 0.64 long


@dataclass(frozen=True, eq=False)
class CloudSurface:
    mesh: Shape  # wound outward; its triangles overlap where neighbours disagree
    kept: Indices  # the cloud's point at each of its vertices
    area: float  # counted once
    sample: Thinned
    has_own_normals: bool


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
    sample = thinned(shape, simplify)
    kept, points = sample.kept, sample.points - sample.points.mean(axis=0)
    near = KDTree(points).query(points, min(NEIGHBOURS + 1, len(points)))[1][:, 1:]
    offsets = points[near] - points[:, None]
    offsets /= np.linalg.norm(offsets[:, _NEAREST - 1], axis=1)[:, None, None]
    given = None if shape.normals is None else own_normals(points, offsets[:, :_NEAREST], shape.normals[kept])
    normals = estimated_normals(points, offsets[:, :_NEAREST]) if given is None else given
    frames = np.concatenate([normals[:, None], tilted(normals, np.ones(2), np.array([0, np.pi / 2]))], axis=1).mT
    same_side = (np.einsum("pki,pi->pk", normals[near], normals) > -0.2) | (given is None)

    parts = np.array_split(np.arange(len(points)), len(points) // 2000 + 1)
    faces = np.concatenate([_fans(rows, offsets[rows], frames[rows], near[rows], same_side[rows]) for rows in parts])
    fans = Shape(sample.points, faces, name=shape.name)
    if not surface_area(fans) > 0:
        raise InputError(f"{shape.name}: has no faces, and its points do not lie on a surface.")
    inward = (area_vectors(fans) * normals[fans.faces].sum(axis=1)).sum(axis=1) < 0
    fans = Shape(fans.vertices, np.where(inward[:, None], fans.faces[:, ::-1], fans.faces), name=shape.name)
    mesh, used = sound_part(fans)
    area = float(face_areas(fans)[np.isin(fans.faces[:, 0], used)].sum() / 3)
    return CloudSurface(mesh, kept[used], area, sample, given is not None)


def cloud_border(mesh: Shape) -> Mask:
    """Of a `CloudSurface`'s mesh, whose triangles have small gaps too: the points with all neighbours to one side."""
    near = KDTree(mesh.vertices).query(mesh.vertices, list(range(2, min(21, len(mesh)) + 1)))[1]
    lean, normals = unit(mesh.vertices[near] - mesh.vertices[:, None]).mean(axis=1), vertex_normals(mesh)
    return (neighbour_means(len(mesh), edges(mesh.faces)) @ border_vertices(mesh) > 0) & (
        lengths(np.cross(lean, normals)) > _LEAN
    )


def _fans(rows: Indices, offsets: Floats, frames: Floats, near: Indices, same_side: Mask) -> Indices:
    """(t, 3) each point's Delaunay triangles in its tangent plane, so most triangles come three times."""
    local = offsets @ frames
    lengths = np.linalg.norm(offsets, axis=2, keepdims=True)
    flat = unit(local[..., 1:]) * lengths * (1 + 1e-6 * np.sin(near))[..., None]  # which breaks a grid's ties
    usable = same_side & (np.abs(local[..., 0]) < 0.8 * lengths[..., 0])  # others are on a thin part's far side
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
