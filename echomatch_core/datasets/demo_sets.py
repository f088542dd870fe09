"""Collections that need no download: scans of the procedural animal, and specimens of it."""

from dataclasses import replace

import numpy as np

from echomatch_core.datasets.procedural import animal
from echomatch_core.datasets.scanner import Camera, Scan, depth_scan
from echomatch_core.geometry.mesh import unit
from echomatch_core.shapes.shape import Shape

_PIXEL = 0.0105  # which gives a view about 2,500 vertices


def scans_around(poses: list[Shape], pixel: float = _PIXEL) -> list[Scan]:
    """One of each pose, from cameras on an arc over its back, so that each shares much only with those beside it."""
    rng, scans = np.random.default_rng(0), []
    for number, (pose, angle) in enumerate(zip(poses, np.linspace(-0.35, 2.75, len(poses)), strict=True)):
        scan = depth_scan(
            pose, Camera(unit(np.array([0.25 * (-1) ** number, -np.sin(angle), np.cos(angle)])), pixel), rng
        )
        assert scan is not None  # the body fills hundreds of pixels
        scans.append(scan)
    return scans


def demo_views(count: int) -> list[Shape]:
    body = animal()
    scans = scans_around([body.posed(number) for number in range(count)])
    return [replace(scan.shape, name=f"view {number}") for number, scan in enumerate(scans, 1)]


def demo_specimens(count: int) -> list[Shape]:
    """Whole animals of different proportions, in one stance."""
    return [replace(animal(seed, 3000).posed(0), name=f"specimen {seed + 1}") for seed in range(count)]
