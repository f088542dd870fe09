"""A simulated scanner, which knows where on the complete mesh each of its vertices lies."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial.transform import Rotation

from echomatch_core.arrays import Floats, Mask
from echomatch_core.geometry.mesh import area_vectors, groups, half_edges, lengths, surface_area, unit
from echomatch_core.geometry.raster import facing, rasterised
from echomatch_core.shapes.shape import Shape, submesh
from echomatch_core.shapes.surface_points import SurfacePoints

_BOX = np.array([(x, y, z) for x in (-1, 1) for y in (-1, 1) for z in (0, 2)], dtype=float)
_SIDES = np.array([(0, 1, 3, 2), (4, 6, 7, 5), (0, 4, 5, 1), (2, 3, 7, 6), (1, 5, 7, 3), (0, 2, 6, 4)])
_BOX_FACES = _SIDES[:, [0, 1, 2, 0, 2, 3]].reshape(-1, 3)


@dataclass(frozen=True, eq=False)
class Scan:
    shape: Shape
    origins: SurfacePoints  # of its vertices, on the mesh that was scanned; face -1 for clutter

    def within(self, vertices: Mask) -> "Scan":
        """Its faces among those vertices; all of it, if that would leave next to none."""
        faces = self.shape.faces[vertices[self.shape.faces].all(axis=1)]
        if len(faces) < 20:
            return self
        shape, kept = submesh(self.shape, faces)
        return Scan(shape, SurfacePoints(self.origins.faces[kept], self.origins.weights[kept]))


@dataclass(frozen=True)
class Camera:
    toward: Floats  # (3,) unit, from the shape to the camera
    pixel: float  # at the shape's middle
    distance: float = 100.0  # in radii of the scene; a far camera has no perspective
    noise: float = 0.08  # of the depth, in pixels
    jump: float = 4.0  # in depth between neighbouring pixels, beyond which they are not joined


def whole(mesh: Shape) -> Scan:
    corner = np.zeros(len(mesh), dtype=np.int64)
    corner[mesh.faces.ravel()] = np.arange(mesh.faces.size)
    return Scan(mesh, SurfacePoints(corner // 3, np.eye(3)[corner % 3])).within(mesh.used)


def depth_scan(mesh: Shape, camera: Camera, rng: np.random.Generator) -> Scan | None:
    """A grid of triangles, wound toward the camera; None if it sees next to nothing."""
    turn = Rotation.from_rotvec([0, 0, rng.uniform(0, 7)]).as_matrix() @ facing(camera.toward)
    local = (mesh.vertices - (mesh.vertices.min(axis=0) + mesh.vertices.max(axis=0)) / 2) @ turn.T / camera.pixel
    far = camera.distance * lengths(local).max()
    nearness = far / (far - local[:, 2])
    corners = local[:, :2] * nearness[:, None]
    corners += rng.random(2) - corners.min(axis=0)
    width, height = corners.max(axis=0).astype(int) + 2
    seen, weights, _ = rasterised(np.column_stack([corners, nearness]), mesh.faces, width, height)
    hit = seen >= 0
    weights = weights[hit] * nearness[mesh.faces[seen[hit]]]
    origins = SurfacePoints(seen[hit], weights / weights.sum(axis=1, keepdims=True))
    grid = np.where(hit, hit.cumsum().reshape(hit.shape) - 1, -1)
    quads = np.stack([grid[:-1, :-1], grid[1:, :-1], grid[1:, 1:], grid[:-1, 1:]], axis=2)[hit[:-1, :-1]]
    faces = quads[:, [0, 1, 2, 0, 2, 3]].reshape(-1, 3)
    depths = origins.blend(local[:, 2], mesh)[faces.T]
    faces = faces[(faces.T >= 0).all(axis=0) & (np.ptp(depths, axis=0) < camera.jump)]
    if len(faces) < 100:
        return None
    points = origins.positions(mesh) + camera.toward * rng.normal(0, camera.noise * camera.pixel, (hit.sum(), 1))
    piece = groups(len(points), half_edges(faces))
    sizes = np.bincount(piece)
    return Scan(Shape(points, faces, name=mesh.name), origins).within(
        (sizes > rng.uniform(0.005, 0.04) * sizes.max())[piece]
    )


def random_camera(mesh: Shape, pixels: float, rng: np.random.Generator, about: Floats | None = None) -> Camera:
    """That gets about so many pixels of the mesh, from the broader of two sides, or from near a direction."""
    sides = unit(rng.normal(size=(2, 3)) + (0 if about is None else 1.5 * about))
    outlines = np.abs(area_vectors(mesh) @ sides.T).sum(axis=0) * 0.4
    distance = 100.0 if rng.random() < 0.5 else rng.uniform(2, 6)
    noise, jump = 0.3 * rng.random() ** 2, rng.uniform(3, 6)
    return Camera(sides[outlines.argmax()], float(np.sqrt(outlines.max() / pixels)), distance, noise, jump)


def fused(scans: list[Scan]) -> Scan:
    """Several frames as one file, in which their sheets overlap."""
    origins = [scan.origins for scan in scans]
    merged = SurfacePoints(np.concatenate([x.faces for x in origins]), np.concatenate([x.weights for x in origins]))
    return Scan(joined([scan.shape for scan in scans]), merged)


def joined(meshes: list[Shape]) -> Shape:
    starts = np.cumsum([0, *map(len, meshes)])
    faces = [mesh.faces + start for mesh, start in zip(meshes, starts, strict=False)]
    return Shape(np.concatenate([mesh.vertices for mesh in meshes]), np.concatenate(faces), name=meshes[0].name)


def cut_by_plane(scan: Scan, share: float, rng: np.random.Generator) -> Scan:
    """That share of its vertices."""
    heights = scan.shape.vertices @ rng.normal(size=3)
    return scan.within(heights <= np.quantile(heights, share))


def with_holes(scan: Scan, rng: np.random.Generator) -> Scan:
    points, count = scan.shape.vertices, rng.integers(1, 8)
    radii = rng.uniform(0.03, 0.12, count) * np.sqrt(surface_area(scan.shape))
    return scan.within((lengths(points[:, None] - rng.choice(points, count)) > radii).all(axis=1))


def scene(mesh: Shape, up: Floats, things: list[Shape], floor: bool, rng: np.random.Generator) -> Shape:
    """The mesh beside things of unit area, and on a floor if one is wanted. Its own faces come first."""
    turn, size = facing(up), np.sqrt(surface_area(mesh))
    local = mesh.vertices @ turn.T
    middle, ground, parts = local[:, :2].mean(axis=0), local[:, 2].min(), []
    for thing in things:
        way = unit(rng.normal(size=2))
        points = (
            thing.vertices @ Rotation.from_rotvec([0, 0, rng.uniform(0, 7)]).as_matrix() * size * rng.uniform(0.25, 0.6)
        )
        along = ((local[:, :2] - middle) @ way).max() - (points[:, :2] @ way).min() + rng.uniform(0, 0.1) * size
        parts.append(Shape(points + np.array([*(middle + along * way), ground - points[:, 2].min()]), thing.faces))
    if floor:
        outline = np.concatenate([local, *(part.vertices for part in parts)])[:, :2]
        low, high = (
            outline.min(axis=0) - rng.uniform(0.1, 0.3, 2) * size,
            outline.max(axis=0) + rng.uniform(0.1, 0.3, 2) * size,
        )
        corners = [(x, y, ground) for x in (low[0], high[0]) for y in (low[1], high[1])]
        parts.append(Shape(np.array(corners), np.array([(0, 2, 3), (0, 3, 1)])))
    return joined([mesh, *(Shape(part.vertices @ turn, part.faces) for part in parts)])


def box(rng: np.random.Generator) -> Shape:
    """Of unit area, and random proportions."""
    shape = Shape(_BOX * np.exp(rng.normal(0, 0.4 * rng.random(), 3)), _BOX_FACES)
    return Shape(shape.vertices / np.sqrt(surface_area(shape)), shape.faces)


def of_subject(scan: Scan, mesh: Shape) -> Scan:
    """A scan of a `scene` of that mesh, with all else marked as clutter."""
    faces = scan.origins.faces
    return replace(scan, origins=SurfacePoints(np.where(faces < len(mesh.faces), faces, -1), scan.origins.weights))
