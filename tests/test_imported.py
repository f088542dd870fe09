"""Results that were made elsewhere: by the authors' `test.py`, or by an export."""

import os
import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal, assert_equal

from echomatch_core import InputError, Matcher, load_shape
from echomatch_core.datasets.layouts import find_truth, open_dataset
from echomatch_core.datasets.truth import Pair
from echomatch_core.evaluation.map_quality import map_quality
from echomatch_core.evaluation.metrics import score
from echomatch_core.matching.imported import MapFiles, dataset_maps
from echomatch_core.matching.match import ARRAY_NAMES
from echomatch_core.shapes.working import working_copy


@pytest.fixture(scope="module")
def pairs(benchmark_folder):
    return {sample: sample.load() for sample in open_dataset(benchmark_folder).samples}


def write_results(folder, pairs, arrange=list, protocol=4):
    def soft(truth):
        return np.where(truth.overlap, 0.9, 0.2).astype(np.float32)[None]

    contents = {
        "p2p": [pair.truth.a.as_map(len(pair.a)).clip(min=0) for pair in pairs.values()],
        "overlap_score21": [soft(pair.truth.a) for pair in pairs.values()],
        "overlap_score12": [soft(pair.truth.b) for pair in pairs.values()],
    }
    for name, arrays in contents.items():
        (folder / f"{name}.pkl").write_bytes(pickle.dumps(arrange(arrays), protocol))


@pytest.mark.parametrize("form", ["in order", "reversed", "by name", "no dataset"])
def test_the_authors_results_are_a_method(tmp_path, pairs, form):
    forms = {
        "reversed": lambda arrays: arrays[::-1],
        "by name": lambda arrays: dict(zip((sample.name for sample in pairs), arrays, strict=True)),
    }
    write_results(tmp_path, pairs, forms.get(form, list), 5 if form == "reversed" else 4)
    named = [] if form == "no dataset" else [(sample.name, sample.a, sample.b) for sample in pairs]
    matcher = Matcher(dataset_maps(tmp_path, None, named))
    for pair in list(pairs.values())[::2]:
        match = matcher.match(pair.a, pair.b)
        assert_array_equal(match.a_to_b, pair.truth.a.as_map(len(pair.a)))
        assert_array_equal(match.b_to_a, pair.truth.b.as_map(len(pair.b)))
        assert match.nearest_a_to_b.min() == 0 and match.overlap_a.max() == np.float32(0.9)


def test_the_authors_results_are_scored(cli, tmp_path, pairs, benchmark_folder):
    write_results(tmp_path, pairs)
    status, out, _ = cli("evaluate", benchmark_folder, "--map", tmp_path)
    assert status == 0 and "100.00     100.00        0.00" in out


def test_results_that_do_not_fit_or_name_code_are_refused(tmp_path, pairs):
    first, *_, last = pairs
    write_results(tmp_path, {first: pairs[first]})
    with pytest.raises(InputError, match="none of its 1 samples"):
        Matcher(dataset_maps(tmp_path)).match(pairs[last].a, pairs[last].b)
    (tmp_path / "overlap_score12.pkl").write_bytes(pickle.dumps([np.zeros(3)] * 2))
    with pytest.raises(InputError, match="has 2 samples"):
        dataset_maps(tmp_path)
    (tmp_path / "p2p.pkl").write_bytes(pickle.dumps([os.getcwd]))
    with pytest.raises(InputError, match="never loaded"):
        dataset_maps(tmp_path)


@pytest.mark.parametrize("method", ["default", "bodies"])
def test_an_exported_map_imports_as_the_match_that_it_was(cli, pair_files, tmp_path, method):
    assert cli("export", *pair_files, "--out", "out", "--method", method, "--base", 1)[0] == 0
    a, b = map(load_shape, pair_files)
    pair, out, made = Pair(a, b, find_truth(*pair_files)), tmp_path / "out", Matcher(method).match(a, b)
    files = [out / f"{name}.txt" for name in ("a_to_b", "b_to_a", "overlap_a", "overlap_b")]
    copies = working_copy(a, "centred"), working_copy(b, "centred")
    for count in (1, 2, 4):
        imported = Matcher(MapFiles(*files[:count])).match(a, b)
        for name in ARRAY_NAMES:
            assert_array_equal(getattr(imported, name), getattr(made, name))
        assert_equal(imported.verdict, made.verdict)
        assert imported.provenance["refined"] and np.allclose(imported.a.points, made.a.points)
        assert_equal(vars(score(pair, imported)), vars(score(pair, made)))
        assert_equal(map_quality(*copies, imported).figures, map_quality(*copies, made).figures)
    assert_array_equal(Matcher(MapFiles(files[1])).match(b, a).nearest_a_to_b, made.nearest_b_to_a)

    edited = np.where(np.arange(len(a)) % 2, made.a_to_b, -1)
    np.savetxt(files[0], edited, "%d")
    assert_array_equal(Matcher(MapFiles(files[0])).match(a, b).nearest_a_to_b, edited)
