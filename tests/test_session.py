"""The workbench, with no window."""

import shutil

import numpy as np
import pytest
from benches import opened, settle
from numpy.testing import assert_array_equal

from echomatch_core import InputError
from echomatch_core.model.echomatch import EchoMatch
from echomatch_core.shapes.files import save_off
from echoviewer.document.files import load_session
from echoviewer.document.inputs import Inputs
from echoviewer.document.recent import recent
from echoviewer.document.session import Column, Session
from echoviewer.views.catalogue import TITLES
from echoviewer.views.surfaces import painted_surface
from echoviewer.workbench.workbench import Workbench

from builders import TINY_FAST, on_a_floor, write_map


@pytest.fixture
def bench(pair_files):
    return opened(*pair_files)


@pytest.fixture
def loose(pair_files, tmp_path):
    return [shutil.copy(path, tmp_path) for path in pair_files]


def test_the_truth_is_found_in_a_benchmark_folder(bench, small_pair, pair_files):
    assert_array_equal(bench.pair.solved.truth.b.targets, small_pair.truth.b.targets)
    assert recent()[0] == tuple(map(str, pair_files))


def test_loose_files_say_what_errors_are_divided_by(loose, benchmark_folder):
    bench = opened(*loose)
    assert bench.pair.solved.truth is None
    bench.open_paths([str(benchmark_folder / "maps" / "a1_b1.vts")])
    settle(bench).show("error")
    assert "root of the target's area" in bench.pair.board.legends[0].meaning
    error = bench.pair.subject.error(bench.pair.solved.results[0], 0) * bench.pair.solved.truth.a.scale
    bench.pair.change_inputs(scale=2.0)
    assert "2, the session's own scale" in settle(bench).pair.board.legends[0].meaning
    assert bench.pair.subject.error(bench.pair.solved.results[0], 0) == pytest.approx(error / 2)


@pytest.mark.parametrize("view", TITLES)
def test_every_view_has_colours_and_a_legend(bench, view, benchmark_folder):
    bench.carry("labels", 0, benchmark_folder / "maps" / "a1_b1.vts")
    bench.add_map(benchmark_folder / "maps" / "a1_b1.vts")
    bench.pair.add_column(Column(checkpoint="bodies"))
    settle(bench).pick(1, 5, trip=False)
    bench.show(view)
    for source in "ab":
        bench.pair.display(source=source)
        board = bench.pair.board
        assert board.legends[0].title == TITLES[view] and board.legends[0].meaning
        for cell in board.cells.values():
            colours = painted_surface(cell.shape, cell.painting).colours
            assert colours.min() >= 0 and colours.max() <= 1


@pytest.mark.parametrize("bad", ["b.off", "truth.txt", "m.safetensors", "s.yaml"])
def test_an_error_leaves_the_work_as_it_was(bench, bad, pair_files, tmp_path):
    bench.show("echo")
    bench.pair.display(zoom=2.0)
    before, solved = bench.session, bench.pair.solved
    (tmp_path / bad).write_text("1 2 oops")
    with bench.attempt():
        bench.open_paths([str(path) for path in (pair_files[0], tmp_path / bad)][bad != "b.off" :])
    settle(bench)
    assert bad in bench.error
    assert bench.session == before and bench.pair.solved is solved


def test_a_click_and_a_slider_do_not_run_the_extractor(bench, monkeypatch):
    bench.pair.warm_up()
    settle(bench)
    monkeypatch.setattr("echomatch_core.methods.learned.encode", None)
    monkeypatch.setattr("echomatch_core.methods.scans.Search", None)
    before = bench.pair.solved.results[0].match.echo_a
    bench.pair.tune(neighbours=4)
    assert settle(bench).error is None and bench.pair.solved.results[0].match.echo_a.mean() < before.mean()
    monkeypatch.setattr(EchoMatch, "forward", None)
    bench.pick(0, 10)
    assert len(bench.pair.subject.trip(bench.pair.solved.results[0]).neighbours) == 4
    assert bench.pair.board.cells[0, 0].painting.outline is not None
    bench.unpick()
    assert bench.session.display.view == "colour"


def test_the_iou_follows_the_threshold(bench):
    result = bench.pair.solved.results[0]
    usual = bench.pair.subject.iou(result)
    bench.pair.display(threshold=1.0)
    assert bench.pair.subject.iou(result) == 0 < usual


