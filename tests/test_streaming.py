"""The fast paths give the dense formulation's numbers, in little memory, and never wait for a device."""

from unittest.mock import patch

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from echomatch_core import EchoSettings, Matcher
from echomatch_core.benchmark.stages import PaperPair
from echomatch_core.datasets.demo import cut_pair
from echomatch_core.evaluation.metrics import score
from echomatch_core.geometry.neighbourhoods import euclidean_neighbours
from echomatch_core.geometry.searches import columns, k_nearest
from echomatch_core.matching.match import ARRAY_NAMES
from echomatch_core.model import echo as echo_module
from echomatch_core.model.diffusion_net import Dropout
from echomatch_core.model.echomatch import EchoMatch
from echomatch_core.model.losses import pair_contrast
from echomatch_core.model.products import Linear, product
from echomatch_core.model.sides import both_sides
from echomatch_core.model.slabs import slab_entries
from echomatch_core.model.surface import Surface
from echomatch_core.model.tiling import Tiling
from echomatch_core.registration.echoes import nearest_on
from echomatch_core.shapes.remeshing import subdivided
from echomatch_core.training.preset import load_preset

CPU = torch.device("cpu")


def gradients(own, loss):
    return dict(
        zip(dict(own.model.named_parameters()), torch.autograd.grad(loss, list(own.model.parameters())), strict=True)
    )


def assert_gradients_agree(ours, theirs):
    for name, expected in theirs.items():
        assert (ours[name].cpu() - expected).norm() <= 0.02 * expected.norm() + 1e-6, name


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_a_training_step_has_the_dense_baselines_loss_and_gradients(small_pair, device):
    own, plain = PaperPair(small_pair, torch.device(device)), PaperPair(small_pair, CPU)
    with patch.dict(slab_entries, cpu=300_000, gpu=300_000):
        ours = own.our_loss()
        found = gradients(own, ours)
    theirs = plain.dense_loss()
    assert ours.item() == pytest.approx(theirs.item(), rel=1e-4)
    assert_gradients_agree(found, gradients(plain, theirs))


def test_a_step_reads_nothing_back_from_its_device(small_pair):
    """A tensor on "meta" has no values, so any look at one is an error, as is mixing it with the CPU's."""
    own = PaperPair(small_pair, CPU)
    own.model.to("meta").train()
    own.shapes = [
        type(shape).of(own.model, given) for shape, given in zip(own.shapes, (small_pair.a, small_pair.b), strict=True)
    ]
    own.our_loss().backward()
    assert all(weight.grad.is_meta for weight in own.model.parameters())


def test_a_gpus_search_for_a_registered_vertexs_like_finds_what_the_cpus_does():
    queries, among = (np.random.default_rng(count).random((count, 6), dtype=np.float32) for count in (300, 500))
    with patch.dict(slab_entries, cpu=40_000):
        found, gaps = nearest_on(CPU, queries, among, 12)
    expected = k_nearest(columns(queries), columns(among), 12)
    assert (found == expected[0]).all() and np.allclose(gaps, expected[1], atol=1e-6)


def test_both_sides_leave_torchs_threads_as_they_were():
    before = torch.get_num_threads()
    torch.set_num_threads(4)
    try:
        with torch.no_grad():
            assert both_sides(lambda side: (side, torch.get_num_threads()), "ab", CPU) == (("a", 2), ("b", 2))
            with pytest.raises(ZeroDivisionError):
                both_sides(lambda side: 1 / side, (1, 0), CPU)
        assert torch.get_num_threads() == 4
    finally:
        torch.set_num_threads(before)


@pytest.fixture(scope="module")
def matcher(body_matcher):
    """Only a model whose features are compared densely works in slabs."""
    return body_matcher


@pytest.fixture(scope="module")
def small_match(matcher, small_pair):
    return matcher.match(small_pair.a, small_pair.b)


class Largest(TorchDispatchMode):
    entries = 0

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        result = function(*args, **(kwargs or {}))
        self.entries = max(self.entries, result.numel() if isinstance(result, torch.Tensor) else 0)
        return result


@pytest.mark.parametrize("count", [1500, 4500])
def test_no_array_grows_with_the_product_of_the_sizes(matcher, count):
    rng = np.random.default_rng(0)
    points, features = rng.random((count, 2)), torch.tensor(rng.normal(size=(count, 8)), dtype=torch.float32)
    surface, tiling = Surface(features, features[:, 0].abs()), Tiling.of(points, euclidean_neighbours(points, 8), CPU)
    with patch.dict(slab_entries, cpu=500_000), torch.no_grad(), Largest() as largest:
        matcher.model(surface, surface, tiling, tiling)
    assert largest.entries < 600_000


