"""SM-COMB and GC-PPSM: their constraints, their optima, and their ways in."""

import time
from collections import Counter
from itertools import product as all_choices
from pathlib import Path

import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist

from echomatch_core import InputError, Matcher, Shape
from echomatch_core.combinatorial import levels
from echomatch_core.combinatorial.collapsing import collapsed
from echomatch_core.combinatorial.product_space import Complex, Product
from echomatch_core.combinatorial.program import Clock, Program
from echomatch_core.datasets.procedural import animal
from echomatch_core.evaluation.metrics import score
from echomatch_core.geometry.mesh import edges, groups
from echomatch_core.matching.checkpoints import checkpoint_file, parts_of
from echomatch_core.model.features.own import with_features
from echomatch_core.shapes.crop import crop
from echomatch_core.shapes.files import save_off
from echomatch_core.shapes.working import working_copy
from echoviewer.document.files import load_session, save_session
from echoviewer.document.session import Column, Session

from builders import joined, sphere

TRIANGLE, SQUARE = Complex(np.array([[0, 1, 2]]), 3), Complex(np.array([[0, 1, 2], [0, 2, 3]]), 4)
PILLOW = Complex(np.array([[0, 1, 2], [0, 2, 1]]), 3)


def clock():
    return Clock(time.monotonic() + 600, lambda: None)


def whole(a, b):
    return Product.of(a, b, np.ones((a.count, b.count), dtype=bool))


def is_surface(product, chosen):
    """From the definition, and not from the program's matrix."""
    rims = [{frozenset(ends) for edge in mesh.border.tolist() for ends in (edge, edge[:1])} for mesh in product.meshes]
    runs = Counter()
    for corners in product.corners[:, chosen].transpose(1, 2, 0).tolist():
        for tail, head in zip(corners, corners[1:] + corners[:1], strict=True):
            if not any(frozenset(ends) in rim for ends, rim in zip(zip(tail, head, strict=True), rims, strict=True)):
                runs[tuple(tail), tuple(head)] += 1
    return all(runs[head, tail] == count for (tail, head), count in list(runs.items()))


def solutions(product, exactly_once):
    """Every one, by trying each face of A, and then each of B that is left, with each of its variables."""
    of_a, of_b = product.faces
    none = [] if exactly_once else [-1]
    for first in all_choices(*([*np.flatnonzero(of_a == f), *none] for f in range(len(product.meshes[0].faces)))):
        taken = [of_b[v] for v in first if v >= 0 and of_b[v] >= 0]
        if len(set(taken)) == len(taken):
            left = (f for f in range(len(product.meshes[1].faces)) if f not in taken)
            for second in all_choices(*([*np.flatnonzero((of_b == f) & (of_a < 0)), *none] for f in left)):
                if (chosen := [v for v in (*first, *second) if v >= 0]) and is_surface(product, chosen):
                    yield chosen


def test_there_are_about_22_variables_for_each_pair_of_triangles():
    ball = sphere(1)
    own = Complex(ball.faces, len(ball))
    assert len(whole(own, own)) / len(ball.faces) ** 2 == pytest.approx(22, abs=0.1)


@pytest.mark.parametrize(("a", "b", "exactly_once"), [(PILLOW, PILLOW, True), (SQUARE, TRIANGLE, False)])
def test_the_optimum_is_that_of_brute_force(a, b, exactly_once):
    allowed = np.ones((a.count, b.count), dtype=bool)
    allowed[0, 0] = allowed[1, 2] = False
    product = Product.of(a, b, allowed)
    every = list(solutions(product, exactly_once))
    table = sparse.csr_array(
        (np.ones(sum(map(len, every))), np.concatenate(every), np.cumsum([0, *map(len, every)])),
        (len(every), len(product)),
    )
    assert len(every) > 20
    for rng in map(np.random.default_rng, range(12)):
        sizes = product.per_face((rng.uniform(0.5, 1, len(a.faces)), rng.uniform(0.5, 1, len(b.faces))))
        costs, program = sizes * rng.random(len(product)), Program(product, exactly_once, clock())
        if exactly_once:
            found, least = program.cheapest(costs), (table @ costs).min()
        else:
            found, least = (
                program.of_least_mean(costs, sizes, 0.3, 1.0),
                ((0.3 + table @ costs) / (table @ sizes)).min(),
            )
        assert found.value == pytest.approx(least, rel=0.002) and found.bound <= least + 1e-6
        assert is_surface(product, found.chosen)


