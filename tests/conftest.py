import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")

SHARED = Path(__file__).resolve().parents[2] / "shared"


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
    """A folder with `psmal` and `becos`."""
    folder = tmp_path_factory.mktemp("datasets")
    subprocess.run([sys.executable, shared / "data" / "unpack", folder, "psmal", "becos"], check=True)
    return folder
