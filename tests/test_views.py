import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from echomatch_core import Shape
from echomatch_core.geometry.mesh import surface_area
from echoviewer.views import colours
from echoviewer.views.placement import Placement, Rect
from echoviewer.views.regions import region_field, split

from builders import sphere

BALL = sphere(2)


@given(st.integers(0, 999), st.integers(0, 3))
def test_splitting_keeps_the_surface_and_gives_each_face_one_region(seed, count):
    fields = tuple(np.random.default_rng(seed).normal(size=(count, len(BALL))))
    parts = split(len(BALL), BALL.faces, fields)
    assert surface_area(Shape(parts.blend @ BALL.vertices, parts.faces)) == pytest.approx(surface_area(BALL))
    for bit, field in enumerate(fields):
        middles = (parts.blend @ field)[parts.faces].mean(axis=1)
        assert_array_equal(np.tile(middles[:, None] > 0, 3), parts.region[parts.faces] >> bit & 1)


@given(st.integers(0, 999))
def test_a_smooth_border_moves_no_vertex_across_it(seed):
    inside = np.random.default_rng(seed).random(len(BALL)) < 0.3
    assert_array_equal(region_field(BALL, inside) > 0, inside)


def test_the_neutral_colours_differ_in_lightness_alone():
    lightness = [np.dot(c, (0.21, 0.72, 0.07)) for c in (colours.OUTSIDE, colours.NO_TRUTH, colours.BACK)]
    assert min(abs(a - b) for a, b in itertools.combinations(lightness, 2)) > 0.25


def test_no_transferred_colour_passes_for_a_neutral_one(small_pair):
    palette = colours.place_colours(small_pair.b, small_pair.b.vertices)
    assert np.ptp(palette, axis=1).min() > 0.25
    assert 0.45 < (palette @ (0.21, 0.72, 0.07)).min() < (palette @ (0.21, 0.72, 0.07)).max() < 0.84


def test_picking_finds_the_front_vertex():
    placement = Placement(BALL, Rect(0, 0, 400, 400), np.eye(3), 150, (200, 200))
    front, back = np.flatnonzero(BALL.vertices[:, 2] > 0.3), np.flatnonzero(BALL.vertices[:, 2] < -0.3)
    assert [placement.vertex_at(x + 1, y + 1) for x, y, _ in placement.project()[front]] == front.tolist()
    assert placement.visible(front).all() and not placement.visible(back).any()
    assert placement.vertex_at(5, 5) is None
    assert placement.vertex_at(352, 200) == BALL.vertices[:, 0].argmax()  # two pixels off its edge
