#!/usr/bin/env bash
# Makes .venv with the tested versions and, on Debian or Ubuntu, installs the system packages that are missing.
# run.sh and test.sh call it. "setup.sh dev" also gets what the tests and the checks need.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")"

python=${PYTHON:-python3}
target='.[video]'
packages=(libgl1 libx11-6 libgl1-mesa-dri)
if [[ ${1:-} == dev ]]; then
    target='.[dev]'
    packages+=(xvfb xdotool)
fi

fail() {
    echo "error: $1" >&2
    exit 1
}

if [[ ! -x .venv/bin/pip ]]; then
    case $(uname -s) in
    MINGW* | MSYS* | CYGWIN*) fail "on Windows, install with pip, as docs/install.md says. PyPI's torch has no GPU there." ;;
    Darwin)
        [[ $(uname -m) == arm64 ]] ||
            fail "PyTorch has no wheels for Intel Macs. On Apple silicon, use a terminal that does not run under Rosetta."
        macos=$(sw_vers -productVersion)
        ((${macos%%.*} >= 14)) || fail "PyTorch has no wheels for macOS $macos. echoviewer needs macOS 14 or later."
        [[ $("$python" -c 'import platform; print(platform.machine())') != x86_64 ]] ||
            fail "$python is built for Intel Macs, for which PyTorch has no wheels. Name another with PYTHON=/path/to/python."
        ;;
    esac
    "$python" -c 'import sys; sys.exit(not (3, 11) <= sys.version_info[:2] <= (3, 14))' ||
        fail "echoviewer needs Python 3.11 to 3.14: its libraries have no wheels for 3.15. Name one with PYTHON=/path/to/python."
    "$python" -c 'import ensurepip' 2>/dev/null || packages+=(python3-venv)
fi

if command -v apt-get >/dev/null; then
    missing=()
    for package in "${packages[@]}"; do
        [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
    done
    if ((${#missing[@]})); then
        echo "Installing ${missing[*]}" >&2
        apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq)
        ((EUID == 0)) || apt=(sudo "${apt[@]}")
        "${apt[@]}" update >&2 || true
        "${apt[@]}" install -y "${missing[@]}" >/dev/null ||
            echo "warning: drawing may fail. Ask an administrator for: apt-get install ${missing[*]}" >&2
    fi
fi

# The stamp names this folder too, since a moved .venv does not work.
state=$({ pwd; cat pyproject.toml constraints.txt; } | cksum)
stamp=$(cat .venv/installed 2>/dev/null || true)
if [[ $stamp != "$state $target" && $stamp != "$state .[dev]" ]]; then
    echo "Installing echoviewer into .venv, which takes a few minutes the first time" >&2
    [[ -x .venv/bin/python ]] && .venv/bin/pip --version &>/dev/null || "$python" -m venv --clear .venv
    .venv/bin/python -m pip install --quiet --disable-pip-version-check -c constraints.txt -e "$target" >&2
    .venv/bin/python -m compileall -q echomatch_core echoviewer >&2 # or PYTHONDONTWRITEBYTECODE would slow each start
    echo "$state $target" >.venv/installed
fi
