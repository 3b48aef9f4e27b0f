PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test test-all lint check bench simulate chaos snapshots pictures clean

demo: $(VENV)/.base
	$(BIN)/dawnline demo

test: $(VENV)/.dev
	$(BIN)/pytest -q -n auto --dist worksteal -m 'not slow and not server'

# These tests start thousands of commands. Compiling first helps where Python does not save bytecode by itself.
test-all: $(VENV)/.dev
	$(BIN)/python -m compileall -q core tui
	$(BIN)/pytest -q -n auto --dist worksteal

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

check: lint test

bench: $(VENV)/.dev $(VENV)/peers/.ready
	$(BIN)/python -m tests.benchmarks $(ONLY)

simulate: $(VENV)/.dev
	$(BIN)/python -m tests.simulation $(SEEDS)

KILLS ?= 200
chaos: $(VENV)/.dev
	$(BIN)/python -m tests.faults.chaos $(KILLS) $(SEED)

snapshots: $(VENV)/.dev
	$(BIN)/pytest -q tests/tui --snapshot-update

pictures: $(VENV)/.dev
	$(BIN)/python -m tests.tui.pictures docs/pictures

clean:
	rm -rf $(VENV) dist .mypy_cache .ruff_cache .pytest_cache .import_linter_cache

$(BIN)/python:
	$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Dawnline needs Python 3.11 or later: make PYTHON=python3.11")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/.base: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q -e .
	touch $@

$(VENV)/.dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q -e '.[dev]'
	touch $(VENV)/.base $@

# The tools that the benchmarks run beside ours, apart from it, since they want other versions.
$(VENV)/peers/.ready: tests/benchmarks/peers/requirements.txt | $(BIN)/python
	$(BIN)/python -m venv $(VENV)/peers
	$(VENV)/peers/bin/python -m pip install -q -r $<
	touch $@
