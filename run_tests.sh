#!/usr/bin/env bash
# Run the tests. Arguments go to pytest.
set -euo pipefail
source "$(dirname -- "$(readlink -f -- "${BASH_SOURCE[0]}")")/scripts/environment.sh"
use_environment test distributed openvino playwright pytest pytest-xdist jsonschema matplotlib
cd "$root"
exec "$python" -m pytest --numprocesses=auto --maxprocesses=4 --dist=loadfile "$@"
