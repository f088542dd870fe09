"""Many shapes at once, in Python."""

import json
from dataclasses import replace
from itertools import combinations, permutations

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from echomatch_core import Collection, InputError, Match, Matcher, Shape, carry_landmarks, match_all, variation
from echomatch_core.collection.bridges import bridges
from echomatch_core.collection.cycles import trusts
from echomatch_core.collection.layout import Layout
from echomatch_core.collection.links import Link
from echomatch_core.collection.pairing import first_pairs, further_pairs
from echomatch_core.datasets.demo_sets import scans_around
from echomatch_core.datasets.procedural import animal
from echomatch_core.geometry.axes import best_similarity
from echomatch_core.geometry.mesh import edges_with_counts, lengths, surface_area
from echomatch_core.io.tps import tps_text
from echomatch_core.maps.correspondence import Correspondence
from echomatch_core.progress import silent
from echomatch_core.shapes.remeshing import subdivided

from builders import sphere
from families import Oracle, specimens

SPANS = ((0, 0.6), (0.1, 0.75), (0.25, 0.9), (0.4, 1), (0.15, 0.85))


@pytest.fixture(scope="module")
def oracle():
    return Oracle.of(SPANS)


@pytest.fixture(scope="module")
def chain(oracle):
    """Only neighbours are matched, and a ball with the first."""
    ball = replace(sphere(4), name="ball")
    return match_all([*oracle.shapes[:4], ball], oracle, [(0, 1), (2, 1), (2, 3), (0, 4)])


def test_a_pair_that_was_not_matched_is_reached_through_others(oracle, chain):
    match = chain[0, 3]
    assert isinstance(match, Match) and chain.route(0, 3) == "through others" and chain.route(1, 2) == "direct"
    error, iou = oracle.error(chain, 0, 3)
    assert error < 0.01 and iou > 0.8
    assert_array_equal(chain[3, 0].a_to_b, match.b_to_a)
    assert_array_equal(chain[1, 1].a_to_b, np.arange(len(oracle.shapes[1])))
    assert chain[0, 1].finding.scale == pytest.approx(1000, rel=0.05)
    assert chain.overlaps[0, 3] == pytest.approx((match.a_to_b >= 0).mean(), abs=0.12)


def test_a_stranger_is_named_and_spoils_nothing(oracle, chain):
    assert chain.alone == [4] and chain.groups == [(0, 1, 2, 3)] and chain.warnings[0].startswith("ball belongs")
    for other in (0, 2):
        assert (chain[other, -1].a_to_b == -1).all() and "No match connects" in chain[other, 4].warning
    without = match_all(oracle.shapes[:4], oracle, [(0, 1), (1, 2), (2, 3)])
    assert_array_equal(without[0, 3].a_to_b, chain[0, 3].a_to_b)


def test_groups_that_do_not_connect_stay_apart(oracle):
    collection = match_all(oracle.shapes[:4], oracle, [(0, 1), (2, 3)])
    assert collection.groups == [(0, 1), (2, 3)] and "0, 1; 2, 3" in collection.warnings[0]
    assert collection[1, 2].confidence == 0 and (collection[1, 2].a_to_b == -1).all()


class Misled(Matcher):
    """It is as sure of its pair (1, 2) as of any, though that is slid along the body. A fix sets it right."""

    def match(self, a, b, hints=None, **rest):
        match = super().match(a, b)
        if (a.name, b.name) == ("1", "2") and not hints:
            slid = (
                replace(own, nearest=KDTree(to.vertices).query(to.vertices[own.nearest[::-1]])[1], points=None)
                for own, to in ((match.a, b), (match.b, a))
            )
            match = replace(match, a=next(slid), b=next(slid))
        return replace(match, confidence=0.9)


def test_a_contradicted_pair_is_dropped_and_the_cycles_close(oracle):
    collection = match_all(oracle.shapes, Misled(oracle))
    assert collection.dropped == [(1, 2)] and oracle.error(collection, 1, 2)[0] < 0.01
    maps = {pair: collection[pair].a_to_b for pair in permutations((0, 1, 2), 2)}
    for i, j, k in permutations((0, 1, 2)):
        rows = (maps[i, j] >= 0) & (maps[j, k][maps[i, j]] >= 0) & (maps[i, k] >= 0)
        assert (maps[j, k][maps[i, j]] == maps[i, k])[rows].mean() > 0.9


def test_a_fix_mends_the_pairs_that_depend_on_it_and_is_kept(oracle, tmp_path):
    shapes, pairs = oracle.shapes[:3], [(0, 1), (1, 2)]
    start = int(np.flatnonzero((true := oracle.truth(shapes[2], shapes[1])) >= 0)[0])
    before = match_all(shapes, Misled(oracle), pairs)
    match_all(shapes, misled := Misled(oracle), pairs, fixes={(2, 1): [(start, true[start])]}, folder=tmp_path)
    after = match_all(shapes, misled, pairs, folder=tmp_path)
    assert oracle.error(before, 0, 2)[0] > 0.1 > 0.01 > oracle.error(after, 0, 2)[0] and after.route(1, 2) == "fixed"


