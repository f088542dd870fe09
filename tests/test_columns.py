"""Every column is treated alike: the user's own method, imported maps and the truth, as the checkpoints are."""

import pickle
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from benches import opened, settle
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from scipy.spatial import KDTree

import echoviewer
from echomatch_core import InputError, Matcher, Shape, load_shape
from echomatch_core.evaluation.rows import scored_rows
from echomatch_core.shapes.crop import crop
from echomatch_core.shapes.remeshing import subdivided
from echoviewer.document.files import load_session
from echoviewer.document.session import Column, Session
from echoviewer.views.evening import evened
from echoviewer.workbench.export_jobs import WriteReport

from builders import sphere, write_map

STORED = Path(__file__).parent / "stored"
NEAREST = """from pathlib import Path
from scipy.spatial import KDTree
Path(__file__).with_name("ran").touch()

def mine(a, b):
    return KDTree(b.vertices).query(a.vertices)[1]
"""


def of(*names):
    return Session(columns=tuple(Column(checkpoint=str(name)) for name in names))


def colours(cell):
    return cell.painting.vertex_colours(len(cell.shape))


@pytest.fixture
def mine(tmp_path):
    (tmp_path / "mine.py").write_text(NEAREST)
    return tmp_path / "mine.py"


@pytest.fixture
def dataset(tmp_path):
    return shutil.copytree(STORED / "pairs", tmp_path / "pairs")


@pytest.fixture
def tiny_pair(dataset):
    return dataset / "shapes" / "a.off", dataset / "shapes" / "b.off"


def test_the_users_method_fails_in_its_own_column_and_is_reloaded(tiny_pair, mine):
    bench = opened(*tiny_pair, mine, session=of("bodies"))
    good = bench.pair.solved.results[1]
    assert good.label == "mine" and np.isfinite(good.errors[0]).all()
    for change, said in (("[1][1:]", "mine.py, line 5: mine returned"), ("[7]", "mine.py, line 6: IndexError")):
        mine.write_text(NEAREST.replace("[1]", change))
        bench.reload()
        other, own = settle(bench).pair.solved.results
        assert said in own.fault and bench.error is None and not other.fault and bench.pair.is_current
        for view in ("colour", "lines", "bent", "error", "difference", "quality", "fmap", "both"):
            bench.show(view)
            assert any(cell.result is own for cell in bench.pair.board.cells.values())
    mine.write_text(NEAREST)
    bench.reload()
    settle(bench).editing.remove(0, np.arange(len(good.match.a_to_b)) < 20)
    a_to_b = settle(bench).pair.solved.results[1].match.a_to_b
    assert (a_to_b[:20] == -1).all() and (a_to_b == good.match.a_to_b).mean() > 0.8


def test_a_session_runs_no_code_until_it_is_trusted(cli, tiny_pair, mine, tmp_path, tmp_path_factory):
    opened(*tiny_pair, session=of("fmap", f"{mine}:mine")).save_session(tmp_path / "s.yaml")
    (tmp_path / "ran").unlink()
    theirs = shutil.copytree(tmp_path, tmp_path_factory.mktemp("elsewhere") / "theirs")
    session, ran = theirs / "s.yaml", theirs / "ran"
    for command in (("figure", session, "--out", "f.png"), ("export", session, "--out", "x"), (session,)):
        status, _, said = cli(*command)
        assert status == 2 and "--trust" in said and f"{theirs / 'mine.py'}:mine" in said
    bench = opened(session)
    assert bench.untrusted and bench.session.inputs is None
    bench.answer_trust(run=False)
    assert [own.label for own in settle(bench).pair.solved.results] == ["fmap"] and not ran.exists()

    assert cli("figure", session, "--out", "f.png", "--width", 300, "--trust")[0] == 0 and ran.exists()
    bench.open_paths([str(session)])
    bench.answer_trust(run=True)
    assert [own.label for own in settle(bench).pair.solved.results] == ["fmap", "mine"]
    (theirs / "mine.py").write_text(NEAREST.replace("[1]", "[7]"))
    status, _, said = cli("figure", session, "--out", "g.png", "--width", 300, "--trust", "--allow-changed")
    assert status == 1 and "line 6" in said and (tmp_path / "g.png").exists()


@pytest.mark.parametrize("name", ["default", "psmal-xyz"])
def test_an_exported_map_looks_the_same_and_has_the_same_figures(cli, name, pair_files, tmp_path):
    bench = opened(*pair_files, session=of(name))
    bench.save_session(tmp_path / "s.yaml")
    assert cli("export", "s.yaml", "--out", "x", "--kinds", "map")[0] == 0
    bare = [shutil.copy(tmp_path / "x" / file, tmp_path) for file in ("a_to_b.txt", "b_to_a.txt")]
    bench.add_map(tmp_path / "x" / "a_to_b.txt")
    bench.pair.add_column(Column(map=bare[0], map_back=bare[1]))
    own, imported, alone = settle(bench).pair.solved.results
    assert (imported.match.confidence, imported.match.warning) == (own.match.confidence, own.match.warning)
    for view, side in ((view, side) for view in ("colour", "checker") for side in (0, 1)):
        bench.show(view)
        _, first, second, third = (bench.pair.board.cells[side, column] for column in range(4))
        assert_array_equal(colours(first), colours(second))
        assert_array_equal(colours(first), colours(third))
        assert first.caption == second.caption
        assert len({bench.pair.subject.overlap_share(result, side) for result in (own, imported, alone)}) == 1


