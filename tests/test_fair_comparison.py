"""Tables, batches and transfers treat every kind of method alike, and say what Python says."""

import csv
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal

from echomatch_core import InputError, Match, Matcher, crop, load_shape
from echomatch_core.evaluation.groups import category_of, dataset_names, read_categories
from echomatch_core.evaluation.tables import HEADLINES, best_cells, error_text
from echomatch_core.geometry.nearest import nearest_rows
from echomatch_core.io.labels import read_labels
from echomatch_core.io.tables import table_rows
from echomatch_core.maps.correspondence import Correspondence
from echomatch_core.matching.batch import match_batch
from echomatch_core.matching.checkpoints import checkpoint_file, refines_by_default
from echomatch_core.matching.saved import saved_shape
from echomatch_core.matching.transfer import Transfer
from echomatch_core.model.checkpoint import load_checkpoint, save_checkpoint
from echomatch_core.shapes.files import save_off
from echomatch_core.shapes.shape import Shape
from echomatch_core.storage import write_together

from builders import sphere

STORED = Path(__file__).parent / "stored"
STORED_PAIR = STORED / "pairs/shapes/a.off", STORED / "pairs/shapes/b.off"
METHODS = """
from pathlib import Path
import numpy as np

def true(a, b):
    with open("calls.txt", "a") as file:
        file.write("x")
    a, b = Path(a.name), Path(b.name)
    return np.loadtxt(a.parents[1] / "maps" / f"{a.stem}_{b.stem}.vts", int)

def tenth(a, b):
    return np.where(np.arange(len(a)) % 10, -1, true(a, b))

def shifted(a, b):
    return np.where((there := true(a, b)) > 0, there - 1, there)

def fussy(a, b):
    assert "2" not in Path(a.name).stem, "not the second"
    return true(a, b)

def same(a, b):
    return np.where(np.arange(len(a)) % 4, np.arange(len(a)) % len(b), -1)
"""


@pytest.fixture(autouse=True)
def own_file(tmp_path, monkeypatch):
    (tmp_path / "mine.py").write_text(METHODS)
    monkeypatch.setenv("ECHOVIEWER_CACHE", str(tmp_path / "cache"))


def table(path):
    return list(csv.DictReader(Path(path).read_text().splitlines()))


def test_leaving_vertices_out_does_not_win(cli, benchmark_folder):
    methods = ("--method", "=1+1 & co=mine.py:tenth", "--method", "Whole=mine.py:shifted")
    status, out, _ = cli("evaluate", benchmark_folder, *methods, "--out", "report")
    cut, whole, _ = table("report/table.csv")
    assert status == 0 and (cut["method"], whole["method"]) == ("'=1+1 & co", "Whole")
    assert float(cut["geodesic_error"]) == 0 < float(whole["geodesic_error"])
    assert (
        float(cut["unmeasured_share"]) == pytest.approx(90, abs=1) and "Left out" in out and "leaving out 0.0%" in out
    )
    lines = {line.split(" & ")[0]: line.split(" & ") for line in Path("report/table.tex").read_text().splitlines()}
    assert "textbf" in lines["Whole"][3] and "textbf" not in "".join(lines[r"=1+1 \& co"])
    assert lines[r"=1+1 \& co"][-1].startswith(f"{float(cut['unmeasured_share']):.2f}")
    assert all(float(row["unmeasured_share"]) > 80 for row in table("report/pairs.csv") if row["method"] != "Whole")


def test_a_worse_figure_is_not_bold_because_the_best_left_more_out():
    rows = {"cut": dict.fromkeys(HEADLINES, 9.0) | {"geodesic_error": 1.0, "unmeasured_share": 5.0}}
    rows["whole"] = dict.fromkeys(HEADLINES, 2.0) | {"unmeasured_share": 0.0}
    assert best_cells(rows) == {("whole", "geodesic_error")}
    assert (error_text(1.5, 0), error_text(1.5, 12.34)) == ("1.50", "1.50 (12.3% left out)")


