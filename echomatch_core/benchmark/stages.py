"""The paper's network, stage by stage: ours beside the dense baseline, with the same weights and inputs."""

import uuid
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from echomatch_core.benchmark import dense
from echomatch_core.benchmark.costs import Line
from echomatch_core.benchmark.meter import Meter
from echomatch_core.datasets.demo import sized_pair
from echomatch_core.datasets.truth import Pair
from echomatch_core.geometry.operators import gradient_matrices
from echomatch_core.matching.matcher import Matcher
from echomatch_core.model.echomatch import EchoMatch
from echomatch_core.model.encoding import encode
from echomatch_core.model.surface import Surface
from echomatch_core.shapes.operators import compute_operators
from echomatch_core.shapes.shape import Shape
from echomatch_core.training.optimisers import make_optimisers
from echomatch_core.training.pair_objective import ReadyShape, pair_terms
from echomatch_core.training.preset import load_preset

MOST_DENSE = 5000  # vertices; beyond, the dense products take minutes and gigabytes
_UNSIMPLIFIED = 25_000


class PaperPair:
    """A pair, ready for both ways of computing. The weights are random, which is the worst case for ours."""

    def __init__(self, pair: Pair, device: torch.device) -> None:
        preset = load_preset("paper")
        assert preset.pairs is not None
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(0)
            self.model = EchoMatch(preset.model).to(device).eval()
        self.pair, self.stage, self.size = pair, preset.pairs, preset.model.neighbours
        self.shapes = [ReadyShape.of(self.model, shape) for shape in (pair.a, pair.b)]
        own = [shape.geometry for shape in self.shapes]
        self.meshes, self.bases = [g.working.shape for g in own], [g.basis for g in own]
        self.points = [torch.tensor(mesh.vertices, dtype=torch.float32, device=device) for mesh in self.meshes]
        self.gradients = [_sparse_gradients(mesh, device) for mesh in self.meshes]
        self.neighbours = [torch.from_numpy(g.neighbours("euclidean", self.size)).long().to(device) for g in own]

    def our_loss(self) -> Tensor:
        terms = pair_terms(self.model, self.pair, self.shapes, self.stage, self.size, lambda p, n, _: (p, n))
        return torch.stack(list(terms.losses.values())).sum()

    def dense_loss(self) -> Tensor:
        truth, device = self.pair.truth, self.model.device
        overlaps = [torch.tensor(side.overlap, device=device) for side in (truth.a, truth.b)]
        pairs = torch.tensor(truth.a.sources, device=device), torch.tensor(truth.a.targets, device=device)
        return dense.loss(self.model, self.points, self.bases, self.gradients, self.neighbours, overlaps, pairs)


def _sparse_gradients(mesh: Shape, device: torch.device) -> dense.Gradients:
    def as_tensor(matrix: sparse.coo_matrix) -> Tensor:
        places = torch.from_numpy(np.stack([matrix.row, matrix.col]))
        values = torch.from_numpy(matrix.data).float()
        return torch.sparse_coo_tensor(places, values, matrix.shape, check_invariants=True).coalesce().to(device)

    dx, dy = gradient_matrices(mesh)
    return as_tensor(dx.tocoo()), as_tensor(dy.tocoo())


@torch.no_grad()
def matching_lines(own: PaperPair, meter: Meter) -> Iterator[Line]:
    model, geometries, sides = own.model, [shape.geometry for shape in own.shapes], range(2)

    def features() -> list[Tensor]:
        return [model.extractor(own.points[side], own.bases[side]) for side in sides]

    def dense_features() -> list[Tensor]:
        return [dense.network(model.extractor, own.points[s], own.bases[s], own.gradients[s]) for s in sides]

    def dense_echoes(a: Tensor, b: Tensor) -> list[Tensor]:
        return dense.echoes(*dense.soft_maps(a, b, model.temperature), own.neighbours)

    def dense_head(echoes: list[Tensor]) -> list[Tensor]:
        return [dense.overlap_logits(model, echoes[s], own.bases[s], own.gradients[s]) for s in sides]

    def whole() -> None:
        """With nothing kept in memory: new shapes, and a new matcher, which finds the operators on disk."""
        Matcher(model).match(replace(own.pair.a, name=uuid.uuid4().hex), replace(own.pair.b, name=uuid.uuid4().hex))

    surfaces = [Surface(values, geometry.border) for values, geometry in zip(features(), geometries, strict=True)]
    tilings = [geometry.tiling("euclidean", own.size) for geometry in geometries]
    outputs, both = model(*surfaces, *tilings), [surface.features for surface in surfaces]
    maps = dense.soft_maps(both[0], both[1], model.temperature)
    yield meter.line(
        "Operators, when not cached", lambda: [compute_operators(m, model.config.eigenpairs) for m in own.meshes]
    )
    yield meter.line("Features", features, dense_features)
    yield meter.line("Soft maps and echoes", lambda: model(*surfaces, *tilings), lambda: dense_echoes(*both))
    yield meter.line(
        "Head",
        lambda: [model.overlap_logits(outputs[s], own.bases[s], own.size) for s in sides],
        lambda: dense_head([output.echo for output in outputs]),
    )
    yield meter.line("A match, operators cached", whole, lambda: dense_head(dense_echoes(*dense_features())))
    products = meter.line(
        "The same, against the two dense products alone", whole, lambda: dense.echoes(*maps, own.neighbours)
    )
    yield replace(products, target="3 times as fast")


def training_line(own: PaperPair, meter: Meter) -> Line:
    (optimiser,) = make_optimisers(own.model.train(), own.stage)

    def step(loss: Tensor) -> None:
        optimiser.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(own.model.parameters(), 1.0)
        optimiser.step()
        own.model.keep_times_positive()

    line = meter.line("A training step of 'paper'", lambda: step(own.our_loss()), lambda: step(own.dense_loss()))
    return replace(line, target="4 times as fast")


@torch.no_grad()
def echo_line(count: int, meter: Meter) -> Line:
    """Of two cuts that are not simplified, with the features of `psmal-xyz` and all its cues, at the paper's l."""
    pair, matcher = sized_pair(count, count), Matcher("psmal-xyz", str(meter.device), simplify=False)
    model, size = matcher.model, load_preset("paper").model.neighbours
    assert isinstance(model, EchoMatch)
    a, b = (encode(model, shape, simplify=False) for shape in (pair.a, pair.b))
    tilings = [own.geometry.tiling("euclidean", size) for own in (a, b)]
    ours = meter.once(lambda: model(a.surface, b.surface, *tilings))
    title, target = f"Soft maps and echoes, {count:,} against {count:,}", "3 s" * (count == _UNSIMPLIFIED)
    if count > MOST_DENSE:
        return Line(title, ours, target=target)
    near = [torch.from_numpy(own.geometry.neighbours("euclidean", size)).long().to(meter.device) for own in (a, b)]
    features = a.surface.features, b.surface.features
    return Line(title, ours, meter.once(lambda: dense.echoes(*dense.soft_maps(*features, model.temperature), near)))


def unsimplified_line(meter: Meter) -> Line:
    """A whole match, with nothing cached."""
    matcher, warming = Matcher("default", str(meter.device), simplify=False), sized_pair(1000, 1000)
    matcher.match(warming.a, warming.b)
    pair = sized_pair(_UNSIMPLIFIED, _UNSIMPLIFIED)
    cost = meter.once(lambda: matcher.match(pair.a, pair.b))
    return Line(f"A match by default, unsimplified, {_UNSIMPLIFIED:,} against {_UNSIMPLIFIED:,}", cost, target="3 s")
