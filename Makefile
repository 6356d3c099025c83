PYTHON ?= python3
BIN := .venv/bin
PYTEST := $(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile --no-loadscope-reorder
INSTALLED := .venv/.installed

.PHONY: help demo quick test lint bench check-wheel check-oldest

help:
	@echo "make demo          the main job on generated scenes"
	@echo "make quick         the quick tests"
	@echo "make test          all the tests"
	@echo "make lint          style, types and layers"
	@echo "make bench         the speed table (DATA=folder of data sets, ROWS=some of its rows)"
	@echo "make check-wheel   build the wheel, and run the main job from it in a new environment"
	@echo "make check-oldest  the tests with every dependency at its lower bound"

$(INSTALLED): pyproject.toml
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --no-compile --editable ".[dev]"
	touch $@

demo: $(INSTALLED)
	$(BIN)/whatwhere demo

quick: $(INSTALLED)
	$(PYTEST) -m "not slow"

test: $(INSTALLED)
	$(PYTEST)

lint: $(INSTALLED)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(INSTALLED)
	$(BIN)/python -m pip install --quiet --editable ".[bench]"
	$(BIN)/python -m benchmarks.speed $(ROWS) $(if $(DATA),--data "$(DATA)")

check-wheel:
	PYTHON=$(PYTHON) .ci/check-wheel

check-oldest: $(INSTALLED)
	.ci/check-oldest
