PYTHON ?= python3
BIN = .venv/bin

.PHONY: demo test lint bench accuracy docs figures

demo: .venv/runtime
	$(BIN)/boundwise estimate examples/data/neutrino_mass_squared.csv --value m2 --se se --at-least 0

# Tests of one file share compiled kernels, so they stay on one worker.
test: .venv/development
	$(BIN)/pytest -q -n auto --dist loadfile

lint: .venv/development
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

bench: .venv/development
	$(BIN)/python -m benchmarks $(ONLY)

accuracy: .venv/development
	$(BIN)/python -m tests.accuracy.sweep $(ONLY)

docs: .venv/development
	$(BIN)/sphinx-build -q -W --keep-going docs build/docs

figures: .venv/development
	$(BIN)/python tools/draw_figures.py

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/runtime: pyproject.toml | $(BIN)/python
	$(BIN)/pip install -q -e .
	touch $@

.venv/development: pyproject.toml | $(BIN)/python
	$(BIN)/pip install -q -e '.[dev]'
	touch $@ .venv/runtime
