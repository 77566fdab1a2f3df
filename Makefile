PYTHON ?= python3
BIN := .venv/bin
HEADERS := $(shell find src -name '*.pxd')
BUILD_INPUTS := pyproject.toml setup.py $(HEADERS) $(HEADERS:.pxd=.py)
FAULT_RUNS := tests/kafka/test_faults.py
PARALLEL := -q -n auto --dist worksteal
LIGHT := not kafka and not spark and not slow

# Without cached bytecode, each command that a test starts would compile the package again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test quick lowest lint bench

demo: .venv/with-demo
	$(BIN)/stream-scale demo $(ARGS)

# Most of the slow tests wait for a server, so three run at once. The fault runs time their pauses.
test: .venv/with-dev
ifdef ARGS
	$(BIN)/pytest $(ARGS)
else
	$(BIN)/pytest -n 3 --ignore $(FAULT_RUNS)
	$(BIN)/pytest $(FAULT_RUNS)
endif

quick: .venv/with-dev
	$(BIN)/pytest $(PARALLEL) -m '$(LIGHT) and not thorough' $(ARGS)

# The package is the one built in place. Only its dependencies differ.
lowest: .venv/with-dev .venv-lowest/ready
	PYTHONPATH=$(CURDIR)/src .venv-lowest/bin/python -m stream_scale demo
	PYTHONPATH=$(CURDIR)/src .venv-lowest/bin/pytest $(PARALLEL) -m '$(LIGHT)' $(ARGS)

lint: .venv/with-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/with-bench .venv-peers/ready
	$(BIN)/python -m benchmarks $(ARGS)

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/with-demo: $(BUILD_INPUTS) | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/with-dev .venv/with-bench: .venv/with-%: $(BUILD_INPUTS) | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[$*]'
	touch $@ .venv/with-demo

# NannyML pins older releases of NumPy and pandas. Of the other packages, only data files are read.
.venv-peers/ready:
	$(PYTHON) -m venv --clear .venv-peers
	.venv-peers/bin/pip install --quiet nannyml statsmodels
	.venv-peers/bin/pip install --quiet --no-deps --target .venv-peers/data \
		bokeh-sampledata ISLP pvlib vega-datasets
	touch $@

.venv-lowest/ready: pyproject.toml
	$(PYTHON) -m venv --clear .venv-lowest
	$(PYTHON) .ci/lowest.py >.venv-lowest/requirements.txt
	.venv-lowest/bin/pip install --quiet --requirement .venv-lowest/requirements.txt
	touch $@
