import csv
import shutil
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image

from echomatch_core import load_shape
from echomatch_core.matching.batch import listed_pairs
from echomatch_core.matching.match import ARRAY_NAMES
from echomatch_core.shapes.files import save_off

from builders import TINY_FAST, on_a_floor


def test_match_writes_the_arrays(cli, pair_files, small_match, tmp_path):
    assert cli("match", *pair_files, "--out", "m.npz", "--device", "cpu")[0] == 0
    with np.load(tmp_path / "m.npz") as stored:
        for name in ARRAY_NAMES:
            assert_array_equal(stored[name], getattr(small_match, name))


def test_match_does_not_replace_other_data(cli, pair_files, tmp_path):
    np.savez(tmp_path / "mine.npz", x=1)
    assert "not an earlier match" in cli("match", *pair_files, "--out", "mine.npz")[2]
    assert np.load(tmp_path / "mine.npz")["x"] == 1


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["nope.off", "B"], "nope.off: does not exist"),
        (["evalute"], "Nor is it a command"),
        (["A", "B", "--checkpoint", "nope"], "no such checkpoint"),
        (["A", "B", "--truth", "A"], "a1.off"),
        (["A", "B", "--scale", "-1"], "scale"),
        (["A", "B", *["--checkpoint", "default"] * 9], "8 columns fit"),
        (["match", "A", "--out", "m.npz"], "Give two meshes"),
        (["train", "fast", "--data", ".", "--out", "r", "--set", "sede=1"], "did you mean 'seed'"),
    ],
)
def test_bad_input_is_one_message_and_status_2(cli, pair_files, arguments, cause, tmp_path):
    status, _, errors = cli(*(dict(zip("AB", pair_files, strict=True)).get(word, word) for word in arguments))
    assert status == 2 and cause in errors and "Traceback" not in errors
    assert not list(tmp_path.iterdir())


def test_with_no_display_a_picture_is_written_and_none_is_lost(cli, pair_files, tmp_path):
    for name in ("a1_b1.png", "a1_b1-2.png"):
        status, said, _ = cli(*pair_files)
        assert status == 0 and str(tmp_path / name) in said
    assert Image.open(tmp_path / "a1_b1.png").width == 2400
    assert "--force" in cli(*pair_files, "--screenshot", "a1_b1.png")[2]


def test_the_demo_can_be_saved_as_files(cli, tmp_path):
    assert cli("demo", "--save", "d")[0] == 0
    assert len(np.loadtxt(tmp_path / "d" / "a_to_b.txt")) == len(load_shape(tmp_path / "d" / "a.off"))


def test_train_resumes_with_the_same_command(cli, poses_folder, tmp_path):
    command = ["train", "fast", "--data", poses_folder, "--out", "run", "--holdout", "pose3"]
    command += [word for change in TINY_FAST for word in ("--set", change)]
    status, said, _ = cli(*command)
    assert status == 0 and "Validation at step 12" in said
    weights = (tmp_path / "run" / "best.safetensors").read_bytes()
    assert "Finished" in cli(*command)[1]
    assert (tmp_path / "run" / "best.safetensors").read_bytes() == weights


def test_the_benchmark_has_its_baseline(cli):
    status, said, _ = cli("benchmark", "--vertices", 1700, "--repeats", 1)
    assert status == 0 and "dense, ms" in said and "A training step" in said


@pytest.fixture
def scans(benchmark_folder, tmp_path):
    (tmp_path / "scans").mkdir()
    for name in ("a1", "a2"):
        shutil.copy(benchmark_folder / "shapes" / f"{name}.off", tmp_path / "scans")
    return tmp_path / "scans"


def table(folder):
    return {row["pair"]: row for row in csv.DictReader((folder / "pairs.csv").open())}


def test_a_batch_goes_on_past_a_bad_file_and_redoes_only_what_changed(cli, scans, pair_files, small_match, tmp_path):
    out, command = tmp_path / "out", ("match", scans, pair_files[1], "--out", "out")
    (scans / "=bad.off").write_text("OFF\n3 1 0\n0 0 0\n")
    assert cli(*command)[0] == 1
    rows = table(out)
    assert "=bad.off" in rows["'=bad"]["error"] and not rows["a1"]["error"]
    assert float(rows["a1"]["overlap_a"]) == pytest.approx((small_match.a_to_b >= 0).mean(), abs=0.01)

    def written():
        return {path.stem: path.stat().st_mtime_ns for path in out.glob("*.npz")}

    before = written()
    (out / "pairs.csv").unlink()  # as after a kill
    (scans / "=bad.off").unlink()
    save_off(on_a_floor(load_shape(scans / "a2.off")), scans / "a2.off")
    assert cli(*command)[0] == 0
    assert written()["a1"] == before["a1"] and written()["a2"] != before["a2"] and table(out)["a1"] == rows["a1"]

    assert cli(*command, "--checkpoint", "psmal-xyz", "--crop-a", "floor")[0] == 0
    assert written()["a1"] != before["a1"] and "cropped 576 vertices" in table(out)["a2"]["mended_a"]


def test_a_list_of_pairs_as_a_spreadsheet_saves_it(cli, scans, tmp_path):
    text = 'source;target;note\r\n"scans\\a1.off";scans/a2.off;x\r\n\r\nscans/a2.off; scans/a1.off;\r\n'
    (tmp_path / "list.csv").write_bytes(text.encode("utf-8-sig"))
    assert cli("match", "--pairs", "list.csv", "--out", "out")[0] == 0
    assert list(table(tmp_path / "out")) == ["a1_a2", "a2_a1"]
    (tmp_path / "list.csv").write_text("Target,Source\nb.off,a.off\n")
    assert listed_pairs(tmp_path / "list.csv") == [(tmp_path / "a.off", tmp_path / "b.off")]


@pytest.mark.parametrize(
    ("imported", "forbidden"), [("echomatch_core", ("echoviewer", "polyscope")), ("echoviewer", ("torch",))]
)
def test_imports_point_one_way(imported, forbidden):
    script = f"""
import importlib, pkgutil, sys, {imported} as package
for module in pkgutil.walk_packages(package.__path__, "{imported}."):
    importlib.import_module(module.name)
print([name for name in {forbidden} if name in sys.modules])
"""
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout.strip() == "[]"
