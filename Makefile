PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed

.PHONY: run setup test bench requirements

run: $(INSTALLED)
	@$(BIN)/skillrelay serve

setup: $(INSTALLED)
	@$(BIN)/skillrelay init

test: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest -n 3

bench: $(INSTALLED)
	$(BIN)/python -m benchmarks

# Pins whatever pyproject.toml has gained, for every platform. UPGRADE=1 also moves the other pins.
requirements: $(INSTALLED)
	$(BIN)/python -m pip install --quiet uv
	$(BIN)/uv pip compile pyproject.toml --extra dev --universal --python-version 3.11 --quiet \
		--no-header --no-annotate $(if $(UPGRADE),--upgrade) --output-file requirements.txt

$(INSTALLED): requirements.txt pyproject.toml | $(BIN)/pip
	@echo "Installing the pinned requirements into .venv; the first time takes a few minutes."
	$(BIN)/python -m pip install --quiet --disable-pip-version-check -r requirements.txt -e .
	@touch $@

# pip, not python: a venv that failed half-way has a python too.
$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null || { \
		echo "skillrelay needs Python 3.11 or later, but $(PYTHON) is $$($(PYTHON) -V 2>/dev/null || echo missing)."; \
		echo "Install a newer one and name it, as in: make $(MAKECMDGOALS) PYTHON=python3.12"; \
		exit 1; } >&2
	$(PYTHON) -m venv .venv