def test_evaluate_goes_on_after_a_method_has_failed(cli, benchmark_folder):
    Path("broken.py").write_text("\ndef broken(:\n")
    methods = [word for name in ("broken.py:broken", "mine.py:fussy", "mine.py:true") for word in ("--method", name)]
    status, _, err = cli("evaluate", benchmark_folder, *methods, "--out", "report")
    summary = json.loads(Path("report/summary.json").read_text())
    assert status == 1 and "broken.py, line 2: SyntaxError" in err and "mine.py, line 18: AssertionError" in err
    assert [summary[name]["failed_samples"] for name in ("broken", "fussy", "true")] == [6, 2, 0]
    assert summary["true"]["miou"] == 100 and summary["true"]["geodesic_error"] == 0


def test_adding_or_renaming_a_method_scores_only_what_is_new(cli, benchmark_folder):
    def calls(*arguments):
        Path("calls.txt").write_text("")
        status, out, _ = cli("evaluate", benchmark_folder, "--out", "report", *arguments)
        assert status == 0
        return len(Path("calls.txt").read_text()), "--fresh" in out

    assert calls("--method", "mine.py:true") == (6, False)
    before = Path("report/pairs.csv").read_text()
    assert calls("--method", "mine.py:true") == (0, True) and Path("report/pairs.csv").read_text() == before
    assert calls("--method", "Ours=mine.py:true", "--method", "mine.py:tenth") == (6, True)
    assert calls("--method", "mine.py:true", "--fresh") == (6, False)
    assert (
        calls("--method", "mine.py:true", "--refine")[0] == 6
        and "true (refined)" in Path("report/table.tex").read_text()
    )
    Path("mine.py").write_text(METHODS + "\n# edited")
    assert calls("--method", "mine.py:true") == (6, False)


def test_one_table_over_datasets_and_by_category(cli, benchmark_folder):
    folders, method = (benchmark_folder, STORED / "pairs"), ("--method", "mine.py:shifted")
    assert (
        cli("evaluate", *folders, *method, "--out", "both")[0]
        == cli("evaluate", folders[1], *method, "--out", "one")[0]
        == 0
    )
    rows = {row.pop("group"): row for row in table("both/table.csv") if row["method"] == "shifted"}
    assert list(rows) == [*dataset_names(folders), "(all)"] and rows["stored/pairs"] == table("one/table.csv")[0]
    assert Path("both/table.tex").read_text().count(r"\midrule") == 3

    Path("kinds.csv").write_text("mesh;kind\na1.off;Cats & dogs\nb1_a1;Cats & dogs\n")
    for option, counts in (
        ("--by-category", {"a": 3, "b": 3}),
        ("--categories=kinds.csv", {"Cats & dogs": 2, "other": 4}),
    ):
        assert cli("evaluate", benchmark_folder, *method, option, "--out", "both")[0] == 0
        groups = json.loads(Path("both/summary.json").read_text())["shifted"]["groups"]
        assert {name: group["samples"] for name, group in groups.items()} == counts
    assert r"Cats \& dogs & shifted" in Path("both/table.tex").read_text()
    with pytest.raises(InputError, match="names no sample"):
        read_categories(Path("kinds.csv"), {"cow"})
    names = ("cuts_0_cougar_01.off", "1_dog6.off", "holes_cat_shape_3.off", "0012a-wolf1-plane.off", "7.off")
    assert list(map(category_of, names)) == ["cougar", "dog", "cat", "wolf", "other"]


def test_a_mistyped_folder_of_maps_is_not_passed_over(cli, benchmark_folder):
    status, _, err = cli("evaluate", benchmark_folder, "--method", "mine.py:true", "--map", "thiers")
    assert status == 2 and "thiers: does not exist" in err


@pytest.mark.parametrize(("name", "refined"), [("default", True), ("bodies", True), ("psmal-xyz", False)])
def test_refinement_does_not_depend_on_spelling(tmp_path, name, refined):
    model = load_checkpoint(checkpoint_file(name)).model
    next(model.parameters()).data += 1e-3
    save_checkpoint(tmp_path / "run" / "best.safetensors", model, {})
    for spelling in (name, shutil.copy(checkpoint_file(name), tmp_path / "x.safetensors"), tmp_path / "run"):
        assert refines_by_default(spelling) == Matcher(spelling, "cpu").refine == refined
    assert Matcher(model).refine == refined and Matcher(model, refine=not refined).refine != refined


