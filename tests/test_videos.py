"""Videos: what they play, and their files."""

import subprocess
import sys
from unittest.mock import Mock, call

import imageio_ffmpeg
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image

from echomatch_core import InputError
from echomatch_core.progress import silent
from echomatch_core.shapes.cache import Cache
from echomatch_core.shapes.files import save_off
from echoviewer.compute.process import Worker
from echoviewer.document.files import save_session
from echoviewer.document.session import Column, Session
from echoviewer.figures import motion, video
from echoviewer.figures.composing import compose
from echoviewer.figures.drawing import Drawing
from echoviewer.figures.export import export_figure
from echoviewer.views.surfaces import form
from echoviewer.workbench.export_jobs import DrawFigure
from echoviewer.workbench.exporting import Exporting

from builders import sphere

KILLED = """
import os, sys
from echoviewer.cli import main
from echoviewer.figures import video
write, written = video.write_bytes, []
def dying(file, content):
    if len(written) == 4:
        file.write_bytes(content[:100])
        os._exit(9)
    written.append(write(file, content))
video.write_bytes = dying
main()
"""


@pytest.fixture
def session(tmp_path):
    """Six frames of a ball, in `s.yaml` too."""
    save_off(ball := sphere(2), tmp_path / "ball.off")
    np.savetxt(tmp_path / "map.txt", np.arange(len(ball)), "%d")
    inputs, column = dict.fromkeys("ab", str(tmp_path / "ball.off")), Column(map=str(tmp_path / "map.txt"), base=0)
    session = Session(inputs=inputs, columns=[column], figure={"seconds": 0.2, "video_width": 320, "notes": False})
    save_session(session, tmp_path / "s.yaml")
    return session


@pytest.fixture
def drawn(monkeypatch):
    """The angle of each frame that is drawn."""
    angles, shot = [], Drawing.shot
    monkeypatch.setattr(Drawing, "shot", lambda own, moment: (angles.append(moment.angle), shot(own, moment=moment))[1])
    return angles


def decoded(path):
    about, *frames = imageio_ffmpeg.read_frames(str(path))
    return about, np.array([np.frombuffer(own, np.uint8).reshape(*about["size"][::-1], 3) for own in frames], dtype=int)


def test_an_mp4_is_h264_at_1080p_and_30_frames_a_second(cli, session, tmp_path):
    assert cli("figure", "s.yaml", "--out", "talk.mp4", "--width", 1920, "--seconds", 0.1)[0] == 0
    about, frames = decoded(tmp_path / "talk.mp4")
    assert (about["codec"], about["size"], about["fps"], len(frames)) == ("h264", (1920, 1080), 30, 3)
    assert about["pix_fmt"].startswith("yuv420p") and Session().figure.video_size == (1920, 1080)
    assert np.abs(frames[0] - frames[1]).mean() > 3 and frames[:, :10].min() > 250
    assert sorted(own.name for own in tmp_path.glob("talk*")) == ["talk.mp4", "talk.mp4.yaml"]


def test_a_killed_video_leaves_the_old_one_and_goes_on_from_its_frames(cli, session, drawn, tmp_path):
    (tmp_path / "talk.mp4").write_text("earlier")
    command = ["figure", "s.yaml", "--out", "talk.mp4", "--force"]
    assert subprocess.run([sys.executable, "-c", KILLED, *command], cwd=tmp_path).returncode == 9
    assert (tmp_path / "talk.mp4").read_text() == "earlier"
    assert cli(*command)[0] == 0
    assert np.round(np.degrees(drawn)).tolist() == [240, 300]
    assert cli("figure", "s.yaml", "--out", "whole.mp4")[0] == 0
    assert_array_equal(decoded(tmp_path / "talk.mp4")[1], decoded(tmp_path / "whole.mp4")[1])
    assert not (tmp_path / "talk.mp4.frames").exists()


