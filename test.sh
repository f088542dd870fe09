#!/usr/bin/env bash
# Sets up what is missing, and runs the tests: all of them on several cores, or a choice of them in one process.
# Arguments go to pytest.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")"
./setup.sh dev
exec .venv/bin/python -m pytest -n auto "$@"
