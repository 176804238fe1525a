#!/usr/bin/env bash
# Time or score a model, with the flags of Neural Compressor's examples. See --help.
set -euo pipefail
source "$(dirname -- "$(readlink -f -- "${BASH_SOURCE[0]}")")/scripts/environment.sh"
use_environment ""
exec "$python" -P -m quant benchmark "$@"
