"""Results that were made elsewhere: by the authors' `test.py`, or by an export."""

import os
import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from echomatch_core import InputError, Matcher
from echomatch_core.datasets.layouts import open_dataset
from echomatch_core.matching.imported import dataset_maps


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
