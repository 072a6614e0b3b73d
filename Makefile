# Every target makes the virtual environment that it needs.
PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin

.PHONY: demo demo-xmtp test lint

demo: $(VENV)/.has-default
	$(BIN)/python -m bot_example

demo-xmtp: $(VENV)/.has-xmtp
	$(BIN)/python -m bot_example --xmtp

test: $(VENV)/.has-dev
	$(BIN)/python -m pytest

lint: $(VENV)/.has-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

$(VENV)/.has-%: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.$(if $(filter default,$*),,[$*])'
	@touch $@

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed: make PYTHON=python3.11")'
	$(PYTHON) -m venv $(VENV)
