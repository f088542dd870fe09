import pickle
import shutil
import subprocess
import sys
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
import trimesh

from echomatch_core.datasets.coverage import covered
from echomatch_core.datasets.layouts import find_truth, open_dataset
from echomatch_core.errors import InputError
from echomatch_core.shapes.files import save_off
from echomatch_core.shapes.shape import Shape

SMALL = Shape([[0, 0, 0], [2, 0, 0], [0, 2, 0], [2, 2, 0]], [[0, 1, 2], [1, 3, 2]])  # of area 4
LARGE = Shape([[0, 0, 0], [3, 0, 0], [0, 3, 0], [3, 3, 0], [1, 1, 0]], [[0, 1, 2], [1, 3, 2]])  # of area 9
TO_LARGE, TO_SMALL = [1, -1, 4, 2], [-1, 0, 3, -1, 2]


def build(folder, files):
    for name, content in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if path.suffix == ".off":
            save_off(content, path)
        elif path.suffix == ".pkl":
            path.write_bytes(pickle.dumps(content, protocol=4))
        elif path.suffix == ".npy":
            np.save(path, content)
        else:
            np.savetxt(path, content, fmt="%d")
    return folder


def psmal(root):
    files = {
        "shapes/cuts_1_dog_01.off": SMALL,
        "shapes/cuts_2_cow_03.off": LARGE,
        "maps/cuts_1_dog_01_cuts_2_cow_03.vts": TO_LARGE,
        "maps/cuts_2_cow_03_cuts_1_dog_01.vts": TO_SMALL,
    }
    return build(root / "test", files)


def cp2p(root):
    files = {"off/cat-1.off": SMALL, "off/cat-2.off": LARGE, "maps/cat-1_cat-2.map": [*TO_LARGE, 1, 1, 1, 0, 1]}
    return build(root / "test", files)


def pfarm(root):
    files = {
        "shapes/cut-1--kim.off": SMALL,
        "shapes/smpl-base-neutro.off": LARGE,
        "maps/cut-1--kim_smpl-base-neutro.map": [1, 3, 4, 2],
    }
    return build(root / "pfarm", files)


def becos(root, setting="partial_partial", area="surface_area", mask="overlap_mask", pair="0"):
    files = {
        "0_cat.v1.off": LARGE,
        "1_dog.off": SMALL,
        "0_cat.v1_info.pkl": {area: np.float64(7), mask: np.array([1, 1, 1, 0, 1], dtype=bool)},
        "1_dog_info.pkl": {area: 5.0},
        "corres_10.npy": TO_LARGE,
    }
    if setting != "partial_full":
        files["corres_01.npy"] = TO_SMALL
    return build(root / setting / "test" / pair, files).parent


def shrec16(root):
    files = {
        "null/off/cat.off": LARGE,
        "null/off/wolf.off": SMALL,
        "cuts/off/cuts_cat_shape_1.off": SMALL,
        "cuts/off/cuts_wolf_shape_1.off": SMALL,
        "cuts/corres/cat_1.vts": [1, 2, 3, 3],
        "cuts/corres/wolf_1.vts": [4, 3, 2, 1],
    }
    return build(root, files) / "cuts"


def faust(root):
    files = {
        "off/mesh9.off": SMALL,
        "off/mesh10.off": LARGE,
        "corres/mesh9.vts": [1, 1, 4],
        "corres/mesh10.vts": [5, 2, 3],
    }
    return build(root / "faust", files)


LAYOUTS = {psmal: "PSMAL", cp2p: "CP2P", pfarm: "PFARM", becos: "BeCoS", shrec16: "SHREC16", faust: "FAUST/SCAPE"}


def first_truth(folder):
    return open_dataset(folder).samples[0].load().truth


def facts(side):
    """Its matches, its overlap and its scale."""
    overlap = None if side.overlap is None else np.flatnonzero(side.overlap).tolist()
    return list(zip(side.sources.tolist(), side.targets.tolist(), strict=True)), overlap, side.scale


FORWARD, BACKWARD = [(0, 1), (2, 4), (3, 2)], [(1, 0), (2, 3), (4, 2)]


@pytest.mark.parametrize(
    ("make", "count", "a", "b"),
    [
        (psmal, 2, (FORWARD, [0, 2, 3], 1), (BACKWARD, [1, 2, 4], 1)),
        (cp2p, 1, (FORWARD, [0, 2, 3], 1), ([], [0, 1, 2, 4], 1)),
        (pfarm, 1, ([(0, 1), (1, 3), (2, 4), (3, 2)], [0, 1, 2, 3], 3), ([], None, 3)),
        (becos, 2, (FORWARD, [0, 2, 3], 7), (BACKWARD, [1, 2, 4], 5)),
        (shrec16, 2, ([(0, 0), (1, 1), (2, 2), (3, 2)], [0, 1, 2, 3], 1), ([], [0, 1, 2, 4], 1)),
        (faust, 2, ([(0, 4), (0, 1), (3, 2)], [0, 1, 2, 3], 3), ([(4, 0), (1, 0), (2, 3)], [*range(5)], 2)),
    ],
)
def test_each_layout_gives_its_own_truth_and_scale(tmp_path, make, count, a, b):
    dataset = open_dataset(make(tmp_path))
    pair = dataset.samples[0].load()

    assert dataset.layout == LAYOUTS[make]
    assert len({sample.name for sample in dataset.samples}) == count
    assert (pair.a.digest, pair.b.digest) == (SMALL.digest, LARGE.digest)
    assert (facts(pair.truth.a), facts(pair.truth.b)) == (a, b)
    assert pair.truth.normalisation == dataset.normalisation