def test_swapping_equals_opening_the_other_way(bench, pair_files):
    bench.pair.swap()
    other = opened(*pair_files[::-1]).pair.solved
    for solved in (bench.pair.solved, (bench.pair.refresh(), settle(bench))[1].pair.solved):
        assert_array_equal(solved.results[0].match.a_to_b, other.results[0].match.a_to_b)
        assert_array_equal(solved.results[0].errors[0], other.results[0].errors[0])


def test_a_crop_follows_at_once_keeps_the_numbering_and_is_undone(small_pair, small_match, pair_files, tmp_path):
    save_off(on_a_floor(small_pair.a), scan := tmp_path / "scan.off")
    content, bench, count = scan.read_bytes(), opened(pair_files[1], scan), len(small_pair.a)
    bench.pair.swap()
    assert np.array(bench.session.display.poses[0])[1] @ (0, -1, 0) > 0.97  # it stands on its floor
    bench.editing.remove_piece(0, count + 3)
    assert_array_equal(settle(bench).pair.solved.results[0].match.a_to_b, [*small_match.a_to_b, *[-1] * 576])
    bench.editing.undo()
    assert settle(bench).pair.solved.shapes[0].cropped is None and scan.read_bytes() == content


def test_a_map_made_elsewhere_follows_a_crop(bench, small_pair, benchmark_folder):
    bench.add_map(benchmark_folder / "maps" / "a1_b1.vts")
    sources, targets = small_pair.truth.a.sources, small_pair.truth.a.targets
    settle(bench).editing.remove(0, np.isin(np.arange(len(small_pair.a)), sources[:10]))
    settle(bench).editing.remove(1, np.isin(np.arange(len(small_pair.b)), targets[-10:]))
    a_to_b = settle(bench).pair.solved.results[1].match.a_to_b
    assert (a_to_b[[*sources[:10], *sources[-10:]]] == -1).all() and (a_to_b[sources] == targets).mean() > 0.9


def test_the_truth_shrinks_with_a_crop(bench):
    before = bench.pair.solved.truth
    bench.editing.remove(1, np.isin(np.arange(len(before.b.overlap)), before.a.targets[:40]))
    after = settle(bench).pair.solved.truth
    assert not after.a.overlap[before.a.sources[:40]].any() and after.a.overlap.any()


def test_clicked_pairs_score_and_come_back_from_their_file(loose, small_match, tmp_path):
    bench, vertices = opened(*loose), np.flatnonzero(small_match.a_to_b >= 0)[:3].tolist()
    for vertex in vertices:
        bench.editing.click(1, int(small_match.a_to_b[vertex]))
        bench.editing.click(0, vertex)
    bench.editing.delete_click(2)
    bench.editing.move_click(1, 1, 0)
    errors = settle(bench).pair.solved.results[0].errors[0]
    assert errors[0] == 0 < errors[1] and len(errors) == 2
    assert 0.5 <= bench.pair.subject.share_inside(bench.pair.solved.results[0]) <= 1

    bench.editing.save_clicks(file := tmp_path / "pairs.txt")
    file.write_bytes(file.read_text().replace("\n", "\r\n").encode("utf-8-sig"))
    again = opened(*loose, file)
    assert again.editing.clicks == bench.editing.clicks
    assert_array_equal(again.pair.solved.results[0].errors[0], errors)
    assert "Swap the shapes" in opened(*loose[::-1], file).error


def test_a_session_moves_with_its_folder_and_names_what_changed(loose, tmp_path, tmp_path_factory):
    bench = opened(*loose)
    bench.pair.tune(neighbours=9)
    bench.editing.remove(0, np.arange(len(bench.pair.solved.shapes[0])) < 30)
    settle(bench).pick(1, 7)
    bench.save_session(tmp_path / "s.yaml")
    moved = shutil.copytree(tmp_path, tmp_path_factory.mktemp("elsewhere") / "moved")

    session, changed = load_session(moved / "s.yaml")
    assert session == bench.session.changed(
        inputs=bench.session.inputs.changed(a=str(moved / "a1.off"), b=str(moved / "b1.off"))
    )
    assert changed == []
    (moved / "a1.off").write_text((moved / "a1.off").read_text() + "\n")
    assert "a1.off" in opened(moved / "s.yaml").error
    (moved / "b1.off").unlink()
    with pytest.raises(InputError, match=r"b1\.off, moved or deleted"):
        load_session(moved / "s.yaml")


