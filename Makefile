VENV ?= .venv
export VENV
BIN = $(VENV)/bin
# The tests start many Python processes, which are slow without cached bytecode.
unexport PYTHONDONTWRITEBYTECODE

# Unit tests that start no runner, browser or training run.
QUICK_TESTS = $(addprefix tests/transforms/, core parse ingest align mark \
	correct/changes correct/models correct/scoring correct/documents/pdf truth/test_cases.py)

.PHONY: demo setup setup-dev format lint test-quick test flink-demo

# Build the sample papers, print some pairs, train a corrector and correct a passage.
demo: setup
	@scripts/demo

setup:
	@scripts/setup

setup-dev:
	@scripts/setup --dev

format: setup-dev
	$(BIN)/ruff check --select I --fix
	$(BIN)/ruff format

lint: setup-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/lint-imports --no-cache
	$(BIN)/mypy

test-quick: setup-dev
	$(BIN)/pytest $(QUICK_TESTS)

test: lint
	$(BIN)/pytest
	@echo "Dataflow was not tested: it requires a Google Cloud project. Its jobs were only translated."

flink-demo: setup
	@scripts/install-packages flink
	scripts/flink-demo
