"""The shortcuts that large meshes take give what the plain way gives."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from echomatch_core import InputError, Shape, load_shape
from echomatch_core.geometry.searches import columns, farthest_first
from echomatch_core.geometry.sorting import distinct_rows, stable_order
from echomatch_core.io.lines import Lines
from echomatch_core.maps.correspondence import Correspondence
from echomatch_core.maps.lifting import lifted
from echomatch_core.shapes import grains, hidden
from echomatch_core.shapes.cache import Cache
from echomatch_core.shapes.disk_cache import read_entry, write_entry
from echomatch_core.shapes.working import working_copy

from builders import grid, joined, sphere


@given(st.lists(st.integers(0, 3) | st.integers(0, 2**63 - 1) | st.integers(2**62, 2**62 + 2)))
def test_keys_of_any_size_are_put_in_a_stable_order(keys):
    assert_array_equal(stable_order(np.array(keys, dtype=np.int64)), np.argsort(keys, kind="stable"))


def test_points_whose_hashes_clash_stay_apart(monkeypatch):
    points = np.random.default_rng(0).choice([-0.0, 0.0, 1.0, 2.5], (40_000, 3))
    _, firsts, place = np.unique(points[:, ::-1] + 0.0, axis=0, return_index=True, return_inverse=True)
    for mixers in ([3 << 40, 5 << 50, 7], [0, 0, 0]):
        monkeypatch.setattr("echomatch_core.geometry.sorting._MIXERS", np.array(mixers, dtype=np.uint64))
        assert_array_equal(np.concatenate(distinct_rows(points)), np.concatenate([firsts, place.ravel()]))


@given(
    st.lists(st.lists(st.integers(-(10**17), 10**17), min_size=1, max_size=5)),
    st.sampled_from(["", " ", "\t" * 50]),
    st.sampled_from(["", "/7", "//-1"]),
)
def test_integers_are_read_from_bytes(rows, indent, tail):
    text = "".join(f"{indent}f {'  '.join(f'{value}{tail}' for value in row)}\n{indent}\nfoo 1\n" for row in rows)
    values, is_valid, sizes = Lines.of(text.encode()).after(b"f").integers(slashed=True)
    assert is_valid.all() and [part.tolist() for part in np.split(values, sizes.cumsum())[:-1]] == rows


@pytest.mark.parametrize("word", ["1.5", "-", "1-2", "1/2", "9" * 19, "1\0", "١"])
def test_a_word_that_is_no_integer_is_marked(word):
    assert Lines.of(f"1 {word} +3\n".encode()).integers().is_valid.tolist() == [True, False, True]


def test_a_fault_far_into_a_file_is_named_by_its_own_number(tmp_path):
    (tmp_path / "a.obj").write_text("v 0 0 0\nvn 0 0 1\n" * 20_000 + "v 0 0,5\n")
    with pytest.raises(InputError, match=r"vertex 20000 .* '0 0,5'"):
        load_shape(tmp_path / "a.obj")


def test_each_sample_is_the_farthest_from_those_before_it():
    rng = np.random.default_rng(0)
    points, sides = rng.integers(0, 200, (3000, 3)), rng.choice([-1, 1], 3000)  # whole, so that no square is rounded
    chosen, gaps = farthest_first(columns(points, np.outer(sides, (0, 0, 1))), 1000, 0.0)
    squares = np.full(len(points), np.inf)
    for last, following, gap in zip(chosen, chosen[1:], gaps[1:], strict=False):
        squares = np.where(sides == sides[last], np.minimum(squares, ((points - points[last]) ** 2).sum(1)), squares)
        assert squares[following] == squares.max() and gap == pytest.approx(min(1e15, np.sqrt(squares.max())))
    assert len(chosen) == 1000


def shell(inner, opening):
    """A ball with another within, which faces the hollow; they join at the rim of an opening, as one piece."""
    ball = sphere(5)
    faces = ball.faces[(ball.vertices[ball.faces, 1] < opening).all(axis=1)]
    rim = np.isin(np.arange(len(ball)), ball.faces[(ball.vertices[ball.faces, 1] >= opening).any(axis=1)])
    within = np.where(rim[faces], faces, faces + len(ball))[:, ::-1]
    return Shape(np.concatenate([ball.vertices, inner * ball.vertices]), np.concatenate([faces, within]))


HIDING = {
    "nothing": lambda: sphere(5),
    "an inner piece": lambda: joined(sphere(5), Shape(0.15 * sphere().vertices, sphere().faces)),
    "a back layer": lambda: shell(0.98, -0.3),
    "a cavity": lambda: shell(0.7, 0.99),
}


@pytest.mark.parametrize("what", HIDING)
def test_a_sketch_tells_whether_to_look_for_hidden_surface(monkeypatch, what):
    plain, casts = working_copy(HIDING[what](), "centred"), []
    monkeypatch.setattr(hidden, "SKETCHED", 2000)
    monkeypatch.setattr(hidden, "Rays", lambda mesh, real=hidden.Rays: casts.append(len(mesh)) or real(mesh))
    quick = working_copy(shape := HIDING[what](), "centred")
    assert_array_equal(quick.mends, plain.mends)
    assert casts[0] < 0.6 * len(shape) and (len(casts) > 1) == plain.mends.any() == (what != "nothing")


def onto_itself(shape, overlap=1.0, cache=None):
    copy = working_copy(shape, "centred")
    points = copy.shape.vertices
    own = Correspondence(np.arange(len(points)), overlap * (points[:, 0] > 0), None, points, points)
    return lifted(own, (shape, shape), (copy, copy), True, cache)


def hills():
    sheet = grid(90)
    return replace(sheet, vertices=sheet.vertices + np.outer(np.sin(9 * sheet.vertices[:, 0]), (0, 0.1, 0)))


def test_the_corners_of_soup_share_one_search(monkeypatch):
    corners = hills().vertices[hills().faces].reshape(-1, 3)
    plain = onto_itself(Shape(corners, np.arange(len(corners)).reshape(-1, 3)))
    monkeypatch.setattr(grains, "_MOST_SINGLE", 1000)
    quick = onto_itself(soup := Shape(corners, np.arange(len(corners)).reshape(-1, 3)))
    assert len(grains.grains(soup).firsts) == len(hills())
    assert_array_equal(corners[quick.nearest], corners[plain.nearest])
    for name in ("overlap", "points", "bent"):
        assert_allclose(getattr(quick, name), getattr(plain, name), atol=1e-12)


def test_another_overlap_does_not_lift_the_map_again():
    shape, cache = hills(), Cache()
    first, second = onto_itself(shape, 1.0, cache), onto_itself(shape, 0.5, cache)
    assert second.nearest is first.nearest and second.points is first.points and second.bent is first.bent
    assert_allclose(second.overlap, first.overlap / 2)
    assert_array_equal(second.bent, onto_itself(shape).bent)


def test_an_entry_of_the_cache_is_written_as_safetensors(tmp_path):
    arrays = {kind: np.arange(6).reshape(2, 3).astype(kind).T for kind in ("?", "u1", "i4", "i8", "f2", "f4", "f8")}
    write_entry(tmp_path / "a.safetensors", arrays := arrays | {"none": np.empty((0, 3))})
    read = read_entry(tmp_path / "a.safetensors")
    assert read.keys() == arrays.keys()
    for name, array in arrays.items():
        assert_array_equal(read[name], array, strict=True)
