"""The faces of a range scan that show no surface: they run to pixels with no depth, or across a jump in depth.

Length alone tells nothing, since a CAD part has long triangles too. What tells is that they point at a camera.
"""

from functools import reduce

import numpy as np

from echomatch_core.arrays import Floats, Indices, Mask
from echomatch_core.geometry.mesh import area_vectors, lengths, marks, side_lengths, touching, unit
from echomatch_core.geometry.sorting import distinct_rows
from echomatch_core.shapes.shape import Shape, chosen

_FEWEST = 100  # ordinary faces, below which a mesh is no scan
_FAR = 8.0  # usual edges, from a scan to its camera at least
_FIELD_OF_VIEW = 0.34  # the cosine of the widest angle at which a camera sees
_SLIVER, _JUMP = 8.0, 4.5  # depth over width: from which a scan is looked into, and from which it is then cut
_SAMPLE = 5000


def false_faces(mesh: Shape) -> tuple[Mask, Mask]:
    """(f,) the false faces of a welded mesh, and (m,) its invalid vertices."""
    spans = side_lengths(mesh.vertices, mesh.faces)
    longest, shortest = reduce(np.maximum, spans.T), reduce(np.minimum, spans.T)
    invalid = _invalid_vertices(mesh, longest)
    false = touching(mesh.faces, invalid)
    rest = ~false & (shortest > 0)
    if rest.sum() >= _FEWEST and (rest & (longest > _SLIVER * shortest)).any():
        slim = longest[rest] / shortest[rest]
        false[rest] = _across_jumps(Shape(mesh.vertices, chosen(mesh.faces, rest)), chosen(spans, rest), slim)
    return false, invalid


def _invalid_vertices(mesh: Shape, longest: Floats) -> Mask:
    """Those that only very long edges reach, at a place from which all else is seen as a camera would see it."""
    invalid = np.zeros(len(mesh), dtype=bool)
    if (longest > 0).sum() < _FEWEST:
        return invalid
    far = _FAR * np.median(longest[longest > 0])
    attached = marks(len(mesh), chosen(mesh.faces, (longest > 0) & (longest < far)))
    if not len(loose := np.flatnonzero(mesh.used & ~attached)):
        return invalid
    firsts, place = distinct_rows(mesh.vertices[loose])
    surface = mesh.vertices[attached][:: attached.sum() // _SAMPLE + 1]
    size = lengths(np.ptp(surface, axis=0))
    for index in np.argsort(-np.bincount(place), kind="stable")[:8]:
        pile, spot = loose[place == index], mesh.vertices[loose[firsts[index]]]
        fan = np.setdiff1d(mesh.faces[touching(mesh.faces, marks(len(mesh), pile))], pile)
        rays, reach = surface - spot, lengths(mesh.vertices[fan] - spot)
        if not len(fan) or np.ptp(reach) < 1e-3 * reach.max():  # the tip of a cone
            continue
        is_marked = not spot.any() or len(pile) >= 8
        is_apart = lengths(rays).min() > max(far, 0 if is_marked else 0.5 * size) and (is_marked or attached[fan].all())
        invalid[pile] = is_apart and np.quantile(unit(rays) @ unit(unit(rays).mean(axis=0)), 0.02) > _FIELD_OF_VIEW
    return invalid


def _across_jumps(mesh: Shape, spans: Floats, slim: Floats) -> Mask:
    """(f,) if the mesh is a grid of one camera's pixels, the faces with an edge that runs nearly along its rays."""
    none = np.zeros(len(spans), dtype=bool)
    ordinary, slivers = np.flatnonzero(slim < _JUMP), np.flatnonzero(slim > _SLIVER)
    if len(ordinary) < max(_FEWEST, len(spans) / 2):
        return none
    side = spans[slivers].argmax(axis=1)
    long_edges = np.stack([mesh.faces[slivers, side], mesh.faces[slivers, (side + 1) % 3]], axis=1)
    on_surface = marks(len(mesh), mesh.faces.take(ordinary, axis=0))
    if on_surface[long_edges].all(axis=1).mean() < 0.1:  # a jump has surface at both of its ends
        return none
    surface = mesh.vertices[on_surface]
    middle, size = surface.mean(axis=0), lengths(np.array([np.ptp(along) for along in surface.T]))
    points = (mesh.vertices - middle) / size
    sample = Shape(points, mesh.faces[ordinary[:: len(ordinary) // _SAMPLE + 1]])
    for camera in _cameras(points, long_edges, -middle / size):
        if _is_pixel_grid(sample, camera) and _along_rays(points, long_edges, camera).mean() > 0.9:
            return np.any([_along_rays(points, mesh.faces[:, [k, k - 1]], camera) for k in range(3)], axis=0)
    return none


def _cameras(points: Floats, edges: Indices, origin: Floats) -> list[Floats]:
    """(4,) homogeneous places that the edges may point at: the origin, where they meet, and infinity."""
    start, end = points[edges[:: len(edges) // _SAMPLE + 1].T]
    along = end - start
    rows = np.concatenate([np.cross(np.eye(3), along[:, None]), np.cross(start, along)[..., None]], axis=2)
    squares = np.einsum("eij,eik->jk", rows, rows)
    parallel = np.linalg.eigh(squares[:3, :3])[1][:, 0]
    return [np.append(origin, 1), np.linalg.eigh(squares)[1][:, 0], np.append(parallel, 0)]


def _toward(points: Floats, camera: Floats) -> Floats:
    return camera[:3] - camera[3] * points


def _is_pixel_grid(mesh: Shape, camera: Floats) -> bool:
    """Whether the camera sees all faces from one side, and about equally large."""
    toward = _toward(mesh.vertices[mesh.faces].mean(axis=1), camera)
    seen = (area_vectors(mesh) * toward).sum(axis=1) / lengths(toward).clip(min=1e-9) ** 3
    least, low, high = np.quantile(seen * np.sign(np.median(seen)), (0.03, 0.25, 0.75))
    return bool(least > 0 and high < 2 * low)


def _along_rays(points: Floats, edges: Indices, camera: Floats) -> Mask:
    start, end = points[edges.T]
    along, toward = end - start, unit(_toward((start + end) / 2, camera))
    return np.abs((along * toward).sum(axis=1)) > _JUMP * lengths(np.cross(along, toward))
