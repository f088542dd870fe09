import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from echomatch_core import EchoSettings, Shape
from echomatch_core.matching.embedding import round_trip
from echomatch_core.model.echo import Tiling, echo, soft_map
from echomatch_core.shapes.geodesics import distances_from
from echomatch_core.shapes.neighbourhoods import euclidean_neighbours, geodesic_neighbours

from builders import grid, joined

CPU = torch.device("cpu")


@given(st.integers(1, 200), st.integers(1, 90), st.integers(1, 80), st.integers(0, 99))
def test_tiles_equal_the_dense_product_in_value_and_gradient(m, n, size, seed):
    rng = np.random.default_rng(seed)
    points = rng.random((m, 3))
    similarity = torch.tensor(rng.uniform(-1, 1, (m, n)), requires_grad=True)
    weights = torch.tensor(rng.normal(size=(m, size)))
    near = torch.from_numpy(euclidean_neighbours(points, size))

    tiled = echo(soft_map(similarity, 0.1), soft_map(similarity.T, 0.1), Tiling.of(points, near.numpy(), CPU))
    dense = (torch.softmax(similarity / 0.1, 1) @ torch.softmax(similarity.T / 0.1, 1)).gather(1, near.clamp(min=0))
    dense = dense * (near >= 0)

    torch.testing.assert_close(tiled, dense)
    torch.testing.assert_close(*(torch.autograd.grad((rows * weights).sum(), similarity) for rows in (tiled, dense)))


def test_a_vertex_with_a_partner_returns_home_and_one_without_does_not():
    points = grid(10).vertices
    shared = points[:, 0] < 0
    similarity = -torch.cdist(torch.tensor(points), torch.tensor(points[shared]))
    tiling = Tiling.of(points, euclidean_neighbours(points, 1), CPU)
    returned = echo(soft_map(similarity, 0.005), soft_map(similarity.T, 0.005), tiling)[:, 0].numpy()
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
def test_a_click_gives_the_echo_that_the_network_computed(matcher, small_pair, settings):
    a, b = small_pair.a, small_pair.b
    match = matcher.match(a, b, EchoSettings(**dict(zip(EchoSettings.model_fields, settings, strict=True))))
    for vertex in range(0, len(a), 97):
        trip = round_trip(matcher.embedding(a), matcher.embedding(b), vertex, *settings)
        assert trip.echo == pytest.approx(match.echo_a[vertex], abs=1e-3)
        assert trip.back.sum() == pytest.approx(1, abs=1e-4)


def test_the_head_sees_no_echo_beyond_l(matcher):
    rows = torch.rand(30, 64, generator=torch.Generator().manual_seed(0)) / 64
    shown = matcher.model.head.echo_inputs(rows[:, :20], 0.03)
    assert shown[:, :11].max(dim=1).values == pytest.approx(2 * rows[:, :20].sum(dim=1), abs=1e-6)
