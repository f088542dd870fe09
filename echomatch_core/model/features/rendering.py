"""Grey pictures of a mesh from many cameras at once, in plain tensor operations: no display, nothing compiled."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from echomatch_core.model.features.cameras import ViewSetting

_GREY, _SPECULAR, _SHININESS = 0.8, 0.01, 64
_TINT = (1, 1, 1.25)  # of the light from the camera
_FILLED = 0.94  # of a fitted picture's width or height
_EMPTY = torch.iinfo(torch.int32).max


@dataclass(frozen=True, eq=False)
class Frames:
    """Of v cameras and m vertices, with p pixels a side. Points are in each camera's own axes."""

    pictures: Tensor  # (v, p, p, 3) uint8, on white
    surface: Tensor  # (v, p * p, 3) the point that each pixel shows; infinite for the background
    vertices: Tensor  # (v, m, 3)
    places: Tensor  # (v, m, 2) each vertex's column and row; a pixel's centre is at a whole number


def render(points: Tensor, normals: Tensor, faces: Tensor, axes: Tensor, setting: ViewSetting) -> Frames:
    """`points` lie about the centre of their bounding box, whose diagonal is 1; `axes` are (v, 3, 3)."""
    size, views = setting.pixels, len(axes)
    local = points @ axes.mT - points.new_tensor([0, 0, setting.distance])
    depth = -local[..., 2]
    rays = local[..., :2] / depth[..., None] * points.new_tensor([1, -1])
    if setting.fitted:
        low, high = rays.aminmax(dim=1, keepdim=True)
        rays = (rays - (low + high) / 2) * (2 * _FILLED / (high - low).amax(dim=2, keepdim=True))
    places = (rays + 1) * (size / 2) - 0.5

    pixel, face, weights = _nearest_faces(places[:, faces], depth[:, faces], size)
    view, corners = (pixel // size**2)[:, None], faces[face]
    shown = (local[view, corners] * weights[..., None]).sum(dim=1)
    facing = functional.normalize(((normals @ axes.mT)[view, corners] * weights[..., None]).sum(dim=1), dim=1)
    cosine = (facing * functional.normalize(-shown, dim=1)).sum(dim=1, keepdim=True).clamp(min=0)  # lit on one side
    gloss = _SPECULAR * (2 * cosine**2 - 1).clamp(min=0.3) ** _SHININESS
    colours = _GREY * (setting.ambient + (1 - setting.ambient) * cosine * points.new_tensor(_TINT)) + gloss

    pictures = torch.full((views * size**2, 3), 255, dtype=torch.uint8, device=points.device)
    pictures[pixel] = (255 * colours.clamp(0, 1)).round().to(torch.uint8)
    surface = points.new_full((views * size**2, 3), torch.inf)
    surface[pixel] = shown
    return Frames(pictures.view(views, size, size, 3), surface.view(views, -1, 3), local, places)


def _nearest_faces(corners: Tensor, depths: Tensor, size: int) -> tuple[Tensor, Tensor, Tensor]:
    """The covered pixels, numbered through all views; the face that each shows; its (c, 3) weights there.

    Args:
        corners: (v, f, 3, 2) in pixels.
        depths: (v, f, 3).
    """
    views, count = corners.shape[:2]
    corners, depths = corners.flatten(0, 1), depths.flatten(0, 1)
    first = corners.amin(dim=1).ceil().clamp(0, size).long()
    extent = (corners.amax(dim=1).floor().clamp(-1, size - 1).long() - first + 1).clamp(min=0)
    boxed = extent.prod(dim=1)
    owner = torch.repeat_interleave(boxed)  # one entry for each pixel of each face's box
    number, width = torch.arange(len(owner), device=owner.device) - (boxed.cumsum(0) - boxed)[owner], extent[owner, 0]
    at = first[owner] + torch.stack([number % width, number // width], dim=1)

    x, y = (corners[owner] - at[:, None]).unbind(dim=2)
    areas = x.roll(-1, 1) * y.roll(-2, 1) - x.roll(-2, 1) * y.roll(-1, 1)
    flat = areas / areas.sum(dim=1, keepdim=True)
    inside = (flat >= -1e-5).all(dim=1).nonzero()[:, 0]  # false for the NaN of a face seen edge on
    owner, at, weights = owner[inside], at[inside], flat[inside] / depths[owner[inside]]
    depth = 1 / weights.sum(dim=1)

    def least(cells: Tensor, keys: Tensor) -> Tensor:
        return keys.new_full((views * size**2,), _EMPTY).scatter_reduce_(0, cells, keys, "amin")

    # The nearest depth, then the first hit that has it: in 32 bits, since MPS on macOS 14 has no minimum of 64.
    cells, bits = (owner // count * size + at[:, 1]) * size + at[:, 0], depth.view(torch.int32)  # which sort alike
    front = (bits == least(cells, bits)[cells]).nonzero()[:, 0]
    nearest = least(cells[front], front.int())
    pixel = (nearest != _EMPTY).nonzero()[:, 0]
    hit = nearest[pixel].long()
    return pixel, owner[hit] % count, weights[hit] * depth[hit, None]


def pixels_of_vertices(frames: Frames, reach: float) -> tuple[Tensor, Tensor]:
    """(v, m, 2) the pixel that shows the point nearest to each vertex, and (v, m) whether that is within reach."""
    size, steps = frames.pictures.shape[1], torch.arange(-2, 3, device=frames.places.device)
    around = (frames.places.round().long()[:, :, None] + torch.cartesian_prod(steps, steps)).clamp(0, size - 1)
    cells = (around[..., 1] * size + around[..., 0]).flatten(1)
    shown = frames.surface.gather(1, cells[..., None].expand(-1, -1, 3)).unflatten(1, around.shape[1:3])
    gaps, best = (shown - frames.vertices[:, :, None]).square().sum(dim=3).min(dim=2)
    return around.gather(2, best[..., None, None].expand(-1, -1, 1, 2))[:, :, 0], gaps <= reach**2
