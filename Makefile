PYTHON ?= python3
BIN := .venv/bin
HEADERS := $(shell find src -name '*.pxd')
BUILD_INPUTS := pyproject.toml setup.py $(HEADERS) $(HEADERS:.pxd=.py)
QUICK := -q -n auto -m 'not kafka and not spark and not slow'

.PHONY: demo test quick lowest lint bench

demo: .venv/with-demo
	$(BIN)/stream-scale demo $(ARGS)

test: .venv/with-dev
	$(BIN)/pytest $(ARGS)

quick: .venv/with-dev
	$(BIN)/pytest $(QUICK) $(ARGS)

# The package is the one built in place. Only its dependencies differ.
lowest: .venv/with-dev .venv-lowest/ready
	PYTHONPATH=$(CURDIR)/src .venv-lowest/bin/python -m stream_scale demo
	PYTHONPATH=$(CURDIR)/src .venv-lowest/bin/pytest $(QUICK) $(ARGS)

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

.venv-lowest/ready: pyproject.toml
	$(PYTHON) -m venv --clear .venv-lowest
	$(PYTHON) .ci/lowest.py >.venv-lowest/requirements.txt
	.venv-lowest/bin/pip install --quiet --requirement .venv-lowest/requirements.txt
	touch $@
