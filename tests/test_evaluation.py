import csv
import io
import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
from scipy.io import savemat

from echomatch_core import Match
from echomatch_core.datasets.layouts import open_dataset
from echomatch_core.datasets.truth import Pair, SideTruth, Truth
from echomatch_core.evaluation.comparison import paired_difference
from echomatch_core.evaluation.diagnosis import worst_vertex
from echomatch_core.evaluation.metrics import score, summarise
from echomatch_core.evaluation.rows import REFERENCE, Row, scored_rows
from echomatch_core.evaluation.tables import HEADLINES, latex_table
from echomatch_core.io.tables import csv_text
from echomatch_core.maps.correspondence import Correspondence
from echomatch_core.shapes.crop import crop

from builders import grid, write_map

SHEET = grid(31)  # a vertex's number is 31 x + z, in steps of 1/30
X, Z = np.divmod(np.arange(len(SHEET)), 31)
HALF = SideTruth.from_map(np.where(X < 15, np.arange(len(SHEET)), -1), 1.0)
PAIR = Pair(SHEET, SHEET, Truth(HALF, HALF, "1"))


def match_of(nearest, inside):
    side = Correspondence(nearest, inside.astype(float), np.ones(len(SHEET)))
    return Match(side, side)


def test_the_scores_of_a_known_match():
    scored = score(PAIR, match_of(31 * np.minimum(X + 3, 30) + Z, X < 10))
    assert (scored.iou, scored.balanced_accuracy) == pytest.approx((10 / 15, (10 / 15 + 1) / 2))
    figures = summarise([scored])
    assert figures["geodesic_error"] == pytest.approx(10)
    assert figures["auc"] == pytest.approx(60, abs=1)
    assert figures["auc_with_overlap"] == pytest.approx(89.5 * 10 / 15, abs=0.7)


def test_errors_pool_vertices_and_ious_average_shapes():
    few = Pair(SHEET, SHEET, Truth(SideTruth.from_map(np.where(X < 5, np.arange(len(SHEET)), -1), 1.0), HALF, "1"))
    shifted, exact = match_of(31 * np.minimum(X + 3, 30) + Z, X < 15), match_of(np.arange(len(SHEET)), X < 15)
    figures = summarise([score(PAIR, shifted), score(few, exact)])
    assert figures["geodesic_error"] == pytest.approx(10 * 15 / 20)
    assert figures["miou"] == pytest.approx(100 * (3 + 1 / 3) / 4)


def test_the_worst_region_is_not_a_lone_outlier():
    badness = 0.5 * ((np.abs(X - 20) < 4) & (np.abs(Z - 8) < 4))
    badness[0] = 1
    vertex, _ = worst_vertex(SHEET.vertices, badness)
    assert abs(X[vertex] - 20) < 4 and abs(Z[vertex] - 8) < 4


def test_the_bootstrap_keeps_a_pairs_directions_together():
    base, gains = score(PAIR, match_of(31 * X + Z, X < 15)), np.random.default_rng(0).normal(0.02, 0.1, 30)

    def rows(offsets, directions):
        return [
            Row("m", f"{i}{d}", *[f"a{i}", f"b{i}"][::d], replace(base, iou_a=0.5 + gain, iou_b=0.5 + gain))
            for i, gain in enumerate(offsets)
            for d in directions
        ]

    one, both = (paired_difference(rows(0 * gains, d), rows(gains, d), "miou") for d in ((1,), (1, -1)))
    assert (both.low, both.high, both.pairs) == pytest.approx((one.low, one.high, 30))
    assert both.mean == pytest.approx(100 * gains.mean())
    assert both.high - both.low == pytest.approx(2 * 1.96 * 100 * gains.std() / np.sqrt(30), rel=0.1)
    assert (both.wins, both.losses) == ((gains > 0.001).sum(), (gains < -0.001).sum())
    assert abs(both.largest[0][1]) == pytest.approx(100 * np.abs(gains).max())


def test_users_text_stays_text():
    cells = next(csv.DictReader(io.StringIO(csv_text([{"a": "=1+1", "b": 'x,"y"\nz', "c": -1.5, "d": np.nan}]))))
    assert cells == {"a": "'=1+1", "b": 'x,"y"\nz', "c": "-1.5", "d": ""}
    table = latex_table({"": {r"[a]_1 & 50% $\x": dict.fromkeys(HEADLINES, 2.0), "b": dict.fromkeys(HEADLINES, 1.0)}})
    assert r"{[}a]\_1 \& 50\% \$\textbackslash{}x & \textbf{2.00} & \textbf{2.00} & 2.00 & " in table
    assert r"b & 1.00 & 1.00 & \textbf{1.00}" in table and r"\toprule" in table


