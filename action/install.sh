#!/bin/bash
# Installs this copy of inferdiff, with its pinned requirements, into the folder that is given.
set -euo pipefail
source=$(cd "$(dirname "$0")/.." && pwd)
if ! python3 -c 'import sys; sys.exit(sys.version_info < (3, 11))'; then
    echo "::error::inferdiff needs Python 3.11 or later. Put actions/setup-python before it."
    exit 2
fi
python3 -m venv --clear "$1/venv"
bin=$1/venv/$([ "${RUNNER_OS:-}" = Windows ] && echo Scripts || echo bin)
pip=("$bin/python" -m pip --disable-pip-version-check --quiet)
"${pip[@]}" install "$(grep '^uv==' "$source/requirements/run.txt")"
index=${PIP_INDEX_URL:-$("$bin/python" -m pip config get global.index-url 2>/dev/null || true)}
UV_SYSTEM_CERTS=1 "$bin/uv" --no-config pip install --quiet --compile-bytecode --python "$1/venv" \
    ${index:+--index-url "$index"} --requirement "$source/requirements/run.txt" "$source"
