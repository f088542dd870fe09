"""Refinement, the user's fixes, and the measures of a map's quality."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from echomatch_core import EchoSettings, Hints, InputError, Match, Matcher, Shape
from echomatch_core.datasets.demo import cut_pair
from echomatch_core.datasets.procedural import animal
from echomatch_core.evaluation.map_quality import IDEAL, map_quality
from echomatch_core.evaluation.metrics import score, summarise
from echomatch_core.geometry.mesh import even_sample
from echomatch_core.maps.correspondence import Correspondence
from echomatch_core.registration.refine import refined
from echomatch_core.shapes.remeshing import subdivided
from echomatch_core.shapes.working import unchanged, working_copy

from builders import grid


def measured(a, b, match):
    return map_quality(working_copy(a, "centred"), working_copy(b, "centred"), match).figures


def test_refinement_lowers_the_error_and_the_flips_and_sharpens_the_overlap(body_matcher):
    pairs = [cut_pair(seed, 3000) for seed in (4, 5, 6)]
    rough, smooth = ([body_matcher.refining(on).match(pair.a, pair.b) for pair in pairs] for on in (False, True))
    before, after = (summarise(list(map(score, pairs, matches))) for matches in (rough, smooth))
    assert after["geodesic_error"] < 0.9 * before["geodesic_error"] and after["miou"] > before["miou"]
    flips = [
        sum(measured(p.a, p.b, m)["flipped"] for p, m in zip(pairs, matches, strict=True))
        for matches in (rough, smooth)
    ]
    assert flips[1] < flips[0] / 2


def test_an_overlap_that_came_from_a_registration_is_left_as_it_is(matcher, small_pair, small_match):
    assert_array_equal(matcher.refining(False).match(small_pair.a, small_pair.b).overlap_a, small_match.overlap_a)


def test_only_default_is_refined_unless_asked(small_pair, matcher, small_match):
    assert [Matcher(name).refine for name in (None, "psmal-xyz", "icp")] == [True, False, False]
    assert Matcher("icp", refine=True).match(small_pair.a, small_pair.b).provenance["refined"]
    tuned = matcher.match(small_pair.a, small_pair.b, EchoSettings(neighbours=4))
    assert_array_equal(tuned.nearest_a_to_b, small_match.nearest_a_to_b)


@pytest.fixture(scope="module")
def swapped_legs():
    """Two poses; a map that is right but for two legs, which it exchanges; the legs; their tips; the sides."""
    body = animal(3, 2500)
    x, y, z = body.skin.vertices.T
    legs = np.flatnonzero((y < 0.15) & (x > 0))
    opposite = np.linalg.norm(body.skin.vertices[legs, None] * (1, 1, -1) - body.skin.vertices, axis=2).argmin(axis=1)
    wrong = np.arange(2500)
    wrong[legs] = opposite
    tips = [legs[(-y[legs] + 9 * (side * z[legs] > 0)).argmax()] for side in (1, -1)]
    return [working_copy(body.posed(pose), "centred") for pose in (1, 6)], wrong, legs, tips, z > 0


def test_two_clicks_mend_two_legs_that_were_exchanged(swapped_legs):
    shapes, wrong, legs, tips, sides = swapped_legs
    rough, points = Correspondence(wrong, np.ones(2500)), shapes[1].shape.vertices
    alone, helped = (
        refined((rough, rough), shapes, np.array(pairs, int).reshape(-1, 2)) for pairs in ([], [(t, t) for t in tips])
    )
    before, after = ((sides[fixes[0].nearest] == sides)[legs].mean() for fixes in (alone, helped))
    assert before < 0.6 and after > 0.95
    assert np.linalg.norm(points[helped[0].nearest] - points, axis=1).mean() < 0.005
    assert (helped[0].applied(rough).overlap[legs] > 0.5).mean() > 0.9


def test_a_few_true_pairs_rescue_a_method_that_has_failed(small_pair):
    truth, matcher = small_pair.truth.a, Matcher("assignment")
    rows = even_sample(small_pair.a.vertices[truth.sources], 8)
    hints = Hints(tuple(zip(truth.sources[rows].tolist(), truth.targets[rows].tolist(), strict=True)))
    alone, helped = (matcher.match(small_pair.a, small_pair.b, hints=given) for given in (None, hints))
    assert score(small_pair, helped).geodesic_error < 0.06 < score(small_pair, alone).geodesic_error
    assert_array_equal(helped.a_to_b[truth.sources[rows]], truth.targets[rows])
    with pytest.raises(InputError, match="names vertex 99999"):
        matcher.match(small_pair.a, small_pair.b, hints=Hints(((0, 99999),)))


def test_a_fixed_pair_holds_on_a_simplified_mesh(matcher):
    pair = cut_pair(2, 4000)
    outside = np.flatnonzero(~pair.truth.a.overlap)[::150]
    hints = Hints(tuple((int(vertex), number) for number, vertex in enumerate(outside)))
    assert_array_equal(matcher.match(subdivided(pair.a), pair.b, hints=hints).a_to_b[outside], range(len(outside)))


def test_mirror_matches_a_mirror_image_as_the_shape_itself(matcher, small_pair, small_match):
    image = Shape(small_pair.b.vertices * (1, 1, -1), small_pair.b.faces)
    match = matcher.match(small_pair.a, image, hints=Hints(mirror=True))
    assert (match.nearest_a_to_b == small_match.nearest_a_to_b).mean() > 0.98
    assert np.median(np.abs(match.a.points - small_match.a.points * (1, 1, -1))) < 1e-4
    assert match.provenance["shapes"][1]["digest"] == image.digest


def of_grids(change, there=None, back=None):
    sheet = grid(20)
    own = np.arange(len(sheet))
    sides = (Correspondence(own if given is None else given, np.ones(400)) for given in (there, back))
    return map_quality(unchanged(sheet), unchanged(Shape(sheet.vertices * change, sheet.faces)), Match(*sides))


def test_an_isometry_is_perfect_at_any_scale():
    perfect = {"dirichlet": 1, "coverage": 100} | dict.fromkeys(
        ("geodesic_distortion", "conformal_distortion", "bijectivity", "flipped"), 0
    )
    assert of_grids(1.7).figures == pytest.approx(perfect, abs=1e-4)


def test_each_measure_sees_its_own_fault():
    stretched = of_grids((3, 1, 1)).figures
    assert stretched["conformal_distortion"] == pytest.approx(50) and stretched["geodesic_distortion"] > 5
    assert (stretched["flipped"], stretched["bijectivity"]) == (0, 0) and stretched["dirichlet"] > 1
    rows = np.arange(400).reshape(20, 20)
    assert of_grids(1, rows[::-1].ravel(), rows[::-1].ravel()).figures["flipped"] == 100
    folded = of_grids(1, np.vstack([rows[:10], rows[:10][::-1]]).ravel())
    assert folded.figures["coverage"] == pytest.approx(50) and folded.figures["flipped"] == pytest.approx(100 * 9 / 19)
    assert (folded.fields["bijectivity"][:200] == 0).all() and (folded.fields["bijectivity"][200:] > 0).all()


@pytest.mark.parametrize("gap", [0, 1e-12, 1e-7, 1e-4])
def test_slivers_move_no_measure(gap):
    """A row of vertices lies all but on the next, as remeshing and cutting leave them."""
    sheet, same = grid(20), Correspondence(np.arange(400), np.ones(400))
    points = sheet.vertices.copy()
    points[200:220] = points[220:240] - (gap, 0, 0)
    with_slivers = unchanged(Shape(points, sheet.faces))
    for source, target in ((with_slivers, unchanged(sheet)), (unchanged(sheet), with_slivers)):
        found = map_quality(source, target, Match(same, same))
        assert found.figures == pytest.approx(IDEAL, abs=8) and found.figures["dirichlet"] < 1.2
        assert found.figures["flipped"] == 0 and np.nanmax(found.fields["dirichlet"]) < 3


def test_with_no_overlap_there_is_no_figure(small_pair, small_match):
    assert np.isnan(list(measured(small_pair.a, small_pair.b, replace(small_match, threshold=1)).values())).all()
