"""Random pairs of scans of a subject, and where on its template each of their vertices lies."""

from dataclasses import dataclass, replace

import numpy as np

from echomatch_core.arrays import Floats, Indices
from echomatch_core.datasets import creatures, scanner
from echomatch_core.datasets.bodies import at_unit_area
from echomatch_core.datasets.subjects import Figure, Subject
from echomatch_core.geometry.mesh import area_vectors, surface_area, unit, vertex_normals
from echomatch_core.geometry.searches import columns, k_nearest
from echomatch_core.shapes.samples import Samples
from echomatch_core.shapes.shape import Shape

RELATIONS = {"rigid": 0.12, "posed": 0.48, "kind": 0.4}  # and their usual shares
_LEAST_SHARED = 0.2  # of the scan that shares less
_SAME_PLACE = 0.008  # on a template of unit area


@dataclass(frozen=True, eq=False)
class PlacedScan:
    shape: Shape  # at the scale at which its complete subject has about unit area
    places: Floats  # (m, 6) each vertex's point and normal on the template, which has unit area; far off for clutter
    is_whole: bool = False

    def turned(self, matrix: Floats) -> "PlacedScan":
        faces = self.shape.faces[:, :: 1 if np.linalg.det(matrix) > 0 else -1]
        return replace(self, shape=Shape(self.shape.vertices @ matrix.T, faces, name=self.shape.name))


def partners(own: Floats, other: Floats, reach: float, count: int = 1) -> tuple[Indices, Floats]:
    """(m, count) the nearest of the other's places, and their distances. Opposite sides are over two reaches apart."""
    queries, among = (columns(x[:, :3], 1.2 * reach * x[:, 3:]) for x in (own, other))
    return k_nearest(queries, among, count)


def shown(places: Floats, surface: Floats) -> Floats:
    """From 0 to 1: whether a surface, given by many of its places, shows these too."""
    return (2.8 - 1.5 * partners(places, surface, _SAME_PLACE)[1][:, 0] / _SAME_PLACE).clip(0, 1)


def true_map(own: PlacedScan, other: PlacedScan) -> Indices:
    """(m,) each vertex's partner, or -1."""
    between = Samples.of(other.shape, 5000).places.blend(other.places, other.shape)  # its triangles may be large
    inside = shown(own.places, np.concatenate([other.places, between])) > 0.5
    return np.where(inside, partners(own.places, other.places, _SAME_PLACE)[0][:, 0], -1)


def scan_pair(
    subject: Subject, relation: str, rng: np.random.Generator, strength: float = 1.0, floors: bool = False
) -> tuple[PlacedScan, PlacedScan]:
    """Two scans that mostly share a fifth or more. Only with `floors` do cluttered ones stand on one."""
    bend = {"rigid": 0, "posed": rng.uniform(0.4, 1.4), "kind": rng.choice([0, 1]) * rng.uniform(0.2, 1)}[relation]
    variety = rng.uniform(0.4, 1.5) * (relation == "kind") * strength
    figures = _finished(subject.figures(strength * bend, variety, rng), variety, rng)
    complete = rng.random(2) < ((0.65, 0.85) if variety else (0.12, 0.35))
    cluttered = rng.random() < 0.15
    a = _scanned(figures[0], complete[0], cluttered, floors, rng)
    for _ in range(4):
        b = _scanned(figures[1], complete[1], cluttered, floors, rng)
        shares = [(partners(rng.choice(x.places, 80), y.places, 0.02)[1] < 0.025).mean() for x, y in ((a, b), (b, a))]
        if complete.any() or min(shares) > _LEAST_SHARED:
            break
    return (a, b) if rng.random() < 0.5 else (b, a)


def _finished(figures: tuple[Figure, Figure], variety: float, rng: np.random.Generator) -> list[Figure]:
    """At about unit area, with bumps that they may share, and stretched by their variety."""
    first = figures[0]
    size, template = np.sqrt(surface_area(first.shape)), np.sqrt(surface_area(Shape(first.places, first.shape.faces)))
    height, seed, result = 0.004 * rng.random() * (rng.random() < 0.4), rng.integers(1 << 31), []
    for figure in figures:
        points, places = (figure.shape.vertices - figure.shape.vertices.mean(axis=0)) / size, figure.places / template
        if variety:
            stretch = rng.normal(0, 0.08 * variety, (3, 3))
            points = points @ (np.eye(3) + (stretch + stretch.T) / 2) + 0.02 * variety * _waves(points, 4, rng, 3)
        if height or variety:
            swell = height * _waves(places, 35, rng if variety else np.random.default_rng(seed), 1)
            swell += (0.004 * variety * _waves(places, 8, rng, 1)).clip(min=-0.002)
            points = points + swell * vertex_normals(Shape(points, figure.shape.faces))
        shape = Shape(points, figure.shape.faces, name=figure.shape.name)
        result.append(Figure(at_unit_area(shape) if variety else shape, places))
    return result


def _waves(points: Floats, frequency: float, rng: np.random.Generator, channels: int) -> Floats:
    """(m, channels) smooth noise of about unit deviation."""
    phases = points @ rng.normal(0, frequency, (3, 8)) + rng.uniform(0, 7, 8)
    return np.sin(phases.astype(np.float32)) @ rng.normal(0, 0.5, (8, channels))


def _scanned(figure: Figure, complete: bool, cluttered: bool, floors: bool, rng: np.random.Generator) -> PlacedScan:
    mesh = figure.shape
    scan = None if complete else random_scan(mesh, rng, cluttered, floors)
    scan = scan or scanner.whole(mesh)
    if rng.random() < (0.35 if complete else 0.08):
        scan = scanner.cut_by_plane(scan, rng.uniform(0.45, 0.85), rng)
    if rng.random() < 0.08:
        scan = scanner.with_holes(scan, rng)
    template = Shape(figure.places, mesh.faces)
    normals = (
        vertex_normals(template)[mesh.faces[scan.origins.faces, scan.origins.weights.argmax(axis=1)]]
        if complete
        else unit(area_vectors(template))[scan.origins.faces]
    )
    places = np.column_stack([scan.origins.positions(template), normals])
    places[scan.origins.faces < 0, :3] = rng.normal(0, 1000, 3)
    return PlacedScan(scan.shape, places, complete and len(scan.shape.faces) == len(mesh.faces))


def random_scan(
    mesh: Shape, rng: np.random.Generator, cluttered: bool = False, floor: bool = False
) -> scanner.Scan | None:
    """One view of a mesh, or now and then several; None if the camera saw next to nothing."""
    pixels, seen, about = rng.uniform(1500, 4000), mesh, None
    if cluttered:
        up = unit(rng.normal(size=3))
        things = [scanner.box(rng) if rng.random() < 0.65 else _thing(rng) for _ in range(rng.choice([1, 1, 2]))]
        seen, about = scanner.scene(mesh, up, things, floor, rng), 1.5 * unit(np.cross(up, rng.normal(size=3))) + up
    views = 1 if rng.random() < 0.88 else rng.integers(2, 4)
    scans = [
        scanner.depth_scan(seen, random_camera, rng)
        for random_camera in (scanner.random_camera(mesh, pixels, rng, about) for _ in range(views))
    ]
    found = [scan for scan in scans if scan]
    return scanner.of_subject(scanner.fused(found), mesh) if found else None


def _thing(rng: np.random.Generator) -> Shape:
    return at_unit_area(creatures.posed(creatures.body_plan(rng, made=True), 0, rng))
