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
    local new=
    [[ -e $venv || -L $venv ]] || new=yes
    echo "Setting up $venv. This happens once." >&2
    if ! { "$base" -m venv "$venv" && env -u PYTHONPATH "$python" -m pip install --quiet --disable-pip-version-check \
        --editable "$root${extras:+[$extras]}"; } >&2; then
        # A half-made environment would keep its Python when the user tries another.
        [[ -z $new ]] || rm -rf -- "$venv"
        echo "error: cannot set up $venv with $("$base" -V). Set PYTHON to a version that onnxruntime supports," \
            "or QUANT_VENV to another folder." >&2
        exit 4
    fi
    touch "$stamp-$extras"
}