def test_pruning_loses_no_solution():
    ball, rng = sphere(1), np.random.default_rng(0)
    own, distances = Complex(ball.faces, len(ball)), cdist(ball.vertices, ball.vertices)
    product = Product.of(own, own, (distances < 0.1) | (rng.random(distances.shape) < 0.3))
    table = distances + 0.5 * rng.random(distances.shape)
    before, after = (
        Program(some, True, clock()).cheapest(table[tuple(some.corners)].mean(axis=1)).value
        for some in (product, product.pruned())
    )
    assert len(product.pruned()) < 0.8 * len(product) and after == pytest.approx(before, rel=0.002)


def test_collapsing_keeps_the_topology(small_pair):
    def topology(mesh):
        rim = Complex(mesh.faces, len(mesh)).border
        return len(mesh) - len(edges(mesh.faces)) + len(mesh.faces), len(np.unique(groups(len(mesh), rim)[rim]))

    for shape in (small_pair.a, animal(1, 1500).posed(0)):
        mesh = working_copy(shape, "centred").shape
        for (coarse, cells), count in zip(collapsed(mesh, (400, 60)), (400, 60), strict=True):
            assert topology(coarse) == topology(mesh) and count - 2 < len(coarse.faces) <= count
            assert len(cells) == len(mesh) and len(np.unique(cells)) == len(coarse)


@pytest.fixture(scope="module")
def caps():
    """Two thirds of a ball each, whose features are their places."""
    ball = sphere(3)
    cut = (crop(ball, side * ball.vertices[:, 0] > 0.4 * ball.vertices.max()) for side in (1, -1))
    return [with_features(own, own.vertices) for own in cut]


@pytest.mark.parametrize("closed", [True, False])
def test_each_levels_solution_keeps_the_constraints(caps, closed, monkeypatch):
    monkeypatch.setattr(levels, "FACES", (40, 80))
    copies = [working_copy(own, "centred") for own in caps]
    features = [own.features[copy.to_file] for own, copy in zip(caps, copies, strict=True)]
    found = list(levels.matchings([copy.shape for copy in copies], features, closed, clock()))
    assert len(found) == 2
    for matching in found:
        assert is_surface(matching.chosen, slice(None)) and matching.gap < 0.01 and matching.area > 0
        for faces, own in zip(matching.chosen.faces, matching.shapes, strict=True):
            counts = np.bincount(faces[faces >= 0], minlength=len(own.complex.faces))
            assert counts.max() == 1 and counts.min() == closed


@pytest.mark.parametrize("name", ["sm-comb:own", "gc-ppsm:own"])
def test_every_piece_of_a_shape_is_matched(name, caps):
    points = (ball := sphere(3)).vertices / ball.vertices.max()
    halves = crop(ball, (points[:, 0] > 0.2) | (np.abs(points[:, 1]) < 0.15))
    inside = Matcher(name).match(with_features(halves, halves.vertices), caps[0]).a_to_b >= 0
    assert all(inside[halves.used & (side * points[:, 1] > 0)].mean() > 0.8 for side in (1, -1))


@pytest.mark.parametrize("name", ["sm-comb:own", "gc-ppsm:own"])
def test_a_program_that_is_too_hard_with_all_its_variables_still_gives_a_match(name, caps, monkeypatch):
    monkeypatch.setattr(levels, "_MOST_PIVOTS", 1)
    match = Matcher(name).match(*caps)
    inside, along = match.a_to_b >= 0, caps[0].vertices[:, 0] / caps[0].vertices.max()
    assert match.provenance["solution"]["faces"] == 100
    assert inside[np.abs(along) < 0.2].mean() > 0.9 and inside[along < -0.8].mean() < 0.1


