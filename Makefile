PYTHON ?= python3
BIN := .venv/bin
export PATH := $(CURDIR)/$(BIN):$(PATH)

.PHONY: setup demo test test-long lint matrix bench faults soak

setup: .venv/installed

# Without bytecode, Ansible takes about 1.7 times as long to start.
.venv/installed: pyproject.toml
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --disable-pip-version-check uv
	$(BIN)/uv pip install --quiet --python $(BIN)/python --compile-bytecode --editable '.[dev]'
	touch $@

demo: setup
	$(BIN)/python -m demo

test: setup
	$(BIN)/python -m compileall -q operator
	$(BIN)/pytest --numprocesses 2 --dist loadgroup -m 'not long'

test-long: setup
	$(BIN)/pytest --numprocesses 2 --dist loadfile -m long

lint: setup
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	ANSIBLE_COLLECTIONS_PATH=operator/statebook/collections $(BIN)/ansible-lint --offline

matrix: setup
	tests/execution/matrix.sh

bench: setup
	$(BIN)/python -m benchmarks $(ARGS)

faults: setup
	FAULTS=long $(BIN)/pytest tests/faults

soak: setup
	$(BIN)/python -m benchmarks.soak
