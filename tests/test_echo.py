from unittest.mock import patch

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from echomatch_core import EchoSettings, Shape
from echomatch_core.geometry.geodesics import distances_from
from echomatch_core.geometry.mesh import unit
from echomatch_core.geometry.neighbourhoods import euclidean_neighbours, geodesic_neighbours
from echomatch_core.maps.embedding import round_trip
from echomatch_core.model import slabs, soft_maps
from echomatch_core.model.echo import echoes as both_echoes
from echomatch_core.model.soft_maps import SoftMap
from echomatch_core.model.tiling import Tiling

from builders import grid, joined

CPU = torch.device("cpu")


def echoes(a, b, temperature, tiling):
    other = Tiling.of(np.zeros((len(b), 3)), np.zeros((len(b), 1), dtype=int), CPU)
    return both_echoes(SoftMap.both(a[tiling.order], b[other.order], temperature), (tiling, other))[0]


def dense_echoes(a, b, temperature, near):
    logits = a @ b.T / temperature
    return (logits.softmax(1) @ logits.T.softmax(1)).gather(1, near.clamp(min=0)) * (near >= 0)


@given(st.integers(1, 300), st.integers(1, 300), st.integers(1, 80), st.integers(0, 99), st.booleans())
def test_tiles_and_slabs_equal_the_dense_product_in_value_and_gradient(m, n, size, seed, as_a_gpu):
    rng = np.random.default_rng(seed)
    points, rows = rng.random((m, 3)), rng.choice(m, rng.integers(1, m + 1)) if seed % 2 else np.arange(m)
    given = [
        torch.tensor(x, requires_grad=True)
        for x in (unit(rng.normal(size=(m, 5))), unit(rng.normal(size=(n, 5))), [0.1])
    ]
    weights, near = torch.tensor(rng.normal(size=(len(rows), size))), euclidean_neighbours(points, size)
    add = (lambda *given: Tiling.add_all_products(*given[:-1])) if as_a_gpu else Tiling.add_products

    with patch.dict(slabs.slab_entries, cpu=5000), patch.object(Tiling, "add_products", add):
        tiled = echoes(*given, Tiling.of(points, near[rows], CPU, rows))
        ours = torch.autograd.grad((tiled * weights).sum(), given)
    dense = dense_echoes(*given, torch.from_numpy(near))[rows]

    torch.testing.assert_close(tiled, dense, rtol=1e-5, atol=1e-7)
    torch.testing.assert_close(ours, torch.autograd.grad((dense * weights).sum(), given), rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize(("temperature", "kept"), [(1e-3, (0, 0.2)), (0.03, (0.1, 0.6)), (0.3, (0.99, 1))])
@pytest.mark.parametrize("bound", [soft_maps.DROPPED, 0.005])
def test_the_mass_that_is_dropped_is_bounded_and_so_is_the_loss_to_the_echo(temperature, kept, bound, monkeypatch):
    monkeypatch.setattr(soft_maps, "DROPPED", bound)
    points = [unit(np.random.default_rng(count).normal(size=(count, 3))) for count in (1500, 1900)]
    points[1] = points[1][points[1][:, 0] > -0.5]
    near = [euclidean_neighbours(own, 30) for own in points]
    tilings = [Tiling.of(own, neighbours, CPU) for own, neighbours in zip(points, near, strict=True)]
    a, b = map(torch.tensor, points)
    there, back = SoftMap.both(a[tilings[0].order], b[tilings[1].order], temperature)

    whole = (a[tilings[0].order] @ there.other.T / temperature).softmax(dim=1)
    is_kept = there.reaches.T.repeat_interleave(slabs.tile_size(len(b), CPU), dim=1)[:, : len(b)]
    assert (whole * ~is_kept).sum(dim=1).max() <= bound and kept[0] <= is_kept.double().mean() <= kept[1]
    lost = dense_echoes(a, b, temperature, torch.from_numpy(near[0])) - both_echoes((there, back), tilings)[0]
    assert lost.min() > -1e-8 and lost.sum(dim=1).max() <= bound


def test_a_vertex_with_a_partner_returns_home_and_one_without_does_not():
    points = grid(10).vertices
    shared, features = points[:, 0] < 0, torch.tensor(unit(points + np.array([0, 1, 0])))
    returned = echoes(features, features[shared], 1e-4, Tiling.of(points, euclidean_neighbours(points, 1), CPU))
    assert returned[shared].min() > 0.99
    assert returned[~shared].max() < 0.01


def test_geodesic_neighbourhoods_do_not_leak_between_parts_that_touch():
    sheet = grid(12)
    both = joined(sheet, Shape(sheet.vertices + np.array([0, 0.01, 0]), sheet.faces))
    assert (euclidean_neighbours(both.vertices, 9)[: len(sheet)] >= len(sheet)).any()
    near = geodesic_neighbours(both, 200)[: len(sheet)]
    assert (near[:, : len(sheet)] < len(sheet)).all() and (near[:, len(sheet) :] == -1).all()


def test_geodesic_neighbours_are_the_nearest_in_order(small_pair):
    rows = np.arange(0, len(small_pair.a), 37)
    distances = distances_from(small_pair.a, rows)
    found = np.take_along_axis(distances, geodesic_neighbours(small_pair.a, 50, rows), 1)
    np.testing.assert_array_equal(found, np.sort(distances)[:, :50])


@pytest.mark.parametrize("settings", [(128, 0.03, "euclidean"), (5, 0.1, "geodesic"), (1024, 0.01, "euclidean")])
def test_a_click_gives_the_echo_that_the_network_computed(matcher, body_matcher, small_pair, settings):
    a, b = small_pair.a, small_pair.b
    for own, within in ((body_matcher, 1e-3), (matcher, 2e-2)):  # default's soft maps keep their largest entries
        match = own.match(a, b, EchoSettings(**dict(zip(EchoSettings.model_fields, settings, strict=True))))
        for vertex in range(0, len(a), 97):
            trip = round_trip(*match.embeddings, vertex, *settings)
            assert trip.echo == pytest.approx(match.echo_a[vertex], abs=within)
            assert trip.back.sum() == pytest.approx(1, abs=1e-4)


def test_the_head_sees_no_echo_beyond_l(body_matcher):
    rows = torch.rand(30, 64, generator=torch.Generator().manual_seed(0)) / 64
    shown = body_matcher.model.head.echo_inputs(rows[:, :20], torch.tensor([0.03]))
    assert shown[:, :11].max(dim=1).values == pytest.approx(2 * rows[:, :20].sum(dim=1), abs=1e-6)