def test_among_rigid_scans_a_rigid_link_is_believed_before_a_bent_one():
    own = Correspondence.of_map(np.arange(20), np.ones(20))
    sure, rigid, bent = (
        Link(own, own, *told, False, np.empty((0, 2))) for told in ((0.99, True), (0.4, True), (0.6, False))
    )
    links, meshes = {(0, 1): sure, (2, 3): sure, (1, 2): rigid, (0, 3): bent}, [sphere(1)] * 4
    found = trusts(links, meshes)
    assert found[0, 3] < 0.5 < found[1, 2]
    found = trusts(links | {(2, 3): replace(sure, is_rigid=False)}, meshes)
    assert found[1, 2] < 0.5 < found[0, 3]


def test_a_doubtful_link_is_believed_if_it_is_thin_and_not_if_it_is_wide():
    def link(overlap, confidence):
        own = Correspondence.of_map(np.arange(100), (np.arange(100) < 100 * overlap).astype(float))
        return Link(own, own, confidence, False, False, np.empty((0, 2)))

    found = trusts({(0, 1): link(0.15, 0.35), (2, 3): link(0.8, 0.35), (4, 5): link(0.15, 0.1)}, [sphere(3)] * 6)
    assert found[0, 1] > 0.5 > found[2, 3] > found[4, 5]


def test_groups_are_joined_by_their_fused_surfaces():
    oracle = Oracle.of(((0, 0.45), (0.15, 0.58), (0.42, 0.85), (0.55, 1)), posed=False)
    whole = animal(0, 2400).posed(0).vertices
    apart = match_all(oracle.shapes, oracle, [(0, 1), (2, 3)])

    def bend(small, large):
        first, second = (int(apart.layout.references[index]) for index in (0, 2))
        to_body = best_similarity(oracle.shapes[second].vertices, whole[oracle.origins[str(second)]])
        onward = best_similarity(whole[oracle.origins[str(first)]], oracle.shapes[first].vertices)
        return {"bent": onward(to_body(small.vertices)), "figures": np.array([0.9, 0])}

    found = bridges(apart.layout, apart.links, bend, silent)
    layout = Layout.of([(own.shape, own.working) for own in apart.layout.pieces], apart.links | found, silent)
    error, iou = oracle.error(Collection(layout, apart.links, apart.origin), 1, 2)
    assert layout.groups == [(0, 1, 2, 3)] and error < 0.01 and iou > 0.8


def test_a_map_in_one_direction_will_do_and_a_fault_spoils_one_pair(oracle):
    def one_way(a, b):
        return [] if (a.name, b.name) == ("0", "2") else oracle.truth(a, b)

    collection = match_all(oracle.shapes[:3], one_way)
    assert oracle.error(collection, 2, 0)[0] < 0.02 and "0 and 2 were not matched" in collection.warnings[0]


def test_a_folder_resumes_matches_only_what_is_added_and_opens(oracle, tmp_path):
    calls = []

    def method(a, b):
        calls.append(a.name + b.name)
        return oracle.truth(a, b), oracle.truth(b, a)

    def interrupt(task, done, total):
        if task == "Matching pairs" and done == 2:
            raise KeyboardInterrupt

    matcher = Matcher(method)
    with pytest.raises(KeyboardInterrupt):
        match_all(oracle.shapes[:3], matcher, progress=interrupt, folder=tmp_path)
    match_all(oracle.shapes[:3], matcher, folder=tmp_path)
    collection = match_all([oracle.shapes[3], *oracle.shapes[:3]], matcher, folder=tmp_path)
    assert calls == ["01", "02", "12", "30", "31", "32"]
    opened = Collection.load(tmp_path)
    assert opened.names == ["3", "0", "1", "2"] and opened.origin.arrivals == (1, 0, 0, 0)
    assert_array_equal(opened[0, 2].a_to_b, collection[0, 2].a_to_b)

    (tmp_path / "arrays" / f"{opened.origin.layout}.safetensors").write_bytes(b"cut short")
    with pytest.raises(InputError, match="missing or damaged"):
        Collection.load(tmp_path)
    manifest = json.loads((tmp_path / "collection.json").read_text())
    (tmp_path / "collection.json").write_text(json.dumps(manifest | {"format": 2}))
    with pytest.raises(InputError, match="newer than 1"):
        match_all(oracle.shapes, matcher, folder=tmp_path)


def test_bad_input_is_named_before_any_work(oracle, tmp_path):
    (tmp_path / "thesis.txt").write_text("mine")
    for cause, shapes, given in (
        ("from 2 to 500", oracle.shapes[:1], {}),
        ("from 2 to 500", oracle.shapes * 101, {}),
        ("load_shape", ["a.off", "b.off"], {}),
        ("no pair of two", oracle.shapes, {"pairs": [(0, 5)]}),
        ("names vertex 99999", oracle.shapes, {"fixes": {(0, 1): [(99_999, 0)]}}),
        ("other things", oracle.shapes, {"folder": tmp_path}),
    ):
        with pytest.raises(InputError, match=cause):
            match_all(shapes, lambda a, b: pytest.fail("matched"), **given)


