"""`setup.sh` refuses a machine that has no wheels, before it installs anything."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

PYTHON = """#!{real} -S
import os, platform, sys
if sys.argv[1] != "-c":
    print("installing", *sys.argv[1:], file=sys.stderr)
    os.makedirs(".venv/bin", exist_ok=True)
    os.path.exists(".venv/bin/python") or os.symlink(sys.argv[0], ".venv/bin/python")
    sys.exit()
sys.version_info, platform.machine = {version}, lambda: "{built}"
exec(sys.argv[2].replace("import ensurepip", ""))
"""


def set_up(folder, system="Linux", machine="arm64", macos="14.0", version=(3, 14, 2), built="arm64"):
    for name in ("setup.sh", "pyproject.toml", "constraints.txt"):
        shutil.copy(Path(__file__).parents[1] / name, folder)
    tools = {
        "uname": f'#!/bin/sh\n[ "$1" = -s ] && echo {system} || echo {machine}',
        "sw_vers": f"#!/bin/sh\necho {macos}",
        "dpkg-query": "#!/bin/sh\necho installed",
        "python": PYTHON.format(real=sys.executable, version=version, built=built),
    }
    for name, text in tools.items():
        (folder / name).write_text(text)
        (folder / name).chmod(0o755)
    environment = os.environ | {"PATH": f"{folder}:{os.environ['PATH']}", "PYTHON": str(folder / "python")}
    return subprocess.run([folder / "setup.sh"], env=environment, capture_output=True, text=True)


@pytest.mark.parametrize(
    ("machine", "cause"),
    [
        ({"version": (3, 15, 0)}, "Python 3.11 to 3.14"),
        ({"version": (3, 10, 9)}, "Python 3.11 to 3.14"),
        ({"system": "Darwin", "machine": "x86_64"}, "Intel Macs"),
        ({"system": "Darwin", "built": "x86_64"}, "built for Intel Macs"),
        ({"system": "Darwin", "macos": "13.6.1"}, "macOS 14 or later"),
        ({"system": "MINGW64_NT-10.0"}, "has no GPU"),
    ],
)
def test_a_machine_with_no_wheels_is_told_so(tmp_path, machine, cause):
    ended = set_up(tmp_path, **machine)
    assert ended.returncode == 1 and cause in ended.stderr and not (tmp_path / ".venv").exists()


@pytest.mark.parametrize("system", ["Linux", "Darwin"])
def test_any_other_gets_the_extra_for_video(tmp_path, system):
    ended = set_up(tmp_path, system, macos="26.1")
    assert ended.returncode == 0 and "-e .[video]" in ended.stderr
