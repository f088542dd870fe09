import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.io import savemat

from echomatch_core.datasets.maps import read_map, read_truth
from echomatch_core.errors import InputError
from echomatch_core.io.maps import read_mask
from echomatch_core.shapes.shape import Shape

MAP = [3, -1, 0, 2, 2]  # from the 5 vertices of A to the 4 of B
BACK = [2, -1, 4, 0]
A = Shape([[0, 0, 0], [2, 0, 0], [0, 4, 0], [5, 5, 5], [6, 6, 6]], [[0, 1, 2]])  # of area 4
B = Shape([[0, 0, 0], [3, 0, 0], [0, 6, 0], [5, 5, 5]], [[0, 1, 2]])  # of area 9


def column(values):
    return "".join(f"{value}\n" for value in values)


@pytest.fixture(scope="module")
def write(tmp_path_factory):
    folder = tmp_path_factory.mktemp("maps")

    def to_file(text, name="map.txt"):
        (folder / name).write_bytes(text.encode())
        return folder / name

    return to_file


SPELLINGS = {
    "plain": column(MAP),
    "windows": "\ufeff" + column(MAP).replace("\n", "\r\n"),
    "old mac": column(MAP).replace("\n", "\r"),
    "blank lines": "\n" + column(MAP).replace("\n", " \n\n"),
    "comments": "# from A\n% to B\n" + column(MAP),
    "title and heading": 'Map of run 7\n""\ntarget\n' + column(MAP),
    "numpy.savetxt": column(f"{value:.18e}" for value in MAP),
    "row": "3 -1 0 2 2",
    "list": str(MAP),
    "semicolons": "3;-1;0;2;2;\n",
    "quoted": column(f'"{value}"' for value in MAP),
    "data frame": ",target\n" + column(f"{i},{value}" for i, value in enumerate(MAP)),
    "notes": "target,note\n3,checked\n-1,cut away\n0,\n2,ear\n2\n",
    "typeset minus": column(MAP).replace("-", "\N{MINUS SIGN}"),
    "cp2p": column([*MAP, 1, 0, 1, 1]),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_text_reads_the_same_however_it_was_saved(write, spelling):
    assert read_map(write(SPELLINGS[spelling], "map.CSV"), 5, 4).tolist() == MAP


def test_numpy_and_matlab_files_read_like_text(tmp_path):
    np.save(tmp_path / "column.npy", np.array(MAP, dtype=np.float32)[:, None])
    np.savez(tmp_path / "match.npz", overlap_a=np.ones(5), a_to_b=MAP)
    savemat(tmp_path / "row.mat", {"T": np.add(MAP, 1), "C": np.eye(3)})

    assert [read_map(path, 5, 4).tolist() for path in tmp_path.iterdir()] == [MAP] * 3


@given(matches=st.lists(st.integers(-1, 5), min_size=1, max_size=8), base=st.sampled_from([0, 1]))
def test_a_map_is_read_rightly_or_the_base_is_asked_for(write, matches, base):
    path = write(column(np.add(matches, base)))
    only_one_base_fits = (-1 if base == 0 else 5) in matches

    assert read_map(path, len(matches), 6, base).tolist() == matches
    if only_one_base_fits:
        assert read_map(path, len(matches), 6).tolist() == matches
    else:
        with pytest.raises(InputError, match=r"could be 0-based or 1-based.*--truth-base"):
            read_map(path, len(matches), 6)


FAULTS = [
    ("", "holds no numbers"),
    (column(BACK), "reverse map"),
    (column(MAP[:3]), "has 3 entries.* 5 vertices.*cut off"),
    (column([5, *MAP]), "first number a count"),
    (column([*MAP, 1, 0, 3, 1]), "not a mask"),
    (column([3, -1, 0, 9, 2]), "entry 3 .* out of range"),
    (column([3, -2, 0, 1, 2]), "entry 1 .* out of range"),
    (column([4, -1, 0, 1, 2]), "both -1 and 0"),
    (column([3, -1, 0.5, 1, 2]), "entry 2 .* not a vertex index"),
    (column([3, "nan", 0, 1, 2]), "entry 1 .* not a vertex index"),
    (column(["N/A", -1, 0, 1, 2]), "line 1 .* missing value"),
    (column([3, "#DIV/0!", 0, 1, 2]), "line 2 .* missing value"),
    (column([3, "", 0, "", 2]), "cells blank"),
    (column(["3?", -1, 0, 1, 2]), "line 1 .* only numbers"),
    (column([3, -1, "1,204", 1, 2]), "line 3 .* no comma"),
    (column(["7 1 2"] * 5), "one row or one column"),
]


@pytest.mark.parametrize(("text", "cause"), FAULTS, ids=[fault[1] for fault in FAULTS])
def test_a_fault_is_named_with_its_file(write, text, cause):
    with pytest.raises(InputError, match=f"map.txt: .*{cause}"):
        read_map(write(text), 5, 4)


@pytest.mark.parametrize(
    ("name", "cause"), [("map.npy", "NumPy"), ("map.npz", "NumPy"), ("map.mat", "MATLAB"), ("map.xlsx", "kind")]
)
def test_a_file_that_is_not_what_its_name_says_is_refused(write, name, cause):
    with pytest.raises(InputError, match=f"{name}: .*{cause}"):
        read_map(write(column(MAP), name), 5, 4)


def test_pickled_arrays_are_not_loaded(tmp_path):
    np.save(tmp_path / "map.npy", np.array(MAP, dtype=object))

    with pytest.raises(InputError, match="pickled"):
        read_map(tmp_path / "map.npy", 5, 4)


def test_two_arrays_that_fit_are_not_chosen_between(tmp_path):
    np.savez(tmp_path / "maps.npz", first=MAP, second=MAP[::-1])

    with pytest.raises(InputError, match=r"first.*second.*name it a_to_b"):
        read_map(tmp_path / "maps.npz", 5, 4)


@given(st.text('0123-+.e,; \t\n\r#[]"naif', max_size=24))
def test_any_text_gives_a_valid_map_or_is_refused_by_name(write, text):
    try:
        matches = read_map(write(text), 2, 3, base=0)
    except InputError as error:
        assert "map.txt: " in str(error)
    else:
        assert len(matches) == 2
        assert set(matches) <= {-1, 0, 1, 2}


def test_masks_hold_flags_or_probabilities(write):
    assert read_mask(write("TRUE\nFalse\n0.25\n"), 3).tolist() == [1, 0, 0.25]
    assert read_mask(write("true,false,true"), 3).tolist() == [1, 0, 1]
    with pytest.raises(InputError, match=r"entry 1 .* is 255"):
        read_mask(write("0\n255\n0\n"), 3)
    with pytest.raises(InputError, match="other shape's mask"):
        read_mask(write("0\n1\n"), 3)


def test_loose_truth_is_scaled_by_the_root_of_each_targets_area(write):
    truth = read_truth(A, B, write(column(MAP)), write(column(BACK), "back.txt"), None, None)

    assert (truth.a.as_map(5).tolist(), truth.b.as_map(4).tolist()) == (MAP, BACK)
    assert (truth.a.scale, truth.b.scale) == (3, 2)
    assert "target's area" in truth.normalisation


def test_a_given_scale_is_used_and_stated(write):
    truth = read_truth(A, B, write(column(MAP)), None, 1.5, None)

    assert truth.a.scale == 1.5
    assert "1.5" in truth.normalisation
    with pytest.raises(InputError, match="--scale"):
        read_truth(A, B, write(column(MAP)), None, 0.0, None)


def test_one_map_tells_the_targets_overlap_only_if_it_is_appended(write):
    plain = read_truth(A, B, write(column(MAP)), None, None, None)
    appended = read_truth(A, B, write(column([*MAP, 1, 1, 0, 1])), None, None, None)

    assert plain.b.overlap is None
    assert appended.b.overlap.tolist() == [True, True, False, True]


def test_one_match_file_serves_both_directions(tmp_path):
    np.savez(tmp_path / "match.npz", a_to_b=MAP, b_to_a=BACK)
    truth = read_truth(A, B, tmp_path / "match.npz", tmp_path / "match.npz", None, None)

    assert (truth.a.as_map(5).tolist(), truth.b.as_map(4).tolist()) == (MAP, BACK)
