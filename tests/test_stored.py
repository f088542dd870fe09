"""Every format opens as its first release wrote it. The files in `stored/` are never to be written again."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from echomatch_core import Collection, Match, Matcher, load_shape
from echomatch_core.datasets.clicks import read_clicks
from echomatch_core.evaluation.report import check_report_folder
from echomatch_core.matching.batch import match_batch, read_batch
from echomatch_core.matching.match import ARRAY_NAMES
from echomatch_core.training.preset import load_preset
from echomatch_core.training.run_folder import RunFolder
from echomatch_core.training.trainer import train
from echoviewer.document.files import load_session, save_session

A, B = Path("pairs/shapes/a.off"), Path("pairs/shapes/b.off")


@pytest.fixture(autouse=True)
def in_a_copy(tmp_path, monkeypatch):
    shutil.copytree(Path(__file__).parent / "stored", tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def shapes(in_a_copy):
    return load_shape(A), load_shape(B)


def test_a_checkpoint_gives_the_match_that_it_gave(shapes):
    match, stored = Matcher("tiny.safetensors", "cpu").match(*shapes), Match.load("match-features.npz")
    assert match.provenance["training"] == stored.provenance["training"]
    assert np.abs(match.overlap_a - stored.overlap_a).mean() < 0.01
    assert (match.nearest_a_to_b == stored.nearest_a_to_b).mean() > 0.9


def test_a_run_resumes_with_its_preset():
    run, preset = RunFolder(Path("run")), load_preset("preset.yaml")
    before = run.log()
    assert run.record().preset == preset and 0 < run.status().step < preset.steps
    assert train(preset, "poses", "run", "cpu").state == "finished"
    assert run.log()[: len(before)] == before and run.saved_steps() == [4, 8, 12]


@pytest.mark.parametrize("name", ["match.npz", "match-features.npz", "batch/a.npz"])
def test_a_saved_match_opens_whole(name, shapes):
    match, stored = Match.load(name, *shapes), np.load(name)
    for array in ARRAY_NAMES:
        assert_array_equal(getattr(match, array), stored[array])
    assert match.provenance == json.loads(str(stored["provenance"]))
    match.save("again.npz")
    for key in {"landings_a", "landings_b"} & set(stored):
        assert_array_equal(np.load("again.npz")[key], stored[key])


def test_a_match_with_features_needs_no_other_file(cli):
    shutil.rmtree("pairs")
    assert cli("export", "match-features.npz", "--out", "out", "--kinds", "all")[0] == 0
    stored = np.load("match-features.npz")
    assert_array_equal(np.load("out/features_b.npy"), stored["working_features_b"][stored["from_file_b"]])


def test_a_report_may_be_replaced_by_one_with_all_its_keys(cli):
    before = json.loads(Path("report/summary.json").read_text())
    check_report_folder(Path("report"))
    assert cli("evaluate", "pairs", "--out", "report")[0] == 0
    after = json.loads(Path("report/summary.json").read_text())
    assert all(before[name].keys() <= after[name].keys() for name in before)


def test_a_session_draws_and_is_saved_with_the_same_keys(cli):
    session, changed = load_session(Path("session.yaml"))
    assert set(changed) <= {"default"} and session.inputs.fixes == ((0, 129),)
    save_session(session, Path("again.yaml"))
    assert "cargo_file: labels.txt" in Path("again.yaml").read_text()
    assert cli("figure", "session.yaml", "--out", "now.png", "--width", 400)[0] == 0


def test_a_session_of_format_2_keeps_its_grid(cli):
    session, changed = load_session(Path("session-2.yaml"))
    assert not changed and session.figure.style == "slides" and session.figure.pairs[0].poses[0][1] == (0, -1, 0)
    assert [column.refine for column in session.columns] == [None, None] and session.figure.notes
    assert cli("figure", "session-2.yaml", "--out", "now.png")[0] == 0


def test_a_session_of_format_3_keeps_its_light_and_its_insets(cli):
    figure = load_session(Path("session-3.yaml"))[0].figure
    assert (figure.look, figure.light, figure.insets[0].vertex) == ("glossy", (30, 50), 7)
    assert figure.columns[0].title == "Ours" and Path(figure.bodies[0].file).samefile("poses/pose0.off")
    assert cli("figure", "session-3.yaml", "--out", "now.png", "--no-ghost")[0] == 0


def test_a_batch_is_listed_and_resumed():
    (row,) = read_batch(Path("batch"))
    assert (row.name, row.warning, row.fault) == ("a", "", "") and row.confidence == pytest.approx(0.81, abs=0.01)
    assert [own["error"] for own in match_batch(Matcher(), [(A, B)], Path("batch"))] == [""]


def test_a_collection_opens_with_its_fix(shapes):
    collection = Collection.load("collection")
    assert collection.shapes[0].digest == shapes[0].digest and collection.route(0, 1) == "fixed"
    saved, match = Match.load("match.npz"), collection[0, 1]
    both = (saved.a_to_b >= 0) & (match.a_to_b >= 0)
    gaps = np.linalg.norm(shapes[1].vertices[saved.a_to_b] - shapes[1].vertices[match.a_to_b], axis=1)
    assert both.mean() > 0.2 and np.median(gaps[both]) < 0.05


def test_clicked_pairs(shapes):
    assert read_clicks(Path("clicked.txt"), *shapes) == list(map(tuple, np.loadtxt("clicked.txt", int).tolist()))
