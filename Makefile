PYTHON ?= python3
# The release that the tests run on. Any from 2.11 works.
TORCH ?= torch==2.13.0
BIN := .venv/bin

.PHONY: demo test lint soak

demo: .venv/core  ## Derain the bundled sample into out/
	$(BIN)/unrain run docs/sample/rainy.jpg -o out/ --compare --overwrite

test: .venv/dev  ## Run the tests
	$(BIN)/pytest -rs

lint: .venv/dev  ## Check style, types and the direction of imports
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

soak: .venv/dev  ## Long load and fault runs
	$(BIN)/pytest -m soak -s -rs

.venv/core: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/dev: .venv/core
	$(BIN)/pip install --quiet '$(TORCH)' --editable '.[dev]'
	touch $@
