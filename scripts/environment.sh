# Sourced by the run_*.sh scripts. `use_environment EXTRAS PACKAGE...` sets $python to an interpreter that has
# quant and each PACKAGE installed: the active one if it has, or else that of a virtual environment which it sets up.

root=$(cd -- "$(dirname -- "${BASH_SOURCE[0]}")/.." && pwd -P)

use_environment() {
    local extras=$1 venv=${QUANT_VENV:-$root/.venv}
    shift
    local probe='import importlib.metadata as m, sys
sys.exit(sys.version_info < (3, 11) or not all(map(m.version, sys.argv[1:])))'
    export PYTHONPATH=$root${PYTHONPATH:+:$PYTHONPATH}
    python=${PYTHON:-python3}
    if "$python" -I -c "$probe" quant neural-compressor "$@" 2>/dev/null; then
        return
    fi
    local base=$python stamp
    python=$venv/bin/python
    stamp=$venv/installed-$(cksum <"$root/pyproject.toml" | cut -d' ' -f1)
    [[ -x $python && ( -e $stamp-$extras || -e $stamp-test ) ]] && return
    if ! "$base" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then
        echo "error: quant needs Python 3.11 or later. Set PYTHON to one." >&2
        exit 4
    fi
    echo "Setting up $venv. This happens once." >&2
    if ! { "$base" -m venv "$venv" && env -u PYTHONPATH "$python" -m pip install --quiet --disable-pip-version-check \
        --editable "$root${extras:+[$extras]}"; } >&2; then
        echo "error: cannot set up $venv. To use another folder, set QUANT_VENV." >&2
        exit 4
    fi
    touch "$stamp-$extras"
}
