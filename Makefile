PYTHON ?= python3
BIN := .venv/bin
HEADERS := $(shell find src -name '*.pxd')
BUILD_INPUTS := pyproject.toml setup.py $(HEADERS) $(HEADERS:.pxd=.py)

.PHONY: demo test lint bench

demo: .venv/with-demo
	$(BIN)/stream-scale demo $(ARGS)

test: .venv/with-dev
	$(BIN)/pytest $(ARGS)

lint: .venv/with-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/with-bench
	$(BIN)/python -m benchmarks $(ARGS)

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/with-demo: $(BUILD_INPUTS) | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/with-dev .venv/with-bench: .venv/with-%: $(BUILD_INPUTS) | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[$*]'
	touch $@
