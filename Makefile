# Every target makes the virtual environment that it needs, with the Python of .python-version.
VERSION := $(strip $(shell cat .python-version))
PYTHON ?= python$(VERSION)
VENV ?= .venv
BIN = $(VENV)/bin
IS_RIGHT_VERSION = -c 'import sys; sys.exit("%d.%d" % sys.version_info[:2] != "$(VERSION)")' 2>/dev/null

.PHONY: demo demo-xmtp demo-inspect test lint check-python

demo: $(VENV)/.has-default
	$(BIN)/python -m bot_example

demo-xmtp: $(VENV)/.has-xmtp
	$(BIN)/python -m bot_example --xmtp

demo-inspect: $(VENV)/.has-server
	$(BIN)/python -m bot_example --inspect

test: $(VENV)/.has-dev
	$(BIN)/python -m pytest --numprocesses=auto --maxprocesses=4

lint: $(VENV)/.has-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

$(VENV)/.has-%: pyproject.toml $(VENV)/pyvenv.cfg
	$(BIN)/pip install --quiet --editable '.$(if $(filter default,$*),,[$*])'
	@touch $@

$(VENV)/.has-xmtp $(VENV)/.has-dev $(VENV)/.has-heavy-tests: $(VENV)/.xmtp-bindings

# There is no wheel for 3.14. The one for 3.13 works, as it loads its library through ctypes.
$(VENV)/.xmtp-bindings: $(VENV)/pyvenv.cfg
	$(BIN)/pip install --quiet --upgrade --python-version 3.13 --only-binary :all: --no-deps \
		--target "$$($(BIN)/python -c 'import sysconfig; print(sysconfig.get_path("platlib"))')" xmtp-bindings==0.1.8
	@touch $@

# Checked at every run. The file changes, and the installs above run again, only if the environment is replaced.
$(VENV)/pyvenv.cfg: check-python
	@$(BIN)/python $(IS_RIGHT_VERSION) && test -x $(BIN)/pip && exit; \
	for python in $(PYTHON) python3; do \
		$$python $(IS_RIGHT_VERSION) && exec $$python -m venv --clear $(VENV); \
	done; \
	command -v uv >/dev/null && exec uv venv --quiet --clear --seed --python $(VERSION) $(VENV); \
	echo "Python $(VERSION) is needed: install it, or install uv (pip install uv), which fetches it." >&2; exit 1
