PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed
RIVAL := .venv/rival
PEERS := .peers
PYTHON_PEERS := $(patsubst tests/peers/%.txt,$(PEERS)/%/.installed,$(wildcard tests/peers/*.txt))
NODE_PEERS := $(addprefix $(PEERS)/,node/.installed playground/.installed slack/.installed)
TEAMS_SCHEMAS := tests/schemas/teams

.PHONY: run setup playground test test-model test-peers test-kubernetes bench requirements

run: $(INSTALLED)
	@$(BIN)/skillrelay serve

setup: $(INSTALLED)
	@$(BIN)/skillrelay init

# Needs Node. The Playground's licence is for evaluation only: see docs/playground.md.
playground: $(PEERS)/playground/.installed $(INSTALLED)
	@$(BIN)/python -m skillrelay.playground $(ARGS)

# Without npm, the one test that needs these schemas is skipped.
test: $(INSTALLED) $(if $(shell command -v npm),$(TEAMS_SCHEMAS))
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/skillrelay test skills
	$(BIN)/pytest -n 3 --dist worksteal

# Needs MODEL_URL and MODEL_NAME: see docs/contributing.md.
test-model: $(INSTALLED)
	$(BIN)/pytest -s tests/optional/test_real_model.py

# Against other people's software. Needs npm, git and Chromium: see docs/contributing.md.
test-peers: $(INSTALLED) $(NODE_PEERS) $(PYTHON_PEERS)
	$(BIN)/pytest tests/peers

# Needs helm, etcd, kube-apiserver and kubectl: see docs/helm.md.
test-kubernetes: $(INSTALLED)
	$(BIN)/pytest tests/optional/test_kube_apiserver.py

bench: $(INSTALLED) $(RIVAL)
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

# In a folder that only the benchmarks' rival has on its path.
$(RIVAL): benchmarks/requirements.txt | $(INSTALLED)
	rm -rf $@
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --no-deps --target $@ -r $<

# A folder each, so that a changed pin leaves the others alone.
$(PEERS)/node/.installed: tests/peers/package.json
$(PEERS)/playground/.installed: tests/peers/playground.json
$(PEERS)/slack/.installed: tests/peers/slack.json
$(NODE_PEERS):
	@command -v npm >/dev/null || { \
		echo "make $(MAKECMDGOALS) needs npm. Install Node.js 20 or later, which includes it." >&2; \
		exit 1; }
	mkdir -p $(@D) && rm -f $@ && cp $^ $(@D)/package.json
	cd $(@D) && npm install --loglevel=error --no-package-lock --no-audit --no-fund --ignore-scripts
	@touch $@

# A venv each, since they need different versions of the same libraries.
$(PEERS)/%/.installed: tests/peers/%.txt
	$(PYTHON) -m venv --clear $(@D)
	$(@D)/bin/python -m pip install --quiet --disable-pip-version-check -r $<
	@touch $@

# Microsoft publishes the app manifest's schemas on npm only. None of the package's code is run.
$(TEAMS_SCHEMAS):
	mkdir -p $(@D)
	cd $(@D) && archive=$$(npm pack --loglevel=error @microsoft/app-manifest@1.1.2) && \
		tar -xzf "$$archive" --strip-components=3 package/build/json-schemas/teams && rm "$$archive"

# pip, not python: a venv that failed half-way has a python too.
$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null || { \
		echo "skillrelay needs Python 3.11 or later, but $(PYTHON) is $$($(PYTHON) -V 2>/dev/null || echo missing)."; \
		echo "Install a newer one and name it, as in: make $(MAKECMDGOALS) PYTHON=python3.12"; \
		exit 1; } >&2
	$(PYTHON) -m venv .venv
