PYTHON ?= python3
BIN := .venv/bin
# Each lane has a control plane of its own, which is why there are at most eight.
LANES ?= $(shell nproc 2>/dev/null || getconf _NPROCESSORS_ONLN)
IN_LANES = --numprocesses $(LANES) --maxprocesses 8 --dist loadgroup
# Without bytecode, every run compiles the source and rewrites the tests' assertions again.
unexport PYTHONDONTWRITEBYTECODE
export PATH := $(CURDIR)/$(BIN):$(PATH)

.PHONY: setup demo quick test test-long test-examples durations lint matrix model bench faults soak

setup: .venv/installed

# Without bytecode, Ansible takes about 1.7 times as long to start.
.venv/installed: pyproject.toml
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --disable-pip-version-check uv
	$(BIN)/uv pip install --quiet --python $(BIN)/python --compile-bytecode --editable '.[dev]'
	touch $@

demo: setup
	$(BIN)/python -m demo

quick: setup
	$(BIN)/pytest --quiet -p no:xdist -m quick $(ARGS)

test: setup
	$(BIN)/python -m compileall -q operator
	$(BIN)/pytest $(IN_LANES) -m 'not long' $(ARGS)

test-long: setup
	$(BIN)/pytest $(IN_LANES) -m long -rfEs $(ARGS)

test-examples: setup
	EXAMPLES=whole $(BIN)/pytest $(IN_LANES) tests/authoring/test_every_example_works.py

durations:
	$(MAKE) test test-long ARGS=--record-durations

lint: setup
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	ANSIBLE_COLLECTIONS_PATH=operator/statebook/collections $(BIN)/ansible-lint --offline

matrix: setup
	tests/execution/matrix.sh

model: setup
	MODEL_EXTRA=$(or $(EXTRA),1) $(BIN)/pytest --numprocesses $(LANES) -rP tests/model

bench: setup
	$(BIN)/python -m benchmarks $(ARGS)

faults: setup
	FAULTS=long $(BIN)/pytest tests/faults

soak: setup
	$(BIN)/python -m benchmarks.soak