def test_a_hundred_shapes_need_a_few_hundred_pairs():
    places = np.random.default_rng(0).random((101, 3))
    apart, first = lengths(places[:, None] - places), list(range(100))
    pairs = first_pairs(first, first, apart)
    assert 200 <= len(pairs) <= 400 and all(
        (i, np.argsort(apart[i, :100])[1]) in {*pairs, *(p[::-1] for p in pairs)} for i in first
    )
    assert first_pairs([0, 1, 2], [0, 1, 2], apart) == list(combinations(range(3), 2))
    label = np.arange(101) // 50  # the old shapes are in two groups, and the new one in neither
    added = first_pairs([100], [*first, 100], apart)
    added += further_pairs([100], [*first, 100], apart, label, {*pairs, *added})
    assert 4 < len(added) < 12 and all(100 in pair for pair in added)


def test_landmarks_are_carried_missing_where_a_part_is_and_keep_corrections(oracle, chain):
    a, c, d = (oracle.shapes[index] for index in (0, 2, 3))
    to_c, to_d = oracle.truth(a, c), oracle.truth(a, d)
    shared = int(np.argmax(np.where(to_d >= 0, chain[0, 3].overlap_a, 0)))
    tip = int(animal(0, 2400).posed(0).vertices[oracle.origins["0"], 0].argmin())
    found = carry_landmarks(chain, {"middle": {0: shared}, "tip": {0: tip}, "told": {0: shared, 2: 7, 3: -1}})
    assert lengths(found.positions[2, 0] - c.vertices[to_c[shared]]) < 0.02 and 0.5 < found.confidences[3, 0] < 1
    assert (found.vertices[2:, 1] == -1).all() and np.isnan(found.positions[3, 1]).all() and found.vertices[4, 0] == -1
    assert found.vertices[2:4, 2].tolist() == [7, -1] and found.confidences[2, 2] == 1
    with pytest.raises(InputError, match="'x' is on vertex 99999"):
        carry_landmarks(chain, {"x": {0: 99_999}})


def test_tps_has_a_block_for_each_specimen():
    text = tps_text(np.array([[[1, -2.5, 3], [np.nan] * 3]]), ["my mouse"])
    assert text == "LM3=2\n1 -2.5 3\nNA NA NA\nID=my_mouse\n"


def test_bent_pieces_fuse_in_the_pose_that_is_chosen(oracle, chain):
    whole = animal(0, 2400).posed(0)
    surface = chain.fused(3)
    assert chain.pose_of(None) != 3 and KDTree(surface.vertices).query(oracle.shapes[3].vertices)[0].mean() < 0.01
    assert surface_area(surface) == pytest.approx(surface_area(whole), rel=0.15) and set(surface.seen) == {1, 2, 3, 4}


def test_rigid_scans_become_one_true_surface(matcher):
    whole = animal(0, 2400).posed(0)
    scans = [scan.shape for scan in scans_around([whole] * 9, 0.014)[:3]]
    turns = Rotation.random(3, random_state=0).as_matrix()
    shapes = [Shape(own.vertices @ turn.T, own.faces) for own, turn in zip(scans, turns, strict=True)]
    collection = match_all(shapes, matcher)
    assert_allclose(collection[0, 2].transform[:3, :3], turns[2] @ turns[0].T, atol=0.01)
    surface = collection.fused(1)
    points = surface.vertices @ turns[1]
    assert KDTree(subdivided(subdivided(whole)).vertices).query(points)[0].mean() < 0.005
    assert (KDTree(points).query(np.concatenate([own.vertices for own in scans]))[0] < 0.01).mean() > 0.9
    assert surface_area(surface) < 0.6 * sum(map(surface_area, scans)) and surface.seen.max() == 3
    assert (edges_with_counts(surface.faces)[1] > 2).mean() < 0.001


def test_the_first_mode_is_what_the_specimens_differ_in(chain):
    shapes = specimens(5)
    found = variation(match_all(shapes, lambda a, b: (np.arange(len(a)),) * 2, [(2, k) for k in (0, 1, 3, 4)]))
    assert found.shares[0] > 0.95 and abs(np.corrcoef(found.scores[:, 0], np.arange(5))[0, 1]) > 0.99
    assert_allclose(found.sizes, [np.sqrt(own.vertices.var(axis=0).sum()) for own in shapes], rtol=0.03)
    rebuilt = found.shape(*found.scores[4] / found.deviations).vertices
    assert len(rebuilt) == len(shapes[4])
    assert lengths(best_similarity(shapes[4].vertices, rebuilt)(shapes[4].vertices) - rebuilt).mean() < 0.01
    with pytest.raises(InputError, match="three or more"):
        variation(chain, 4)