def test_the_truth_is_drawn_as_its_import_is_and_an_error_says_what_it_leaves_out(pair_files, small_pair, tmp_path):
    true = small_pair.truth.a.as_map(len(small_pair.a))
    write_map(tmp_path / "true.txt", true)
    write_map(tmp_path / "half.txt", np.where(np.cumsum(true >= 0) % 2, true, -1))
    columns = tuple(Column(map=str(tmp_path / name), base=0) for name in ("true.txt", "half.txt"))
    bench = opened(*pair_files)
    bench.pair.set_columns(columns)
    cells = settle(bench).pair.board.cells
    assert_array_equal(colours(cells[0, 0]), colours(cells[0, 1]))
    assert cells[0, 1].caption.endswith("error 0.0") and cells[0, 2].caption.endswith("error 0.0 (50% left out)")


def test_drawing_evens_out_rounding_and_leaves_noise():
    source, target = subdivided(sphere(2)), sphere(2)
    rounded = KDTree(target.vertices).query(source.vertices)[1]
    before, after = (
        np.linalg.norm(p - source.vertices, axis=1).mean()
        for p in (target.vertices[rounded], evened(rounded, source, target))
    )
    assert after < 0.7 * before
    noise = np.random.default_rng(0).permutation(rounded)
    assert np.linalg.norm(evened(noise, source, target) - target.vertices[noise], axis=1).max() < 0.3


def test_any_column_can_be_refined_and_says_so(tiny_pair, dataset, mine):
    bench = opened(*tiny_pair, session=of(f"{mine}:mine"))
    bench.add_map(dataset / "maps" / "a_b.vts")
    before = settle(bench).pair.solved.results
    for index in (0, 1):
        bench.pair.change_column(index, refine=True)
    assert settle(bench).pair.board.column_titles == ("Truth", "mine (refined)", "a_b (refined)")
    assert all(
        (old.match.a_to_b != new.match.a_to_b).any() for old, new in zip(before, bench.pair.solved.results, strict=True)
    )


def test_a_label_is_only_a_label_and_scores_are_kept(dataset, mine, tmp_path, monkeypatch):
    scored = []
    monkeypatch.setattr(
        "echoviewer.compute.kept_scores.scored_rows",
        lambda group, by, *rest: scored.extend(by) or scored_rows(group, by, *rest),
    )
    bench = opened(dataset, session=of("fmap"))
    entries, match = bench.failures.entries(), bench.pair.solved.results[0].match
    bench.pair.change_column(0, label="=ours & 100%")
    assert not bench.pair.worker.busy and bench.pair.is_current
    assert (bench.pair.solved.results[0].label, bench.pair.solved.results[0].match) == ("=ours & 100%", match)
    assert repr(settle(bench).failures.entries()) == repr(entries)
    bench.exporting.submit(WriteReport(bench.failures.report, tmp_path / "report"))
    settle(bench)
    assert r"=ours \& 100\%" in (tmp_path / "report" / "table.tex").read_text()

    bench.add_own_method(mine)
    bench.failures.evaluate(bench.session)
    assert list(settle(bench).failures.report.methods) == ["=ours & 100%", "mine"] and scored == ["fmap", "mine"]
    bench.save_session(tmp_path / "s.yaml")
    again = opened(tmp_path / "s.yaml")
    again.answer_trust(run=True)
    assert repr(settle(again).failures.entries()) == repr(entries) and scored == ["fmap", "mine"]


def test_edits_survive_a_step_to_another_pair_and_a_save(benchmark_folder, pair_files, tmp_path):
    bench = opened(*pair_files, session=of("bodies"))
    bench.editing.remove(0, np.arange(len(bench.pair.solved.shapes[0])) < 30)
    bench.editing.set_fixes([(100, 200)])
    bench.editing.set_clicks([(300, 400)])
    bench.carry("labels", 0, benchmark_folder / "maps" / "a1_b1.vts")
    edited = settle(bench).session.inputs
    bench.open_paths([str(benchmark_folder / "shapes" / name) for name in ("a2.off", "b2.off")])
    assert not settle(bench).session.inputs.is_edited and not bench.editing.can_undo
    bench.save_session(tmp_path / "s.yaml")
    for own in (opened(tmp_path / "s.yaml"), bench):
        own.open_paths(list(map(str, pair_files[::-1])))
        assert settle(own).session.inputs == edited.changed(swapped=True) and own.editing.fixes == [(200, 100)]
    bench.editing.undo()
    assert bench.session.inputs.clicks == ()