@pytest.mark.parametrize("make", LAYOUTS)
def test_the_truth_is_found_from_two_files_in_either_order(tmp_path, monkeypatch, make):
    for sample in open_dataset(make(tmp_path)).samples:
        monkeypatch.chdir(sample.a.parent)
        a, b = sample.a.name, Path("..", sample.a.parent.name, sample.b.name)
        b = b if b.exists() else sample.b
        truth = sample.load().truth

        for found in (find_truth(a, b), find_truth(b, a).swapped()):
            assert (facts(found.a), facts(found.b)) == (facts(truth.a), facts(truth.b))


@pytest.mark.parametrize("make", LAYOUTS)
def test_a_stranger_has_no_truth(tmp_path, make):
    sample = open_dataset(make(tmp_path)).samples[0]
    elsewhere = shutil.copy(sample.b, tmp_path)
    beside = shutil.copy(sample.b, sample.b.with_stem("stranger"))

    assert find_truth(sample.a, elsewhere) is None
    assert find_truth(beside, sample.a) is None


def test_the_truth_is_found_through_a_link(tmp_path):
    sample = open_dataset(psmal(tmp_path)).samples[0]
    (tmp_path / "link.off").symlink_to(sample.a)

    assert facts(find_truth(tmp_path / "link.off", sample.b).a)[0] == FORWARD


@pytest.mark.parametrize("make", LAYOUTS)
def test_a_split_opens_as_the_current_folder(tmp_path, monkeypatch, make):
    folder = make(tmp_path)
    monkeypatch.chdir(folder)

    assert facts(first_truth(".").b) == facts(first_truth(folder).b)


@pytest.mark.parametrize("make", LAYOUTS)
def test_a_root_opens_its_one_split_and_names_several(tmp_path, make):
    split = make(tmp_path)
    assert open_dataset(tmp_path) == open_dataset(split)

    other = shutil.copytree(split, tmp_path / "zz")
    with pytest.raises(InputError, match="not one split") as refusal:
        open_dataset(tmp_path)
    assert str(refusal.value).endswith(f": {split}, {other}")


def test_other_paths_are_told_apart(tmp_path):
    split = psmal(tmp_path)
    (tmp_path / "empty").mkdir()
    causes = {
        tmp_path / "absent": "does not exist",
        tmp_path / "empty": "holds none",
        split / "shapes": "only a part",
        split / "shapes" / "cuts_1_dog_01.off": "is a file",
    }
    for path, cause in causes.items():
        with pytest.raises(InputError, match=cause):
            open_dataset(path)


@pytest.mark.parametrize("make", [psmal, cp2p, pfarm, becos])
def test_a_missing_shape_fails_its_sample_and_does_not_hide_it(tmp_path, make):
    folder = make(tmp_path)
    before = open_dataset(folder).samples
    before[0].b.unlink()
    after = open_dataset(folder).samples

    assert len(after) == len(before)
    with pytest.raises(InputError, match=r"\.off: cannot be read"):
        after[0].load()


def test_cp2p_takes_the_sources_overlap_from_the_reverse_file(tmp_path):
    folder = build(cp2p(tmp_path), {"maps/cat-2_cat-1.map": [*TO_SMALL, 1, 1, 1, 0]})

    assert facts(first_truth(folder).a) == (FORWARD, [0, 1, 2], 1)


@pytest.mark.parametrize("keys", [("surface_area", "overlap_mask"), ("surface_area_after_scaling", "found_faces_mask")])
def test_becos_partial_full_runs_one_way_under_either_set_of_keys(tmp_path, keys):
    (sample,) = open_dataset(becos(tmp_path, "partial_full", *keys)).samples
    truth = sample.load().truth

    assert (facts(truth.a), facts(truth.b)) == ((FORWARD, [0, 2, 3], 7), ([], [0, 1, 2, 4], 5))


def test_becos_full_full_lists_both_directions_in_the_order_of_the_numbers(tmp_path):
    becos(tmp_path, "full_full", pair="10")
    samples = open_dataset(becos(tmp_path, "full_full", pair="2")).samples

    assert [sample.name for sample in samples] == ["2_1_to_0", "2_0_to_1", "10_1_to_0", "10_0_to_1"]


