"""Timings, beside the paper's dense formulation in the same run."""

import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor

from echomatch_core.datasets.demo import cut_pair
from echomatch_core.matching.matcher import Matcher
from echomatch_core.model.echo import Tiling, echo, soft_map
from echomatch_core.shapes.neighbourhoods import euclidean_neighbours
from echomatch_core.shapes.operators import compute_operators

_NEIGHBOURS = 64


@dataclass(frozen=True)
class Timing:
    work: str
    seconds: float
    dense: float | None = None


def _dense_echo(there: Tensor, back: Tensor, neighbours: Tensor) -> Tensor:
    return (there @ back).gather(1, neighbours)


def run_benchmark(vertices: int, repeats: int, device: str | None) -> tuple[str, list[Timing]]:
    pair, matcher = cut_pair(0, vertices), Matcher("default", device)
    encodings, place = [matcher.encode(shape) for shape in (pair.a, pair.b)], matcher.model.device
    meshes = [encoding.working.shape for encoding in encodings]
    a, b = (torch.nn.functional.normalize(encoding.surface.features, dim=1) for encoding in encodings)
    maps = [soft_map(s, matcher.model.temperature.item()).requires_grad_() for s in (a @ b.T, b @ a.T)]
    near = [euclidean_neighbours(mesh.vertices, _NEIGHBOURS) for mesh in meshes]
    tiled = [partial(echo, tiling=Tiling.of(m.vertices, n, place)) for m, n in zip(meshes, near, strict=True)]
    dense = [partial(_dense_echo, neighbours=torch.from_numpy(n).to(place)) for n in near]

    def timed(work: Callable[[], object]) -> float:
        times = []
        for _ in range(repeats + 1):  # the first warms up
            started = time.perf_counter()
            work()
            torch.zeros(1, device=place).item()  # waits for a GPU
            times.append(time.perf_counter() - started)
        return statistics.median(times[1:])

    def echoes(ways: list, backward: bool) -> None:
        with torch.set_grad_enabled(backward):
            total = ways[0](*maps).sum() + ways[1](*maps[::-1]).sum()
        if backward:
            torch.autograd.grad(total, maps)

    timings = [
        Timing(work, timed(partial(echoes, tiled, backward)), timed(partial(echoes, dense, backward)))
        for work, backward in ((f"Both echoes, l = {_NEIGHBOURS}", False), ("The same with their gradients", True))
    ]
    eigenpairs = matcher.model.config.eigenpairs
    timings += [
        Timing("Operators of both shapes", timed(lambda: [compute_operators(mesh, eigenpairs) for mesh in meshes])),
        Timing("A match with default, operators cached", timed(lambda: Matcher(matcher.model).match(pair.a, pair.b))),
        Timing("The same pair again, as a slider does", timed(lambda: matcher.match(pair.a, pair.b))),
    ]
    sizes = f"{len(meshes[0]):,} against {len(meshes[1]):,} vertices"
    return f"{sizes}, on {place.type} with {torch.get_num_threads()} threads; medians of {repeats}.", timings