def test_frames_outlive_a_failed_encoder_but_serve_no_other_figure(session, drawn, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(video, "encoder", lambda: sys.executable)
        for own, count in (
            (session, 6),
            (session, 6),
            (session.changed(figure=session.figure.changed(look="matte")), 12),
        ):
            with pytest.raises(InputError, match="cannot be encoded"):
                export_figure(own, tmp_path / "talk.mp4")
            assert len(drawn) == count and not (tmp_path / "talk.mp4").exists()
    assert len(list((tmp_path / "talk.mp4.frames").iterdir())) == 6
    monkeypatch.setitem(sys.modules, "imageio_ffmpeg", None)
    with pytest.raises(InputError, match=r"echoviewer\[video\]"):
        export_figure(session, tmp_path / "talk.mp4")


def test_numbered_frames_replace_a_longer_film_only_when_forced(cli, session, tmp_path):
    steps = []
    export_figure(session, tmp_path / "film", progress=lambda *step: steps.append(step))
    assert [done for task, done, _ in steps if task == "Drawing frames"] == list(range(7))
    assert Image.open(tmp_path / "film" / "0006.png").size == (320, 180)
    assert "--force" in cli("figure", "s.yaml", "--out", "film", "--seconds", 0.1)[2]
    assert cli("figure", "s.yaml", "--out", "film", "--seconds", 0.1, "--force")[0] == 0
    assert sorted(own.name for own in (tmp_path / "film").iterdir()) == [
        "0001.png",
        "0002.png",
        "0003.png",
        "session.yaml",
    ]
    assert cli("figure", "s.yaml", "--out", "f%02d.png", "--seconds", 0.1)[0] == 0
    assert (tmp_path / "f03.png").read_bytes() == (tmp_path / "film" / "0003.png").read_bytes()
    assert "no round trip to play" in cli("figure", "s.yaml", "--out", "t.mp4", "--motion", "trip")[2]
    assert "no sweep to play" in cli("figure", "s.yaml", "--out", "t.mp4", "--motion", "sweep")[2]


@pytest.fixture(scope="module")
def film(pair_files):
    cache = Cache()

    def played(name):
        inputs = {"a": str(pair_files[0]), "b": str(pair_files[1])}
        session = Session(inputs=inputs, columns=[Column(checkpoint="bodies")], figure={"motion": name})
        composition = compose(session, None, cache, silent)
        own = motion.film_of(composition, cache)
        board, pairs = own.extremes[0].board, composition.pairs
        return own, Drawing(board, pairs, session.figure, 480, moments=own.extremes, height=270)

    return played


def test_a_morph_goes_there_and_back_on_one_floor_and_within_its_cell(film):
    played, drawing = film("morph")
    moments = [played.at(time) for time in (0, 0.25, 0.5, 0.99)]
    moves = [np.abs(own.board.cells[0, 0].painting.moved).max() for own in moments]
    assert moves[0] == moves[3] == 0 and moves[1] == pytest.approx(moves[2] / 2) and moves[2] > 0.01
    floors = []
    for moment in moments:
        placement, (stand,) = drawing.placements(moment)[0, 0], drawing.staging.stands(moment.board.cells[0, 0])
        assert all(placement.rect.contains(x, y) for x, y, _ in placement.project(stand.solid.points))
        floors.append(placement.project([stand.floor * stand.studio.up @ stand.rotation])[0, 1])
    assert np.ptp(floors) < 1e-6


def test_a_vertex_goes_over_and_comes_home(film):
    played, drawing = film("trip")
    start, going, end = (drawing.shot(moment=played.at(time)) for time in (0, 0.22, 0.9))
    home = np.array(start.marks.strokes[0].path[0])
    tips = [[np.linalg.norm(own.path[-1] - home) for own in shot.marks.strokes] for shot in (start, going, end)]
    assert max(tips[0]) == 0 and 0.3 * max(tips[2]) < max(tips[1]) < 0.7 * max(tips[2]) and tips[2][-1] < 20
    assert end.moment.board.cells[0, 0].caption.startswith("echo ") and (start.cells[0, 1] != end.cells[0, 1]).any()


def test_a_sweep_grows_the_neighbourhood_on_one_scale(film, monkeypatch):
    monkeypatch.setattr(motion, "_SIZES", [1, 64])
    played, _ = film("sweep")
    first, last = played.at(0), played.at(0.9)
    assert "= 1 vertex" in first.subtitle and "= 64 vertices" in last.subtitle
    assert first.board.legends == last.board.legends
    cells = [own.board.cells[0, 0] for own in (first, last)]
    assert [(cell.painting.outline[form(cell.shape).used] > 0).sum() for cell in cells] == [1, 64]
    assert cells[0].result.match.a.echo.mean() < cells[1].result.match.a.echo.mean()


@pytest.mark.parametrize("name", ["a.mp4", "frames", "f%04d.png"])
def test_the_window_stops_a_video_and_goes_on_to_the_next_export(tmp_path, name):
    exporting, still = Exporting(Mock(Worker)), DrawFigure(Session(), None, tmp_path / "still.png")
    exporting.submit(DrawFigure(Session(), None, tmp_path / name))
    exporting.submit(still)
    assert exporting.is_filming
    exporting.stop()
    assert exporting.worker.mock_calls[1:] == [call.stop(), call.submit(still)] and not exporting.is_filming