def test_a_found_truth_follows_an_edit_of_its_file(tiny_pair, dataset):
    bench = opened(*tiny_pair, session=of("fmap"))
    before = bench.pair.solved
    write_map(dataset / "maps" / "a_b.vts", before.results[0].match.nearest_a_to_b)
    bench.reload()
    assert before.results[0].errors[0].mean() > 0 == settle(bench).pair.solved.results[0].errors[0].mean()


def test_the_authors_results_are_a_column_that_follows_the_pair(tiny_pair, dataset, tmp_path):
    a, b = map(load_shape, tiny_pair)
    maps = [np.arange(len(a)) % len(b), np.arange(len(b)) % len(a)]
    (tmp_path / "theirs").mkdir()
    (tmp_path / "theirs" / "p2p.pkl").write_bytes(pickle.dumps(maps))
    bench = opened(*tiny_pair, tmp_path / "theirs", session=of("fmap"))
    assert_array_equal(bench.pair.solved.results[1].match.nearest_a_to_b, maps[0])
    bench.open_paths(list(map(str, tiny_pair[::-1])))
    assert_array_equal(settle(bench).pair.solved.results[1].match.nearest_a_to_b, maps[1])


def test_each_spectral_method_shows_its_own_functional_map(tiny_pair):
    bench = opened(*tiny_pair, session=of("fmap", "dpfm", "psmal-xyz"))
    bench.show("fmap")
    spectral, attended, plain = (cell.matrix for cell in bench.pair.board.cells.values())
    assert len(spectral) > 10 and np.abs(spectral).max() > 0.1
    assert attended.shape == plain.shape and np.abs(attended - plain).mean() > 0.1 * np.abs(plain).mean()


def test_all_kinds_are_those_that_a_match_has(cli, tmp_path):
    shutil.copytree(STORED, tmp_path, dirs_exist_ok=True)
    assert cli("export", "match.npz", "--out", "x", "--kinds", "all")[0] == 0
    assert (tmp_path / "x" / "a_to_b.txt").exists() and not list((tmp_path / "x").glob("features*"))
    status, _, said = cli("export", "match.npz", "--out", "y", "--kinds", "transform")
    assert status == 2 and "Only a rigid match" in said


def test_a_session_of_format_1_draws_the_matches_that_it_drew(cli, tmp_path):
    shutil.copytree(STORED, tmp_path, dirs_exist_ok=True)
    session, changed = load_session(tmp_path / "session.yaml")
    assert session.columns[0] == Column(checkpoint="bodies", label="default", refine=True) and changed == []
    assert cli("figure", "session.yaml", "--out", "now.png", "--width", 600)[0] == 0
    assert cli("figure", "now.png.yaml", "--out", "again.png")[0] == 0
    then, now, again = (
        np.asarray(Image.open(tmp_path / name)).astype(int) for name in ("figure.png", "now.png", "again.png")
    )

    def hues(picture):
        """Of its coloured pixels, in each column of cells; the light has changed since."""
        for part in np.array_split(np.asarray(Image.fromarray(picture.astype(np.uint8)).convert("HSV")), 3, axis=1):
            own = part[part[..., 1] > 100, 0]
            yield np.histogram(own, 8, (0, 256))[0] / len(own)

    assert np.abs(np.subtract(list(hues(then)), list(hues(now)))).max() < 0.05
    assert_array_equal(now, again)

    (tmp_path / "least.yaml").write_text("format: 1\ncolumns: [{checkpoint: tiny.safetensors}]\n")
    assert load_session(tmp_path / "least.yaml")[0].columns[0].refine is False


@pytest.mark.parametrize("given", ["match", "map", "maps"])
def test_show_opens_what_a_script_holds(given, tiny_pair, monkeypatch):
    whole, b = map(load_shape, tiny_pair)
    a = crop(Shape(whole.vertices * 2, whole.faces), np.arange(len(whole)) < 9)
    match, shown = Matcher("fmap").match(a, b), []

    def window(command):
        shown.append(opened(command[-1]))
        return subprocess.CompletedProcess(command, 0)

    monkeypatch.setattr("echoviewer.notebook.subprocess.run", window)
    echoviewer.show(a, b, {"match": match, "map": match.a_to_b, "maps": (match.a_to_b, match.b_to_a)}[given])
    solved = shown[0].pair.solved
    assert_allclose(solved.shapes[0].vertices, a.vertices)
    assert solved.shapes[1].name == b.name and solved.results[0].match.b.has_map == (given != "map")
    assert_array_equal(solved.results[0].match.a_to_b, match.a_to_b)
    with pytest.raises(InputError, match="reverse map"):
        echoviewer.show(a, b, match.b_to_a)