def test_becos_does_not_take_a_lost_map_for_partial_full(tmp_path):
    folder = becos(tmp_path)
    (folder / "0" / "corres_01.npy").unlink()

    with pytest.raises(InputError, match=r"corres_01\.npy: cannot be read"):
        first_truth(folder)


@pytest.mark.parametrize(
    ("make", "files", "cause"),
    [
        (cp2p, {"maps/cat-1_cat-2.map": TO_LARGE}, "lacks the 5 entries"),
        (cp2p, {"maps/cat-2_cat-1.vts": TO_SMALL}, "mixes the maps"),
        (psmal, {"maps/other_pair.vts": TO_SMALL}, "names no shape"),
        (becos, {"0/1_dog_info.pkl": {"surface_area": Fraction(1, 2)}}, "fractions.Fraction, which is never"),
        (becos, {"0/1_dog_info.pkl": {"name": "dog"}}, "has no surface_area"),
        (becos, {"0/1_dog_info.pkl": {"surface_area": 0.0}}, "not a positive number"),
        (becos, {"0/1_dog_info.pkl": [5.0]}, "not a dict"),
        (becos, {"0/corres_10.npy": np.full((4, 4), 0.25)}, "one row or one column"),
        (shrec16, {"corres/cat_1.vts": [0, 1, 2, 2]}, "counted from 1"),
        (shrec16, {"corres/cat_2.vts": [1, 2, 3, 3]}, "2 shapes in off but 3 maps"),
        (faust, {"corres/mesh9.vts": [0, 0, 3]}, "counted from 1"),
        (faust, {"corres/mesh9.vts": [1, 1]}, "same template"),
    ],
)
def test_a_fault_is_named(tmp_path, make, files, cause):
    folder = build(make(tmp_path), files)

    with pytest.raises(InputError, match=cause):
        first_truth(folder)


def test_shrec16_without_its_complete_shapes_is_not_taken_for_faust(tmp_path):
    folder = shrec16(tmp_path)
    shutil.rmtree(tmp_path / "null")

    with pytest.raises(InputError, match="no complete shape"):
        open_dataset(folder)


def test_a_shrec16_piece_has_truth_only_with_its_own_class(tmp_path):
    cat, wolf = open_dataset(shrec16(tmp_path)).samples

    assert find_truth(cat.a, wolf.b) is None
    assert find_truth(cat.a, wolf.a) is None


def test_faust_scores_the_last_twenty_by_number_and_has_truth_for_all(tmp_path):
    for number in range(22):
        build(tmp_path, {f"off/mesh{number}.off": SMALL, f"corres/mesh{number}.vts": [1, 2]})
    samples = open_dataset(tmp_path).samples

    assert len(samples) == 20 * 19
    assert {sample.a.stem for sample in samples} == {f"mesh{number}" for number in range(2, 22)}
    assert find_truth(tmp_path / "off/mesh0.off", tmp_path / "off/mesh1.off").a.targets.tolist() == [0, 1]


@pytest.mark.parametrize("seed", range(3))
def test_coverage_agrees_with_trimesh(seed):
    rng = np.random.default_rng(seed)
    points, triangles = rng.random((200, 3)), rng.random((150, 1, 3)) + 0.1 * rng.normal(size=(150, 3, 3))
    every = points.repeat(150, axis=0)
    nearest = trimesh.triangles.closest_point(np.tile(triangles, (200, 1, 1)), every)
    distances = np.linalg.norm(nearest - every, axis=1).reshape(200, 150).min(axis=1)

    np.testing.assert_array_equal(covered(points, triangles, 0.05), distances <= 0.05)


def test_a_triangle_that_is_a_line_or_a_point_covers_only_that():
    flat = np.array([[[0, 0, 0], [1, 0, 0], [1, 0, 0]], [[5, 5, 5]] * 3], dtype=float)
    points = np.array([[0.5, 0.05, 0], [0.5, 0.2, 0], [1.15, 0, 0], [5, 5, 5.05]])

    assert covered(points, flat, 0.1).tolist() == [True, False, False, True]


def test_listing_datasets_imports_nothing_heavy():
    code = "import sys, echomatch_core.datasets.layouts; print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout

    assert not {"torch", "trimesh", "scipy.io"} & set(modules.split())


@pytest.mark.parametrize(
    ("split", "count", "all_overlap"), [("psmal/test", 100, 48.0), ("becos/partial_partial/val", 60, 55.3)]
)
def test_real_benchmarks_give_the_known_score_for_all_overlap(datasets, split, count, all_overlap):
    truths = [sample.load().truth for sample in open_dataset(datasets / split).samples]
    shares = [side.overlap.mean() for truth in truths for side in (truth.a, truth.b)]

    assert len(truths) == count
    assert 100 * np.mean(shares) == pytest.approx(all_overlap, abs=0.05)
