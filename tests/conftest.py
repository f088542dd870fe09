import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from filelock import FileLock
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")

SHARED = Path(__file__).resolve().parents[2] / "shared"
CORES = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
LONGEST = ("test_window", "test_distributed", "test_training", "test_faults", "test_parity")


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_auto_num_workers(config):
    """None for a choice of tests, which is soon done and often debugged. Each worker takes about 2 GB."""
    is_chosen = config.option.keyword or config.option.markexpr or config.args_source == config.ArgsSource.ARGS
    return 0 if is_chosen or config.option.capture == "no" or CORES == 1 else min(CORES, 4)


def pytest_configure(config):
    if worker := getattr(config, "workerinput", {}).get("workerid"):  # Numba's cache has no lock
        os.environ["NUMBA_CACHE_DIR"] = str(config.rootpath / ".pytest_cache" / "numba" / worker)
    elif workers := getattr(config.option, "numprocesses", 0):  # they start later, and inherit this
        os.environ.setdefault("OMP_NUM_THREADS", str(max(1, CORES // workers)))


def pytest_collection_modifyitems(config, items):
    """A worker takes a file at a time, so the long ones go first, and all finish together."""
    if hasattr(config, "workerinput"):
        items.sort(key=lambda item: item.path.stem not in LONGEST)


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu"):
        import torch

        if not torch.cuda.is_available():
            pytest.skip("needs a GPU")


@pytest.fixture(scope="session", autouse=True)
def private_folders(tmp_path_factory):
    """No test reads or writes the user's own cache or settings."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ECHOVIEWER_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("XDG_CONFIG_HOME", str(tmp_path_factory.mktemp("config")))
        yield


@pytest.fixture(scope="session")
def shared():
    if not SHARED.is_dir():
        pytest.skip("needs the public test files in ../shared")
    return SHARED


@pytest.fixture(scope="session")
def datasets(shared, tmp_path_factory):
    """A folder with `psmal` and `becos`, which the workers share."""
    base = tmp_path_factory.getbasetemp()
    folder = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "datasets"
    with FileLock(f"{folder}.lock"):
        if not folder.exists():
            scratch = tmp_path_factory.mktemp("unpacking")
            subprocess.run([sys.executable, shared / "data" / "unpack", scratch, "psmal", "becos"], check=True)
            scratch.rename(folder)
    return folder


@pytest.fixture(scope="session")
def dino():
    """The folder of the real `facebook/dinov2-small`, which is downloaded the first time."""
    from echomatch_core import InputError
    from echomatch_core.model.features.dino_network import network_folder

    try:
        return network_folder("facebook/dinov2-small")
    except InputError:
        pytest.skip("needs facebook/dinov2-small, which cannot be downloaded")


@pytest.fixture(scope="session")
def small_pair():
    """Two cuts of a coarse animal, with their truth."""
    from echomatch_core.datasets.demo import cut_pair

    return cut_pair(1, 2000)


@pytest.fixture(scope="session")
def matcher():
    from echomatch_core import Matcher

    return Matcher("default", "cpu")


@pytest.fixture(scope="session")
def body_matcher():
    from echomatch_core import Matcher

    return Matcher("bodies", "cpu")


@pytest.fixture(scope="session")
def small_match(matcher, small_pair):
    return matcher.match(small_pair.a, small_pair.b)


@pytest.fixture(scope="session")
def benchmark_folder(tmp_path_factory):
    """Three pairs in PSMAL's layout."""
    from echomatch_core.datasets.demo import cut_pair

    from builders import write_pair

    folder = tmp_path_factory.mktemp("benchmark") / "val"
    for seed in (1, 2, 3):
        write_pair(folder, cut_pair(seed, 2000), f"a{seed}", f"b{seed}")
    return folder


@pytest.fixture(scope="session")
def pair_files(benchmark_folder):
    return benchmark_folder / "shapes" / "a1.off", benchmark_folder / "shapes" / "b1.off"


@pytest.fixture(scope="session")
def poses_folder(tmp_path_factory):
    """Complete shapes that share a vertex order."""
    from echomatch_core.datasets.procedural import animal
    from echomatch_core.shapes.files import save_off

    folder, body = tmp_path_factory.mktemp("poses"), animal(0, 1700)
    for pose in range(4):
        save_off(body.posed(pose), folder / f"pose{pose}.off")
    return folder


@pytest.fixture(scope="session")
def psmal_like(tmp_path_factory):
    """Three poses as three species, each in four cuts that keep its coordinates."""
    from echomatch_core.datasets.cuts import plane_cut
    from echomatch_core.datasets.procedural import animal
    from echomatch_core.shapes.files import save_off

    from builders import write_map

    folder, body = tmp_path_factory.mktemp("psmal") / "train", animal(0, 1700)
    cuts = {}
    for pose, species in enumerate(("cow", "dog", "fox")):
        for index, normal in enumerate([(1, 0, 0), (-1, 0, 0), (0, 0, 1), (0, 0, -1)]):
            name = f"cuts_{index}_{species}_01"
            shape, cuts[name] = plane_cut(body.posed(pose), np.array(normal), -0.04)
            save_off(shape, folder / "shapes" / f"{name}.off")
    for a, b in ((a, b) for a in cuts for b in cuts if a[5] == b[5] and a != b):
        place = np.full(len(body.skin), -1)
        place[cuts[b]] = np.arange(len(cuts[b]))
        write_map(folder / "maps" / f"{a}_{b}.vts", place[cuts[a]])
    return folder


@pytest.fixture
def cli(capsys, monkeypatch, tmp_path):
    """Runs `echoviewer` in this process and in an empty folder; gives its exit status, stdout and stderr."""
    from echoviewer.cli import main

    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("DISPLAY", raising=False)
    monkeypatch.delenv("WAYLAND_DISPLAY", raising=False)
    monkeypatch.setattr("signal.signal", lambda *_: None)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["echoviewer", *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            main()
        return ended.value.code or 0, *capsys.readouterr()

    return run
