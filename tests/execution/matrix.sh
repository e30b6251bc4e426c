#!/bin/sh
# Runs the executor's tests on the oldest, the usual and the newest ansible-core.
# Arguments go to pytest. NEWEST_PYTHON names an interpreter of 3.12 or later, if uv finds none.
set -eu
cd "$(dirname "$0")/../.."
uv=${UV:-.venv/bin/uv}
[ $# -gt 0 ] || set -- tests/execution

check() {
    name=$1 python=$2 core=$3
    shift 3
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
check newest "${NEWEST_PYTHON:->=3.12}" ansible-core "$@" || failed="$failed newest"
if [ -n "$failed" ]; then
    echo "Failed on ansible-core:$failed" >&2
    exit 1
fi
