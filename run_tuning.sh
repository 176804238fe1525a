#!/usr/bin/env bash
# Quantize a detector to INT8. See --help.
set -euo pipefail
source "$(dirname -- "$(readlink -f -- "${BASH_SOURCE[0]}")")/scripts/environment.sh"
use_environment ""
exec "$python" -P -m quant tune "$@"
