"""The wheel, in an environment of its own that borrows this one's libraries and knows nothing of the clone."""

import os
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import imageio_ffmpeg
import pytest

from echomatch_core import Collection

from families import write_specimens

ROOT = Path(__file__).parents[1]
PACKAGES = {"echomatch_core": "echomatch_core", "echoviewer": "echoviewer", "presets": "echomatch_presets"}


def site_of(environment):
    return Path(sysconfig.get_path("purelib", "venv", {"base": environment}))


def files_in(folder):
    files = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    return {path for path in files if "__pycache__" not in path.parts and not path.name.startswith(".")}


def lend_compiled_loops(site):
    """Those that other tests have compiled. Numba knows a source by its time and size; any other it compiles anew."""
    caches = [Path(own)] if (own := os.environ.get("NUMBA_CACHE_DIR")) else [ROOT / name for name in PACKAGES]
    for file in (file for cache in caches for file in cache.rglob("*.nb[ic]")):
        for module in site.rglob(f"{file.name.partition('.')[0]}.py"):
            shutil.copystat(ROOT / module.relative_to(site), module)
            (module.parent / "__pycache__").mkdir(exist_ok=True)
            shutil.copy(file, module.parent / "__pycache__")


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    source, environment = tmp_path_factory.mktemp("source"), tmp_path_factory.mktemp("environment")
    for name in PACKAGES:
        shutil.copytree(ROOT / name, source / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)
    pip, alone = [sys.executable, "-m", "pip", "-q"], ["--no-deps", "--no-index", "--no-cache-dir"]
    subprocess.run([*pip, "wheel", *alone, "--no-build-isolation", "-w", source, source], check=True)
    venv.create(environment, symlinks=True)
    (wheel,) = source.glob("*.whl")
    subprocess.run([*pip, "--python", environment, "install", *alone, "--no-compile", wheel], check=True)
    lend_compiled_loops(site_of(environment))
    (site_of(environment) / "libraries.pth").write_text(sysconfig.get_path("purelib"))  # whose own .pth are not read
    return environment


def test_it_holds_every_file_of_the_packages(installed):
    for folder, package in PACKAGES.items():
        assert files_in(site_of(installed) / package) == files_in(ROOT / folder)


def test_its_command_matches_a_collection_and_makes_a_video(installed, tmp_path):
    unset = ("PYTHONPATH", "PYTHONDONTWRITEBYTECODE", "NUMBA_CACHE_DIR", "DISPLAY", "WAYLAND_DISPLAY")
    environment = {name: value for name, value in os.environ.items() if name not in unset}

    def run(program, *arguments):
        command = [installed / "bin" / program, *arguments]
        ended = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
        assert ended.returncode == 0, ended.stderr
        return ended.stdout

    script = "from echomatch_core.training.preset import bundled_presets as p; print(p()['fast'])"
    assert run("python", "-c", script).startswith(str(installed))
    method = write_specimens(tmp_path / "scans", 2)
    run("echoviewer", "match", "scans", "--all", "--out", "all")
    assert Collection.load(tmp_path / "all").groups == [(0, 1)]
    session = f"format: 2\ninputs: {{a: scans/s0.off, b: scans/s1.off}}\ncolumns: [{{checkpoint: '{method}'}}]"
    (tmp_path / "talk.yaml").write_text(session)
    run("echoviewer", "figure", "talk.yaml", "--trust", "--out", "talk.mp4", "--seconds", "0.5", "--width", "320")
    assert imageio_ffmpeg.count_frames_and_secs(tmp_path / "talk.mp4")[0] == 15