@pytest.mark.parametrize("name", ["sm-comb:bodies", "gc-ppsm:bodies"])
def test_they_find_the_overlap_of_two_cuts(name, small_pair):
    tasks = []
    match = Matcher(name).match(small_pair.a, small_pair.b, progress=lambda task, *_: tasks.append(task))
    scores, solution = score(small_pair, match), match.provenance["solution"]
    assert scores.iou > 0.75 and scores.geodesic_error < 0.06
    assert solution["finished"] and solution["gap"] < 0.02 and "Solving at 200 faces" in tasks


def test_the_users_features_serve_and_the_best_so_far_comes_at_the_time_limit(caps, monkeypatch):
    monkeypatch.setattr(levels, "FACES", (40, 80, 160))
    times_up = []
    monkeypatch.setattr(Clock, "left", property(lambda _: 0 if times_up else 600))
    match = Matcher("gc-ppsm:own@9").match(*caps, progress=lambda _, done, __: times_up.extend([1] * done))
    assert "9 s ran out" in match.warning and "gap" in match.warning and not match.provenance["solution"]["finished"]
    inside = np.flatnonzero(match.a_to_b >= 0)
    gaps = np.linalg.norm(caps[0].vertices[inside] - caps[1].vertices[match.a_to_b[inside]], axis=1)
    assert len(inside) > 50 and np.median(gaps) < 0.4 * caps[0].vertices.max()
    with pytest.raises(InputError, match=r"no solution in 9 s.*gc-ppsm:own@90"):
        Matcher("gc-ppsm:own@9").match(*caps)


def test_an_error_from_progress_cancels_the_solver():
    ball, rng = sphere(2), np.random.default_rng(0)
    own = Complex(ball.faces[:150], len(ball)).closed()

    def cancel():
        raise KeyboardInterrupt

    product = whole(own, own)
    with pytest.raises(KeyboardInterrupt):  # with random costs it would take hours
        Program(product, True, Clock(time.monotonic() + 3600, cancel)).cheapest(rng.random(len(product)))


def test_what_they_cannot_take_is_named(caps):
    balls = joined(*(Shape(sphere(1).vertices + 3 * np.array([i % 8, i // 8, 0]), sphere(1).faces) for i in range(60)))
    cloud = Shape(caps[0].vertices, caps[0].faces[:0])
    for name, shape, words in (
        ("sm-comb:own", sphere(3), "none were given"),
        ("sm-comb:own", with_features(cloud, cloud.vertices), "is a cloud"),
        ("gc-ppsm:own", with_features(balls, balls.vertices), "too many pieces"),
        ("gc-ppsm:own", with_features(sphere(3), sphere(3).vertices[:, :2]), "has 2 features"),
        ("gc-ppsm:nowhere", caps[0], "no such checkpoint"),
    ):
        with pytest.raises(InputError, match=words):
            Matcher(name).match(shape, caps[1])


def test_a_checkpoint_in_the_name_travels_with_a_session_and_the_command_takes_it(cli, caps, tmp_path):
    (weights := tmp_path / "here" / "w.safetensors").parent.mkdir()
    weights.write_bytes(checkpoint_file("psmal-xyz").read_bytes())
    columns = (
        Column(checkpoint=f"gc-ppsm:{weights}@30"),
        Column(checkpoint="sm-comb:own"),
        Column(checkpoint="sm-comb"),
    )
    save_session(Session(columns=columns), weights.with_name("s.yaml"))
    session, changed = load_session(weights.parent.rename(tmp_path / "there") / "s.yaml")
    before, path, after = parts_of(session.columns[0].checkpoint)
    assert (before, Path(path), after) == ("gc-ppsm:", tmp_path / "there" / "w.safetensors", "@30")
    assert session.columns[1:] == columns[1:] and not changed

    for name, own in zip("ab", caps, strict=True):
        save_off(own, f"{name}.off")
        np.save(f"{name}.npy", own.features)
    assert cli("match", "a.off", "b.off", "--method", "gc-ppsm:own", "--out", "m.npz")[0] == 0
    first = np.load("m.npz")["a_to_b"]
    np.save("b.npy", caps[1].features * (1, -1, -1))  # a kept result must not outlive its features
    assert cli("match", "a.off", "b.off", "--method", "gc-ppsm:own", "--out", "n.npz")[0] == 0
    assert (first >= 0).any() and (np.load("n.npz")["a_to_b"] != first)[first >= 0].mean() > 0.5