def test_the_least_session_opens(loose, small_match, tmp_path):
    (tmp_path / "s.yaml").write_text("format: 2\ninputs: {a: a1.off, b: b1.off}\ncolumns: [{checkpoint: default}]\n")
    assert_array_equal(opened(tmp_path / "s.yaml").pair.solved.results[0].match.a_to_b, small_match.a_to_b)


def test_a_dataset_is_listed_worst_first_and_stepped_through(benchmark_folder):
    bench = opened(benchmark_folder)
    entries = bench.failures.entries()
    assert len(entries) == 6 and [entry.iou for entry in entries] == sorted(entry.iou for entry in entries)
    assert bench.is_open(entries[0])
    bench.step_entry(1)
    assert settle(bench).is_open(entries[1])
    assert 100 * bench.pair.subject.iou(bench.pair.solved.results[0]) == pytest.approx(entries[1].iou)
    bench.failures.filter, bench.failures.order = "A2", ("name", True)
    assert [entry.name for entry in bench.failures.entries()] == ["b2_a2", "a2_b2"]


def test_the_worst_region_is_marked_and_faces_the_viewer(bench, small_pair, tmp_path):
    wrong = small_pair.truth.a.as_map(len(small_pair.a))
    centre = small_pair.a.vertices[small_pair.truth.a.sources[0]]
    spoilt = np.linalg.norm(small_pair.a.vertices - centre, axis=1) < 0.07
    write_map(tmp_path / "m.txt", np.where(spoilt, -1, wrong))
    bench.pair.set_columns((Column(map=str(tmp_path / "m.txt")),))
    settle(bench).jump_to_worst()
    side, vertex = bench.session.display.picked
    assert side == "a" and spoilt[vertex]


def test_a_batch_opens_elsewhere_with_no_checkpoint_or_meshes(cli, loose, tmp_path, monkeypatch):
    assert cli("match", tmp_path, loose[1], "--out", "out", "--features")[0] == 0
    expected = opened(*loose)
    expected.pick(0, 3)
    for path in loose:
        (tmp_path / path).unlink()
    monkeypatch.setattr("echoviewer.compute.kept.Named.loaded", None)
    bench = opened(tmp_path / "out")
    bench.pick(0, 3)
    assert bench.error is None and bench.failures.order == ("confidence", False)
    assert_array_equal(*(b.pair.subject.trip(b.pair.solved.results[0]).back for b in (bench, expected)))
    bench.save_session(tmp_path / "s.yaml")
    assert [entry.name for entry in opened(tmp_path / "s.yaml").failures.entries()] == ["a1"]
    with pytest.raises(InputError, match="cannot follow a crop"):
        bench.editing.remove_piece(0, 0)


def test_a_dead_worker_is_replaced_and_a_late_answer_is_dropped(benchmark_folder):
    def inputs(seed):
        return Inputs(a=str(benchmark_folder / f"shapes/a{seed}.off"), b=str(benchmark_folder / f"shapes/b{seed}.off"))

    bench = Workbench(Session(inputs=inputs(1)))
    try:
        bench.pair.worker._link.process.kill()
        assert "worker stopped" in settle(bench).error
        shown = set()
        for seed in (1, 2, 3):
            bench.pair.open(inputs(seed))
        settle(
            bench, lambda: shown.add(bench.pair.solved and bench.pair.solved.request.inputs) or bench.pair.is_current
        )
        assert shown - {None} == {inputs(3)}
    finally:
        process = bench.pair.worker._link.process
        bench.close()
    assert not process.is_alive()


def test_a_trainer_outlives_its_window_and_is_scrubbed(poses_folder, pair_files, tmp_path):
    first = Workbench(inline=True)
    first.training.start("fast", str(poses_folder), str(tmp_path / "run"), TINY_FAST)
    settle(first, lambda: first.training.run.exists).close()

    bench = opened(*pair_files, tmp_path / "run")
    settle(bench, lambda: bench.training.status.state == "finished" and len(bench.pair.solved.results) == 2)
    first.training._process and first.training._process.wait()
    assert bench.pair.solved.results[1].label == "run, latest" and bench.training.log
    bench.pair.change_column(1, step=4)
    assert settle(bench).pair.solved.results[1].match.provenance["training"]["step"] == 4
