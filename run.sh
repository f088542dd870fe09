#!/usr/bin/env bash
# Sets up what is missing, and runs "echoviewer ARGUMENTS"; with none, the demo.
set -euo pipefail
root=$(dirname "${BASH_SOURCE[0]}")
"$root/setup.sh"
(($#)) || set -- demo
exec "$root/.venv/bin/python" "$root/.venv/bin/echoviewer" "$@"
