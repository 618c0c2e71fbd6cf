# Each target makes its own virtual environment if there is none, and installs what it needs.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test lint doc bench clean

demo: $(VENV)/.has-demo
	@$(BIN)/python examples/demo.py

test: $(VENV)/.has-test
	$(BIN)/python -m pytest

lint: $(VENV)/.has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

doc: $(VENV)/.has-doc
	$(BIN)/sphinx-build -W --keep-going -b html doc doc/_build/html

# For example: make bench ARGS="--threads 2 factors reduction"
bench: $(VENV)/.has-bench
	$(BIN)/python benchmarks/run.py $(ARGS)

clean:
	rm -rf build dist doc/_build doc/gallery doc/generated doc/sg_execution_times.rst

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.has-%: pyproject.toml setup.cfg | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	@touch $@
