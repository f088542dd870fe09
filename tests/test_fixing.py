"""The overlap's brush, and the before and after of a fix."""

import numpy as np
import pytest
from benches import opened, settle

from echomatch_core import InputError, Match, Shape
from echoviewer.document.inputs import Inputs
from echoviewer.document.session import Column, Session
from echoviewer.exports.data import export_data
from echoviewer.views.placement import Placement, Rect
from echoviewer.views.poses import turn
from echoviewer.views.strokes import rolled_over, swept

from builders import grid, joined, write_map


@pytest.fixture
def missed(small_pair):
    """Half of A's true overlap."""
    truth = small_pair.truth.a
    along = small_pair.a.vertices[:, 0]
    return truth.overlap & (along > np.median(along[truth.overlap]))


@pytest.fixture
def bench(small_pair, pair_files, missed, tmp_path):
    """With the true maps as a method's, but for that half."""
    write_map(tmp_path / "ab.txt", np.where(missed, -1, small_pair.truth.a.as_map(len(small_pair.a))))
    write_map(tmp_path / "ba.txt", small_pair.truth.b.as_map(len(small_pair.b)))
    column = Column(map=str(tmp_path / "ab.txt"), map_back=str(tmp_path / "ba.txt"))
    return opened(session=Session(inputs=Inputs(a=str(pair_files[0]), b=str(pair_files[1])), columns=(column,)))


def iou(bench, side=0):
    return settle(bench).pair.subject.iou(bench.pair.solved.results[0], side)


def test_strokes_add_and_remove_and_are_undone(bench, missed):
    assert iou(bench) == pytest.approx(0.5, abs=0.01)
    bench.editing.brush(0, np.ones_like(missed), add=True)
    settle(bench).editing.brush(0, ~bench.pair.solved.truth.a.overlap, add=False)
    assert iou(bench) == iou(bench, 1) == 1
    bench.pair.display(threshold=0.99)
    assert iou(bench) == 1
    bench.editing.undo()
    assert iou(bench) == pytest.approx(bench.pair.solved.truth.a.overlap.mean())
    bench.editing.clear_fixes()
    assert iou(bench) == pytest.approx(0.5, abs=0.01) and not bench.session.inputs.is_edited


def test_a_stroke_stays_on_its_shape_through_a_swap_and_off_a_crop(bench, missed):
    bench.pair.swap()
    settle(bench).editing.brush(1, missed, add=True)
    assert iou(bench, 1) == 1
    bench.pair.swap()
    assert iou(bench, 0) == 1
    bench.editing.remove(0, missed)
    assert not settle(bench).pair.solved.results[0].match.a.inside(0.5)[missed].any()


def test_a_stroke_reaches_the_session_the_exports_and_the_saved_match(bench, missed, tmp_path):
    bench.pair.set_columns((Column(checkpoint="psmal-xyz"),))
    wanted = settle(bench).pair.solved.results[0].match.a.inside(0.5) & ~missed
    bench.editing.brush(0, missed, add=False)
    settle(bench).save_session(tmp_path / "s.yaml")
    again = opened(tmp_path / "s.yaml")
    export_data(again.pair.solved, again.session.display, 0, tmp_path / "out", ["mask", "map", "match"], 0)
    saved = Match.load(tmp_path / "out" / "match.npz")
    mask, matches = (np.loadtxt(tmp_path / "out" / name) for name in ("overlap_a.txt", "a_to_b.txt"))
    for inside in (mask, matches >= 0, saved.a_to_b >= 0):
        np.testing.assert_array_equal(inside, wanted)
    assert saved.provenance["brushed"] == {"added": 0, "removed": missed.sum()}


def test_each_fix_has_its_before_and_after(bench, missed):
    with pytest.raises(InputError, match="Nothing has been fixed"):
        bench.editing.toggle_before()
    bench.editing.brush(0, missed, add=True)
    assert settle(bench).notice.startswith("Added on A: IoU 75.") and "→ 100.0" in bench.notice
    bench.editing.toggle_before()

    def shown():
        board = settle(bench).pair.board
        assert board.column_titles == ("Before", "After")
        return [round(bench.pair.subject.iou(board.cells[1, column].result), 2) for column in (0, 1)]

    assert shown() == [0.75, 1]
    bench.editing.brush(1, np.ones(len(bench.pair.solved.shapes[1]), dtype=bool), add=False)
    assert shown() == [1, 0.5]
    assert [edit.change("IoU")[-5:] for edit in bench.editing.history] == ["100.0", " 50.0"]
    bench.editing.show_before(bench.editing.history[0])
    assert shown() == [0.75, 0.5]
    bench.editing.undo()
    assert shown() == [0.75, 1]
    bench.editing.undo()
    assert settle(bench).pair.board.column_titles == ("A", "B")


def test_the_overlaps_brush_paints_only_what_is_in_front():
    sheet = grid(21)
    two = joined(sheet, Shape(sheet.vertices + np.array([0, 0.4, 0]), sheet.faces))
    placement = Placement(two, Rect(0, 0, 400, 400), turn(0, np.pi / 2), 200, (200, 200))
    ends = np.array([150.0, 200]), np.array([250.0, 200])
    ball, through = rolled_over(placement, *ends, 20).reshape(2, -1), swept(placement, *ends, 20).reshape(2, -1)
    assert not ball[0].any() and through[0].any() and (ball[1] == through[1]).mean() > 0.98 and ball[1].sum() > 20
