#!/bin/sh
# Runs the executor's tests on the oldest, the usual and the newest ansible-core.
# Arguments go to pytest. The newest needs Python 3.13 or later: NEWEST_PYTHON if that is set, else
# one that uv finds or downloads. CORES picks among "2.18 2.19 newest".
set -eu
cd "$(dirname "$0")/../.."
uv=${UV:-.venv/bin/uv}
[ $# -gt 0 ] || set -- tests/execution

cores=${CORES:-2.18 2.19 newest}
newest_python=${NEWEST_PYTHON:->=3.13}

if ! command -v "$uv" >/dev/null; then
    echo "$uv: no such program. Run make setup, or set UV to the path of uv." >&2
    exit 1
fi
# Checked first, and not after the other two have run. On an older one, "newest" would be older too.
if ! "$uv" run --quiet --no-project --isolated --python "$newest_python" \
    python -c 'import sys; sys.exit(sys.version_info < (3, 13))'; then
    echo "The newest ansible-core needs Python 3.13 or later." \
        "Install one, and run: make matrix NEWEST_PYTHON=/path/to/python3.13" >&2
    exit 1
fi

check() {
    name=$1 python=$2 core=$3
    shift 3
    case " $cores " in *" $name "*) ;; *) return 0 ;; esac
    environment=.venv-matrix-$name
    "$uv" venv --quiet --allow-existing --python "$python" "$environment" &&
        "$uv" pip install --quiet --python "$environment" \
            --upgrade-package ansible-core --upgrade-package ansible \
            --editable '.[local]' pytest pytest-asyncio "$core" &&
        "$environment/bin/python" -m compileall -qq -x 'ansible_collections|ansible_test|/aio/|/models/' "$environment/lib" &&
        "$environment/bin/python" -c 'from ansible import release; print("ansible-core", release.__version__)' &&
        "$environment/bin/python" -m pytest --quiet "$@"
}

failed=
check 2.18 .venv/bin/python 'ansible-core==2.18.*' "$@" || failed="$failed 2.18"
check 2.19 .venv/bin/python 'ansible-core==2.19.*' "$@" || failed="$failed 2.19"
check newest "$newest_python" ansible-core "$@" || failed="$failed newest"
if [ -n "$failed" ]; then
    echo "Failed on ansible-core:$failed" >&2
    exit 1
fi
