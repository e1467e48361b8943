PYTHON ?= python3
VENV ?= .venv
# Pinned so that checks repeat; users may have any version that pyproject.toml allows.
# Without PyTorch among them, the tests of its backend are skipped.
PINS ?= torch==2.16.0
BIN := $(VENV)/bin

.PHONY: demo test test-slow lint doc
.PRECIOUS: $(VENV)/.extra-%

demo: $(VENV)/.package
	$(BIN)/python doc/demo.py

test: $(VENV)/.extra-test
	$(BIN)/python -m pytest -n auto -m "not slow"

test-slow: $(VENV)/.extra-test
	$(BIN)/python -m pytest -n auto -m slow

lint: $(VENV)/.extra-test $(VENV)/.extra-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/python -m tests.check_user_types

doc: $(VENV)/.extra-doc
	$(BIN)/python -m sphinx --quiet --fail-on-warning doc doc/_build

$(VENV)/.package: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

$(VENV)/.extra-test: ALSO = $(PINS)
$(VENV)/.extra-%: $(VENV)/.package
	$(BIN)/python -m pip install --quiet $(ALSO) --editable '.[$*]'
	touch $@
