"""DINOv2 features on a mesh: draw it from many sides, and give each vertex the mean of the patches that show it."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import torch
from scipy.spatial import ConvexHull, KDTree
from scipy.spatial.distance import cdist
from torch.nn import functional

from echomatch_core.arrays import Floats
from echomatch_core.geometry.axes import axis_vector, upright
from echomatch_core.geometry.mesh import area_vectors, sum_at_vertices, unit
from echomatch_core.model.config import DinoConfig
from echomatch_core.model.features.cameras import SETTINGS, ViewSetting, camera_axes
from echomatch_core.model.features.dino_network import load_network, network_folder, patch_tokens
from echomatch_core.model.features.rendering import Frames, pixels_of_vertices, render
from echomatch_core.progress import Progress, silent, tracked
from echomatch_core.shapes.disk_cache import cached, key_of
from echomatch_core.shapes.shape import Shape

_PIXELS_AT_ONCE = {"cpu": 200_000, "gpu": 7_000_000}


def cached_dino(mesh: Shape, config: DinoConfig, device: torch.device, progress: Progress = silent) -> Floats:
    """(m, c) `dino_features`, kept on disk by the geometry and the settings."""
    setting = SETTINGS[config.setting]
    key = key_of(mesh.digest, setting, config.up)
    arrays = cached("dino", key, lambda: {"features": dino_features(stood_up(mesh, config), setting, device, progress)})
    return arrays["features"]


def stood_up(mesh: Shape, config: DinoConfig) -> Shape:
    return Shape(mesh.vertices @ upright(axis_vector(config.up)).T, mesh.faces, name=mesh.name)


def training_setting(config: DinoConfig) -> ViewSetting:
    """Every second camera, which halves the cost of a piece and makes its features harder to read."""
    setting = SETTINGS[config.setting]
    return replace(setting, angles=setting.angles[::2])


def dino_features(mesh: Shape, setting: ViewSetting, device: torch.device, progress: Progress = silent) -> Floats:
    """(m, c) float32, of a mesh that has +y up. A vertex that no view sees copies the nearest that one does."""
    network = load_network(network_folder(setting.network, progress), setting.channels, device)
    reach = setting.reach * _diameter(_in_unit_box(mesh))
    total = torch.zeros(len(mesh), setting.channels, device=device)
    views = torch.zeros(len(mesh), 1, device=device)
    for frames in _batches(mesh, setting, device, progress):
        pixels, seen = pixels_of_vertices(frames, reach)
        grid = (2 * pixels[:, :, None] + 1) / setting.pixels - 1
        tokens = patch_tokens(network, frames.pictures, setting)
        sampled = functional.grid_sample(tokens, grid, padding_mode="border", align_corners=False)[..., 0]
        total += torch.einsum("vcm,vm->mc", sampled, seen / sampled.square().sum(dim=1).sqrt())
        views += seen.sum(dim=0)[:, None]
    features, known = (setting.gain * total / views.clamp(min=1)).cpu().numpy(), views[:, 0].cpu().numpy() > 0
    if known.any():
        features[~known] = features[known][KDTree(mesh.vertices[known]).query(mesh.vertices[~known])[1]]
    return features


def pictures(mesh: Shape, config: DinoConfig, device: torch.device) -> np.ndarray:
    """(v, p, p, 3) uint8: what the network is shown of the mesh."""
    batches = _batches(stood_up(mesh, config), SETTINGS[config.setting], device, silent)
    return torch.cat([frames.pictures for frames in batches]).cpu().numpy()


def _batches(mesh: Shape, setting: ViewSetting, device: torch.device, progress: Progress) -> Iterator[Frames]:
    arrays = _in_unit_box(mesh), unit(sum_at_vertices(mesh, area_vectors(mesh))), camera_axes(setting.angles)
    points, normals, axes = (torch.tensor(array, dtype=torch.float32, device=device) for array in arrays)
    faces = torch.tensor(mesh.faces, device=device)
    at_once = max(1, _PIXELS_AT_ONCE["cpu" if device.type == "cpu" else "gpu"] // setting.pixels**2)
    for some in tracked(axes.split(at_once), "Showing DINOv2 the shape", progress):
        yield render(points, normals, faces, some, setting)


def _in_unit_box(mesh: Shape) -> Floats:
    low, high = mesh.vertices.min(axis=0), mesh.vertices.max(axis=0)
    return (mesh.vertices - (low + high) / 2) / np.linalg.norm(high - low)


def _diameter(points: Floats) -> float:
    """The largest distance between two points, which are both on the hull. "QJ" lets that be flat."""
    hull = points[ConvexHull(points, qhull_options="QJ").vertices] if len(points) > 100 else points
    return max(float(cdist(rows, hull).max()) for rows in np.array_split(hull, len(hull) // 1024 + 1))
