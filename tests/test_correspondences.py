"""What holds for every method: one result, lifted, refined and judged alike."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.transform import Rotation

from echomatch_core import Hints, InputError, Match, Matcher, Shape, load_shape
from echomatch_core.datasets.demo import cut_pair
from echomatch_core.datasets.procedural import animal
from echomatch_core.geometry.mesh import lengths, unit
from echomatch_core.geometry.nearest import nearest_rows
from echomatch_core.maps.correspondence import Correspondence
from echomatch_core.maps.finding import Finding
from echomatch_core.matching.batch import match_batch
from echomatch_core.matching.imported import MapFiles
from echomatch_core.methods.interface import Method, MethodResult, Query
from echomatch_core.methods.settings import EchoSettings
from echomatch_core.shapes.cache import Cache
from echomatch_core.shapes.remeshing import subdivided
from echomatch_core.shapes.working import WorkingCopy, working_copy

from builders import grid

MOVE = np.eye(4)
MOVE[:3] = np.column_stack([3 * Rotation.from_rotvec((0.3, 1, -2)).as_matrix(), (5, 6, 7)])


@dataclass(frozen=True, eq=False)
class Centred:
    working: WorkingCopy


class Closest(Method):
    """For a shape and its copy under `MOVE`. It bends each a little beyond the other."""

    @property
    def provenance(self):
        return {"method": "closest"}

    def prepare(self, shape, progress, simplify):
        return Centred(working_copy(shape, "centred", simplify))

    def match(self, a, b, query):
        on_a, on_b, turn = a.working.shape.vertices, b.working.shape.vertices, MOVE[:3, :3] / 3

        def one_way(moved, target):
            return Correspondence(nearest_rows(moved, target), np.ones(len(moved)), points=moved, bent=1.1 * moved)

        rough = MethodResult(one_way(on_a @ turn.T, on_b), one_way(on_b @ turn, on_a))
        if query.preview:
            query.preview(rough)
        finding = Finding("rigid", 3.0, MOVE, 0.25, "It may be back to front.", query.rank, 1)
        return replace(rough, features=(unit(on_a @ turn.T), unit(on_b)), refined=True, finding=finding)


def with_its_copy(shape):
    return shape, Shape(shape.vertices @ MOVE[:3, :3].T + MOVE[:3, 3], shape.faces)


@pytest.fixture(scope="module")
def copies(small_pair):
    return with_its_copy(small_pair.a)


@pytest.mark.parametrize("dense", [False, True])
def test_what_a_method_has_bent_is_lifted_to_the_files(small_pair, dense):
    a, b = with_its_copy(subdivided(subdivided(small_pair.a)) if dense else small_pair.a)
    match, (middle, _) = Matcher(Closest()).match(a, b), working_copy(b, "file", False).centring
    assert np.median(lengths(match.a.points - b.vertices)) < 0.005
    assert np.median(lengths(match.a.bent - (middle + 1.1 * (b.vertices - middle)))) < 0.005


def test_a_finding_gives_the_verdict_and_survives_a_swap_and_a_save(copies, tmp_path):
    match = Matcher(Closest()).match(*copies, rank=2)
    match.swapped().save(tmp_path / "m.npz", features=True)
    back = Match.load(tmp_path / "m.npz")
    assert back.finding.scale == pytest.approx(1 / 3)
    assert_allclose(back.transform @ MOVE, np.eye(4), atol=1e-12)
    for own in (match, back.swapped(), Match.load(tmp_path / "m.npz", *copies)):
        assert (own.confidence, own.warning) == (0.25, "It may be back to front.")
        assert (own.finding.kind, own.finding.rank, own.finding.rivals) == ("rigid", 2, 1)
        assert_allclose(own.transform, MOVE, atol=1e-12)
        assert_array_equal(own.a.bent, match.a.bent)
        assert_array_equal(own.embeddings[1].features, match.embeddings[1].features)
    with pytest.raises(InputError, match="counts from 0"):
        Matcher(Closest()).match(*copies, rank=-1)


def test_a_transform_to_a_mirror_image_ends_on_the_file(copies):
    a, image = copies[0], Shape(copies[1].vertices * (-1, 1, 1), copies[1].faces[:, ::-1])
    match = Matcher(Closest()).match(a, image, hints=Hints(mirror=True))
    assert_allclose(a.vertices @ match.transform[:3, :3].T + match.transform[:3, 3], image.vertices)
    assert np.median(lengths(match.a.bent - image.vertices)) < 0.2


def test_a_preview_is_a_whole_match(copies):
    seen = []
    match = Matcher(Closest()).match(*copies, preview=seen.append)
    (early,) = seen
    assert_array_equal(early.a_to_b, match.a_to_b)
    assert early.finding is None and early.confidence > 0.9 and not early.provenance["refined"]


def test_a_refined_result_is_refined_again_only_for_true_pairs(copies):
    plain, asked = (Matcher(Closest(), refine=refine).match(*copies) for refine in (False, True))
    assert_array_equal(asked.a.points, plain.a.points)
    fixed = Matcher(Closest()).match(*copies, hints=Hints(((0, 500),)))
    assert plain.provenance["refined"] and lengths(fixed.a.points[0] - copies[1].vertices[500]) < 0.01


def test_maps_compose_invert_and_pull_back():
    rng, sheet = np.random.default_rng(0), grid(12)
    order = rng.permutation(len(sheet))
    shuffled, left = Shape(sheet.vertices[order], np.argsort(order)[sheet.faces]), sheet.vertices[:, 0] < 0
    there = Correspondence.of_map(np.where(left, np.argsort(order), -1), left)
    assert_array_equal(there.pulled_back(shuffled.vertices, np.nan), np.where(left[:, None], sheet.vertices, np.nan))

    back = there.inverted(shuffled)
    assert (back.masked(0.5)[shuffled.vertices[:, 0] > 0.1] == -1).all()
    assert_array_equal(there.composed(back).masked(0.5), np.where(left, np.arange(len(sheet)), -1))
    assert not Correspondence.of_map(np.full(3, -1), None).inverted(sheet).has_map


def test_a_swap_exchanges_the_hints(matcher, small_pair):
    match = matcher.match(small_pair.a, small_pair.b, hints=Hints(((3, 40),)))
    assert match.swapped().provenance["hints"]["pairs"] == [[40, 3]]
    assert match.swapped().swapped().provenance == match.provenance


def test_lifting_keeps_the_map_of_a_method_that_does_not_match_by_its_features():
    pair, matcher = cut_pair(2), Matcher("dpfm")
    a, b = (subdivided(subdivided(shape)) for shape in (pair.a, pair.b))
    first, second = matcher.encode(a), matcher.encode(b)
    own = matcher.method.match(first, second, Query(EchoSettings(), Cache())).a_to_b.nearest
    lifted = b.vertices[matcher.match(a, b).nearest_a_to_b[first.working.to_file]]
    gaps = [
        lengths(lifted - b.vertices[second.working.to_file[nearest]]).mean()
        for nearest in (own, nearest_rows(first.features, second.features))
    ]
    assert len(a) > 6000 and gaps[0] < 0.5 * gaps[1]


def judged(shape, there, back):
    maps = (
        Correspondence.of_map(np.full(len(shape), -1), None) if own is None else Correspondence.of_map(own, own >= 0)
        for own in (there, back)
    )
    return Match(*maps).judged(shape, shape)


@pytest.mark.parametrize("both_ways", [True, False])
@pytest.mark.parametrize("seed", range(8))
def test_a_scrambled_map_is_called_torn_and_not_mirrored(small_pair, seed, both_ways):
    order = np.random.default_rng(seed).permutation(len(small_pair.a))
    warning = judged(small_pair.a, order, np.argsort(order) if both_ways else None).warning
    assert "torn" in warning and "mirror" not in warning


def test_a_mirrored_map_is_called_so():
    skin = animal(3, 2000).skin
    opposite = nearest_rows(skin.vertices * (1, 1, -1), skin.vertices)
    assert "mirrored" in judged(skin, opposite, opposite).warning
    assert judged(skin, *[np.arange(len(skin))] * 2).warning is None


def test_maps_that_disagree_are_blamed_for_that_and_not_for_an_echo():
    rows = np.arange(900)
    warning = judged(grid(30), rows, rows[::-1]).warning
    assert "two maps disagree" in warning and "echo" not in warning


def test_a_batch_and_its_files_give_the_matchs_own_verdict(pair_files, tmp_path):
    matcher = Matcher("fmap")
    match, (row,) = matcher.match(*map(load_shape, pair_files)), match_batch(matcher, [pair_files], tmp_path)
    saved = Match.load(tmp_path / "a1.npz")
    assert (
        (row["confidence"], row["warning"] or None)
        == (saved.confidence, saved.warning)
        == (match.confidence, match.warning)
    )
    assert "echo" not in row["warning"]


def test_a_match_saved_with_no_confidence_gets_it_from_its_shapes():
    stored = Path(__file__).parent / "stored"
    shapes = (load_shape(stored / "pairs" / "shapes" / f"{name}.off") for name in "ab")
    assert np.isnan(Match.load(stored / "batch" / "a.npz").confidence)
    match = Match.load(stored / "batch" / "a.npz", *shapes)
    assert match.confidence == pytest.approx(match.provenance["figures"]["confidence"]) and match.warning is None


def test_a_map_made_elsewhere_is_judged_and_refined_like_any_other(matcher, small_pair, tmp_path):
    own, files = matcher.refining(False).match(small_pair.a, small_pair.b), (tmp_path / "ab.txt", tmp_path / "ba.txt")
    for file, matches in zip(files, (own.a_to_b, own.b_to_a), strict=True):
        np.savetxt(file, matches, "%d")
    rough, smooth = (Matcher(MapFiles(*files), refine=on).match(small_pair.a, small_pair.b) for on in (False, True))
    assert_array_equal(rough.a_to_b, own.a_to_b)
    assert_array_equal(smooth.a_to_b >= 0, own.a_to_b >= 0)
    assert rough.quality.torn == own.quality.torn and smooth.quality.returning > rough.quality.returning
