"""The window on displays that are not like ours, and how seldom it draws."""

import os
import subprocess
import sys
from types import SimpleNamespace

import pytest
from PIL import Image

from echoviewer.panels import pacing
from echoviewer.scene import probe
from echoviewer.scene.context import fitted

from window_driver import MISSING, Driver, virtual_display

needs_x = pytest.mark.skipif(bool(MISSING), reason=f"needs {' and '.join(MISSING)}")


@needs_x
def test_without_opengl_a_picture_and_the_reason_take_the_windows_place(pair_files, tmp_path):
    (tmp_path / "mine.py").write_text("def mine(a, b):\n    return [vertex % len(b) for vertex in range(len(a))]\n")
    command = [sys.executable, "-m", "echoviewer", *pair_files, "--method", "mine.py:mine"]
    with virtual_display((640, 480), "-extension", "GLX") as display:
        ran = subprocess.run(
            command, env=os.environ | {"DISPLAY": display}, cwd=tmp_path, capture_output=True, text=True
        )
    assert ran.returncode == 0 and "needs OpenGL 3.3" in ran.stdout and "GLX" in ran.stdout, ran.stderr
    assert len(Image.open(tmp_path / "a1_b1.png").getcolors(1 << 24)) > 1000


def refusal():
    own = probe.Probe()
    try:
        with pytest.raises(probe.NoDisplay) as raised:
            own.room()
    finally:
        own.close()
    return str(raised.value)


@needs_x
def test_the_probe_tells_an_old_driver_a_crash_and_a_lost_display(monkeypatch, tmp_path):
    with virtual_display((640, 480)) as display:
        monkeypatch.setenv("DISPLAY", display)
        monkeypatch.setenv("MESA_GL_VERSION_OVERRIDE", "2.1")
        assert "needs OpenGL 3.3" in refusal()
        (tmp_path / "glfw.py").write_text("import os\nos._exit(139)\n")
        monkeypatch.setenv("PYTHONPATH", str(tmp_path))
        assert "crashed" in refusal()
        monkeypatch.delenv("PYTHONPATH")
    monkeypatch.setenv("DISPLAY", "no display at all")
    assert "There is no display" in refusal()


@pytest.mark.parametrize("scale", [1, 1.25, 1.5, 2, 3])
@pytest.mark.parametrize("room", [(1366, 728), (1920, 1040), (2560, 1400), (3840, 2100)])
def test_the_window_fits_the_screen_and_its_panels_fit_the_window(scale, room):
    (width, height), own = fitted(scale, room)
    assert width <= room[0] and height <= room[1] and 1 <= own <= scale
    assert width / own > 1320 and height / own >= 639
    assert own == scale or 1366 * scale > room[0] or 768 * scale > room[1]


@needs_x
def test_at_150_percent_on_full_hd_all_is_on_the_screen(tmp_path):
    with virtual_display((1920, 1080)) as display:
        resources = ["-f", "RESOURCE_MANAGER", "8s", "-set", "RESOURCE_MANAGER", "Xft.dpi: 144"]
        subprocess.run(["xprop", "-display", display, "-root", *resources], check=True)
        with Driver(display, tmp_path) as window:
            state = window.state
    (width, height), widgets = state["size"], state["widgets"]
    assert 1800 < width <= 1900 and 950 < height <= 1060 and 1.3 < state["scale"] < 1.5
    assert "Difference" in widgets and all(right <= width and low <= height for *_, right, low in widgets.values())


@pytest.mark.parametrize("command", [("demo",), ("view", "a.off", "a.off")])
def test_the_device_reaches_the_windows_model(cli, monkeypatch, pair_files, tmp_path, command):
    monkeypatch.setenv("ECHOVIEWER_DEVICE", "cpu")
    (tmp_path / "a.off").write_bytes(pair_files[0].read_bytes())
    status, _, error = cli(*command, "--device", "abacus")
    assert status == 2 and "'abacus' cannot be used" in error


class Clock:
    """A window whose frames cost so much, and which gets input at the given moments."""

    are_seen = True

    def __init__(self, monkeypatch, cost, inputs):
        self.now, self.spent, self.cost, self.inputs = 0.0, 0.0, cost, list(inputs)
        monkeypatch.setattr(
            pacing, "time", SimpleNamespace(monotonic=lambda: self.now, process_time=lambda: self.spent)
        )

    def wait(self, seconds):
        if comes := bool(self.inputs) and self.inputs[0] <= self.now + seconds:
            self.now = max(self.now, self.inputs.pop(0))
        else:
            self.now += seconds + 1e-9
        return comes

    def frames(self, until, workers=()):
        own, starts = pacing.Pacing(self), []
        while self.now < until:
            starts.append(self.now)
            self.now, self.spent = self.now + self.cost, self.spent + self.cost
            own.pause(workers, False, iter(()))
        return starts


@pytest.mark.parametrize("cost", [0.002, 0.015, 0.05])
def test_an_idle_window_sleeps_and_wakes_for_input(monkeypatch, cost):
    starts = Clock(monkeypatch, cost, [70.123]).frames(80)
    assert 0 < sum(10 < start < 70 for start in starts) * cost / 60 < 0.015
    assert sum(70.123 <= start <= 70.124 + 3 * cost for start in starts) >= 3
