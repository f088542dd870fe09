"""Each cause of failure, made on purpose on an animal whose parts are known."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from echomatch_core import Match, Shape
from echomatch_core.datasets.cuts import plane_cut
from echomatch_core.datasets.procedural import animal
from echomatch_core.datasets.truth import Pair, SideTruth, Truth
from echomatch_core.evaluation.diagnosis import CAUSES, failure_kind
from echomatch_core.evaluation.metrics import score
from echomatch_core.maps.correspondence import Correspondence


class Cuts:
    """Two poses of an animal, each cut at a share of its length. At rest it faces +x, with +y up."""

    def __init__(self, from_share, to_share):
        body = _animal(1, 1500)
        self.weights, self.rest = body.weights, body.skin.vertices
        low, high = np.quantile(self.rest[:, 0], (from_share, to_share))
        cuts = [plane_cut(body.skin, np.array([sign, 0, 0.0]), at) for sign, at in ((1, low), (-1, -high))]
        turn = Rotation.random(random_state=1).as_matrix()
        self.kept = [kept for _, kept in cuts]
        self.shapes = [
            Shape(body.posed(pose).vertices[kept] @ (turn if pose else np.eye(3)), cut.faces)
            for pose, (cut, kept) in enumerate(cuts)
        ]
        self.shared = [np.isin(self.kept[side], self.kept[1 - side]) for side in (0, 1)]
        true = [np.where(self.shared[side], self.sent(side, self.rest), -1) for side in (0, 1)]
        self.pair = Pair(*self.shapes, Truth(*(SideTruth.from_map(own, 1.0) for own in true), "1"))

    def sent(self, side, places):
        """From where each of the body's vertices is sent, at rest, to a map."""
        return KDTree(self.rest[self.kept[1 - side]]).query(places[self.kept[side]])[1]

    def part(self, bone, sides=(1, -1)):
        return sum(self.weights[bone, side] for side in sides) > 0.5

    def cause(self, places=None, inside=None):
        """`inside` is of all the body's vertices, and is the true overlap unless it is given."""
        maps = [self.sent(side, self.rest if places is None else places) for side in (0, 1)]
        masks = self.shared if inside is None else [inside[kept] for kept in self.kept]
        match = Match(*map(Correspondence.of_map, maps, masks))
        return failure_kind(self.pair, match, score(self.pair, match))

    def between(self, low, high):
        share = self.rest[:, 0].argsort().argsort() / len(self.rest)
        return (share > low) & (share < high)


cuts, _animal = cache(Cuts), cache(animal)


@pytest.fixture
def most():
    return cuts(0.03, 0.97)


def about_the_middle(points, signs):
    middle = (points.min(axis=0) + points.max(axis=0)) / 2
    return (points - middle) * signs + middle


def test_a_right_match_has_no_cause(most):
    assert most.cause() == ""


def test_left_for_right(most):
    assert most.cause(most.rest * (1, 1, -1)) == "left for right"
    assert cuts(0.3, 0.8).cause(most.rest * (1, 1, -1)) == "left for right"


@pytest.mark.parametrize("signs", [(-1, 1, -1), (-1, 1, 1)], ids=["turned", "reflected"])
def test_front_for_back(most, signs):
    assert most.cause(about_the_middle(most.rest, signs)) == "front for back"


def test_forelegs_for_hind_legs_are_the_wrong_limb(most):
    fore, hind, places = most.part("forearm"), most.part("shank"), most.rest.copy()
    step = (most.rest[fore].mean(axis=0) - most.rest[hind].mean(axis=0)) * (1, 0, 0)
    places[fore] -= step
    places[hind] += step
    assert most.cause(places) == "wrong limb"


def test_a_slide_along_the_legs(most):
    legs, places = most.part("forearm") | most.part("shank"), most.rest.copy()
    places[legs, 1] += 0.09
    assert most.cause(places, most.between(0.03, 0.97) & ~legs) == "slid along a limb"


def test_a_slip_round_the_trunk(most):
    trunk = ~(most.part("arm") | most.part("thigh"))
    axis, places = most.rest[trunk].mean(axis=0), most.rest.copy()
    places[trunk] = Rotation.from_rotvec((1.1, 0, 0)).apply(places[trunk] - axis) + axis
    assert most.cause(places, most.between(0.03, 0.97) & ~trunk) == "slid sideways"


def test_a_torn_map(most):
    assert most.cause(np.random.default_rng(0).permutation(most.rest)) == "torn map"


@pytest.mark.parametrize(
    ("cause", "low", "high"), [("overlap too large", 0, 1), ("overlap too small", 0.4, 0.65), ("ragged border", 0.4, 1)]
)
def test_a_right_map_with_a_wrong_overlap(cause, low, high):
    own = cuts(0.3, 0.8)
    assert own.cause(inside=own.between(low, high)) == cause


def test_too_little_shared():
    own = cuts(0.5, 0.53)
    assert own.cause(np.random.default_rng(0).permutation(own.rest)) == "too little shared"
    own = cuts(0.48, 0.58)
    assert own.cause(inside=own.between(0.46, 0.56)) == "too little shared"
    assert own.cause(inside=own.between(0, 1)) == "overlap too large"


def test_a_map_in_one_direction_has_its_cause_too(most):
    there = Correspondence.of_map(most.sent(0, most.rest * (1, 1, -1)), most.shared[0])
    match = Match(there, Correspondence.of_map(np.full(len(most.shapes[1]), -1), None))
    pair = replace(most.pair, truth=replace(most.pair.truth, b=SideTruth.without_map(None, 1.0)))
    assert failure_kind(pair, match, score(pair, match)) == "left for right"


def test_no_two_causes_have_one_remedy():
    assert len({cause.remedy for cause in CAUSES.values()}) == len(CAUSES)


@pytest.mark.parametrize("matched", [0, 30])
@pytest.mark.parametrize("as_clouds", [False, True])
def test_a_map_of_next_to_nothing_has_a_cause(most, matched, as_clouds):
    pair = Pair(*(Shape(own.vertices, own.faces[: 0 if as_clouds else None]) for own in most.shapes), most.pair.truth)
    maps = [np.where(np.arange(len(own)) < matched, 0, -1) for own in most.shapes]
    match = Match(*(Correspondence.of_map(own, own >= 0) for own in maps))
    assert failure_kind(pair, match, score(pair, match)) in CAUSES