@pytest.mark.parametrize(("split", "miou"), [("psmal/test", 48.0), ("becos/partial_partial/val", 55.3)])
def test_the_reference_row_on_real_data(datasets, split, miou):
    rows = [row for batch in scored_rows(open_dataset(datasets / split).samples, {}, None) for row in batch]
    assert summarise([row.score for row in rows])["miou"] == pytest.approx(miou, abs=0.05)


def test_evaluate_scores_checkpoints_and_foreign_maps_alike(cli, benchmark_folder, matcher, tmp_path):
    for index, sample in enumerate(open_dataset(benchmark_folder).samples):
        pair = sample.load()
        match, stem = matcher.match(pair.a, pair.b), tmp_path / "theirs" / sample.name
        write_map(stem.with_name(f"{sample.name}_mask.txt"), match.a_to_b >= 0)
        if index % 2:
            savemat(stem.with_suffix(".mat"), {"T": match.nearest_a_to_b + 1.0})
        else:
            write_map(stem.with_suffix(".txt"), match.nearest_a_to_b + 1)
    arguments = ("--checkpoint", "default", "--map", "theirs", "--map", benchmark_folder / "maps")
    assert "could be 0-based or 1-based" in cli("evaluate", benchmark_folder, "--map", "theirs")[2]
    status, said, _ = cli("evaluate", benchmark_folder, *arguments[:4], "--map-base", 1, "--out", "report")

    summary = json.loads((tmp_path / "report" / "summary.json").read_text())
    assert status == 0 and list(summary) == ["default", "theirs", REFERENCE] and REFERENCE in said
    assert {key: summary["theirs"][key] for key in HEADLINES} == pytest.approx(
        {k: summary["default"][k] for k in HEADLINES}, abs=0.05
    )
    assert summary["default"]["miou"] > summary[REFERENCE]["miou"] + 20 and summary[REFERENCE]["geodesic_error"] is None
    assert summary["default"]["sha256"] == matcher.provenance["sha256"]
    assert summary["default"]["data"] == str(benchmark_folder) and "area" in summary["default"]["normalisation"]
    assert len(list(csv.DictReader((tmp_path / "report" / "pairs.csv").open()))) == 12
    assert (tmp_path / "report" / "pck.pdf").read_bytes().startswith(b"%PDF")

    assert cli("evaluate", benchmark_folder, *arguments[4:], "--out", "report")[0] == 0
    truth = json.loads((tmp_path / "report" / "summary.json").read_text())["maps"]
    assert (truth["miou"], truth["geodesic_error"]) == (100, 0)


def test_a_bad_pair_is_reported_and_the_others_are_scored(cli, benchmark_folder, tmp_path):
    data = shutil.copytree(benchmark_folder, tmp_path / "data")
    theirs = shutil.copytree(data / "maps", tmp_path / "theirs")
    (data / "shapes" / "a1.off").write_text("OFF\n5")
    (theirs / "a2_b2.vts").unlink()
    status, _, errors = cli("evaluate", data, "--map", theirs, "--out", "report")
    figures = json.loads((tmp_path / "report" / "summary.json").read_text())["theirs"]
    assert status == 1 and "a1.off" in errors and "a2_b2" in errors
    assert (figures["samples"], figures["failed_samples"]) == (6, 3) and figures["miou"] < 75


def test_a_report_replaces_no_other_files(cli, benchmark_folder, tmp_path):
    (tmp_path / "table.tex").write_text("mine")
    assert cli("evaluate", benchmark_folder, "--out", ".")[0] == 2
    assert (tmp_path / "table.tex").read_text() == "mine"


def test_sweep(cli, pair_files, small_pair, small_match, tmp_path):
    assert cli("sweep", *pair_files, "--out", "s.pdf")[0] == 0
    rows = {int(row["l"]): row for row in csv.DictReader((tmp_path / "s.csv").open())}
    assert list(rows) == [2**power for power in range(11)] and (tmp_path / "s.pdf").exists()
    own = small_match.provenance["settings"]["neighbours"]
    assert float(rows[own]["miou"]) == pytest.approx(100 * score(small_pair, small_match).iou, abs=0.2)


def test_a_crop_shrinks_the_overlap_on_the_side_that_has_no_map():
    every = np.arange(len(SHEET))
    sparse = SideTruth(every[Z % 2 == 0], every[Z % 2 == 0], every >= 0, 1)
    truth = Truth(sparse, SideTruth.without_map(every >= 0, 1), "1").cropped(crop(SHEET, X < 10), crop(SHEET, X > 25))
    for side in (truth.a, truth.b):
        assert (side.overlap == ((X >= 10) & (X <= 25))).all()