def test_the_commands_say_what_python_says(cli, matcher):
    match = matcher.match(*map(load_shape, STORED_PAIR))
    status, out, err = cli("match", *STORED_PAIR, "--out", "ab.npz")
    assert status == 0 and f"confidence {match.confidence:.2f}" in out and (match.warning or "") in err
    assert match.finding.kind in out and f"scale of {match.finding.scale:.3g}" in out
    Path("list.csv").write_text(",".join(map(str, STORED_PAIR)))
    assert (
        cli("match", "--pairs", "list.csv", "--out", "batch")[0]
        == cli("evaluate", STORED / "pairs", "--out", "report")[0]
        == 0
    )
    for row in (table("batch/pairs.csv")[0], table("report/pairs.csv")[0]):
        assert (row["warning"], row["found"]) == (match.warning or "", match.finding.kind)
        assert [float(row["confidence"]), float(row["scale"])] == pytest.approx(
            [match.confidence, match.finding.scale], 1e-5
        )


def test_a_batch_resumes_only_with_the_same_model_or_function(tmp_path):
    def key(method):
        assert not match_batch(Matcher(method, "cpu"), [STORED_PAIR], tmp_path / "out")[0]["error"]
        return Match.load(tmp_path / "out" / "a.npz").provenance["key"]

    first, same, other = (load_checkpoint(STORED / "tiny.safetensors").model for _ in range(3))
    with torch.no_grad():
        next(other.parameters()).mul_(2)
    assert key(first) == key(same) != key(other)
    for value in (1, 2):
        key(lambda a, b, value=value: np.full(len(a), value))
        assert set(Match.load(tmp_path / "out" / "a.npz").a_to_b) == {value}


def test_a_batch_of_an_own_method_goes_on_after_a_fault(cli, benchmark_folder):
    shapes = benchmark_folder / "shapes"
    Path("list.csv").write_text("".join(f"{shapes}/a{at}.off,{shapes}/b{at}.off\n" for at in (2, 1)))
    assert cli("match", "--pairs", "list.csv", "--method", "mine.py:fussy", "--out", "out")[0] == 1
    failed, fine = table("out/pairs.csv")
    assert "mine.py, line 18" in failed["error"] and 0 < float(fine["overlap_a"]) < 1 and fine["overlap_b"] == ""


def test_what_an_own_method_leaves_unmatched_is_not_taken_for_a_crop(cli):
    status, out, _ = cli("match", *STORED_PAIR, "--method", "mine.py:same", "--crop-b", "x<0", "--out", "ab.npz")
    a, b = saved_shape(Path("ab.npz"), "a"), saved_shape(Path("ab.npz"), "b")
    assert status == 0 and "nan" not in out and a.cropped is None and b.cropped.any()
    assert Match.load("ab.npz", a, b).a.has_map


@pytest.mark.parametrize("order", ["ab", "ba"])
def test_transfer_tells_the_direction_by_checksums(cli, order):
    ball = sphere(2)
    shapes = {"a": ball, "b": Shape(ball.vertices * (1, 2, 1), ball.faces)}
    for name, shape in shapes.items():
        save_off(shape, Path(f"{name}.off"))
    a, b, same = load_shape("a.off"), load_shape("b.off"), np.arange(len(ball))
    removed = crop(a, a.vertices[:, 0] > 0.6).cropped
    Matcher(lambda a, b: (same, same)).match(crop(a, removed), b).save("ab.npz")
    np.savetxt("labels.txt", same, "%d")
    arguments = ("--match", "ab.npz", "--labels", "labels.txt", "--out", "out")
    assert cli("transfer", f"{order[0]}.off", f"{order[1]}.off", *arguments)[0] == 0
    assert_array_equal(np.loadtxt("out/labels.txt"), np.where(removed, -1, same))
    status, _, err = cli("transfer", "b.off", "b.off", *arguments, "--force")
    assert status == 2 and "is not a match of" in err