@pytest.mark.parametrize("name", ["default", "bodies"])
def test_with_no_simplification_every_vertex_is_computed_on(name):
    pair = cut_pair(2, 4000)
    dense, matcher = subdivided(pair.a), Matcher(name, "cpu", refine=False, simplify=False)
    assert len(matcher.encode(dense).working.shape) == len(dense) > 6000
    match = matcher.match(dense, pair.b)
    gaps = pair.b.vertices[match.nearest_a_to_b[pair.truth.a.sources]] - pair.b.vertices[pair.truth.a.targets]
    assert np.linalg.norm(gaps, axis=1).mean() < 0.04


def test_training_keeps_nothing_that_grows_with_the_product_of_the_sizes():
    def kept(count):
        rng, sizes = np.random.default_rng(0), {}
        points, features = rng.random((count, 2)), torch.tensor(rng.normal(size=(count, 8)), dtype=torch.float32)
        surface, every = Surface(features.requires_grad_(), features[:, 0].detach()), torch.arange(count)
        tiling = Tiling.of(points, euclidean_neighbours(points, 8), CPU)

        def pack(tensor):
            sizes[tensor.data_ptr()] = tensor.numel()
            return tensor

        with torch.autograd.graph.saved_tensors_hooks(pack, lambda tensor: tensor):
            outputs = EchoMatch(load_preset("paper").model)(surface, surface, tiling, tiling)
            loss = outputs[0].echo.sum() + pair_contrast(surface.unit, surface.unit, every, every)
        with patch.dict(slab_entries, cpu=200_000), Largest() as largest:
            loss.backward()
        assert largest.entries < 250_000
        return sum(sizes.values())

    assert kept(3000) < 3.1 * kept(1000)


@pytest.mark.parametrize(
    "error",
    [
        torch.OutOfMemoryError("CUDA out of memory."),
        RuntimeError("MPS backend out of memory (MPS allocated: 8.9 GB)"),
        RuntimeError("DefaultCPUAllocator: can't allocate memory: you tried to allocate 64 bytes."),
    ],
)
def test_out_of_memory_means_smaller_slabs(small_pair, small_match, monkeypatch, error):
    chances = echo_module.chances

    def scarce(logits, log_sum):
        if logits.numel() > 90_000:
            raise error
        return chances(logits, log_sum)

    monkeypatch.setattr(echo_module, "chances", scarce)
    with patch.dict(slab_entries):
        match = Matcher("bodies", "cpu").match(small_pair.a, small_pair.b)
        assert slab_entries["cpu"] <= 90_000
    np.testing.assert_allclose(match.overlap_a, small_match.overlap_a, atol=1e-3)


def test_a_smaller_l_gives_the_same_from_the_kept_echo(matcher, small_pair, monkeypatch):
    settings = EchoSettings(neighbours=20)
    fresh = Matcher("bodies", "cpu").match(small_pair.a, small_pair.b, settings)
    matcher.match(small_pair.a, small_pair.b, EchoSettings(neighbours=200))
    monkeypatch.setattr("echomatch_core.model.echomatch.echoes", None)
    np.testing.assert_allclose(
        matcher.match(small_pair.a, small_pair.b, settings).overlap_a, fresh.overlap_a, atol=1e-3
    )


def test_the_quick_layers_equal_torchs():
    generator = torch.Generator().manual_seed(0)
    layer, x = Linear(96, 160), torch.randn(700, 96, generator=generator, requires_grad=True)
    weights, inputs = torch.randn(700, 160, generator=generator), (x, layer.weight, layer.bias)
    ours, theirs = layer(x), torch.nn.functional.linear(*inputs)
    torch.testing.assert_close(ours, theirs, atol=1e-4, rtol=1e-4)
    torch.testing.assert_close(*(torch.autograd.grad(y, inputs, weights) for y in (ours, theirs)), atol=1e-3, rtol=1e-3)
    (alone,) = torch.autograd.grad(product(x.detach(), layer.weight.detach(), layer.bias).sum(), layer.bias)
    assert (alone == 700).all() and torch.allclose(product(x, layer.weight[None], layer.bias)[0], theirs, atol=1e-4)
    dropped = Dropout(0.2)(torch.ones(301, 333))
    assert dropped.unique().tolist() == [0, 1.25] and dropped.mean().item() == pytest.approx(1, abs=0.01)


@pytest.mark.gpu
@pytest.mark.parametrize("name", ["default", "psmal-xyz", "dpfm"])
def test_the_gpu_matches_as_the_cpu_does(name, small_pair):
    on_cpu, on_gpu = (Matcher(name, device).match(small_pair.a, small_pair.b) for device in ("cpu", "cuda"))
    for array in ARRAY_NAMES:
        assert np.isclose(getattr(on_cpu, array), getattr(on_gpu, array), atol=0.01, equal_nan=True).mean() > 0.95, (
            array
        )
    assert score(small_pair, on_gpu).iou == pytest.approx(score(small_pair, on_cpu).iou, abs=0.01)