@pytest.mark.parametrize("failing", ["write_bytes", "replace"])
def test_a_failed_transfer_leaves_the_folder_as_it_was(cli, monkeypatch, failing):
    Path("marks.txt").write_text("5\n6\n")
    Path("out").mkdir()
    Path("out/labels.txt").write_text("earlier")
    works, seen = getattr(Path, failing), []

    def full(path, what):
        seen.append(path.suffix)
        if path.suffix == ".csv":
            raise OSError(28, "No space left on device")
        return works(path, what)

    monkeypatch.setattr(Path, failing, full)
    carried = ("--labels", STORED / "labels.txt", "--landmarks", "marks.txt", "--base", 0)
    status, _, err = cli(
        "transfer", *STORED_PAIR, "--match", STORED / "batch/a.npz", *carried, "--out", "out", "--force"
    )
    assert status == 2 and "landmarks.csv: cannot be written" in err and ".txt" in seen
    assert {path.name: path.read_text() for path in Path("out").iterdir()} == {"labels.txt": "earlier"}


def test_files_written_together_leave_no_scratch(tmp_path):
    for content in (b"first", b"second"):
        write_together({tmp_path / "out" / name: content for name in "ab"})
    assert {path.name: path.read_bytes() for path in (tmp_path / "out").iterdir()} == dict.fromkeys("ab", b"second")


def test_the_registered_shape_is_the_methods_own_bend():
    ball = sphere(2)
    a, same = crop(ball, ball.vertices[:, 0] > 0.6), np.arange(len(ball))
    moved = 2 * ball.vertices + 5
    own = Correspondence(same, np.ones(len(ball)), bent=moved * ~a.cropped[:, None])
    assert_allclose(Transfer(Match(own, own), a, ball).registered(), moved, atol=1e-9)


@pytest.mark.parametrize(("name", "share"), [("dpfm", 0.99), ("fmap", 0.7)])
def test_the_functional_map_that_is_shown_gives_the_methods_map(small_pair, name, share):
    matcher, shapes = Matcher(name, "cpu"), (small_pair.a, small_pair.b)
    match, prepared = matcher.match(*shapes), list(map(matcher.encode, shapes))
    matrix = matcher.functional_map(*shapes, match)
    bases = [own.operators.basis if name == "fmap" else own.geometry.basis.values.numpy() for own in prepared]
    read = nearest_rows(bases[0][:, : len(matrix)], bases[1][:, : len(matrix)] @ matrix.T)
    assert (prepared[0].working.on_file(prepared[1].working.to_file[read]) == match.nearest_a_to_b).mean() > share


@pytest.mark.parametrize(
    ("text", "wide", "cells"),
    [
        ("a,b\r\n\r\n# note\r\n1; 2,3\r\n", False, [["a", "b"], ["1; 2", "3"]]),
        ("sep=;\n1,5;2,5\n3;4\n", False, [["1,5", "2,5"], ["3", "4"]]),
        ("leg\narm, left\n", False, [["leg"], ["arm, left"]]),
        ('Pairs, 2024\na;"b,c"\nd;e\n', True, [["Pairs, 2024"], ["a", "b,c"], ["d", "e"]]),
        ('a,b\n"two\nlines",c\n', False, [["a", "b"], ["two\nlines", "c"]]),
    ],
)
def test_tables_have_one_reader(text, wide, cells):
    rows = table_rows(text, wide)
    assert [row for _, row in rows] == cells and rows[-1][0] == len(text.splitlines())


def test_row_numbers_do_not_pass_for_an_empty_column_of_labels(tmp_path):
    (tmp_path / "labels.csv").write_text("vertex,label\n" + "".join(f"{vertex},\n" for vertex in range(42)))
    with pytest.raises(InputError, match="'label' is empty"):
        read_labels(tmp_path / "labels.csv", sphere(1))


def test_a_batch_of_an_earlier_release_resumes_and_gains_the_new_columns(tmp_path):
    batch = shutil.copytree(STORED / "batch", tmp_path / "batch")
    (before,) = table(batch / "pairs.csv")
    match_batch(Matcher("bodies"), [STORED_PAIR], batch)
    (after,) = table(batch / "pairs.csv")
    assert (batch / "a.npz").read_bytes() == (STORED / "batch" / "a.npz").read_bytes()
    assert after.keys() - before.keys() == {"found", "scale"} and after["confidence"] == before["confidence"]
