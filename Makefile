PYTHON ?= python3
BIN := .venv/bin
PYTEST := $(BIN)/pytest $(TESTS)

.PHONY: run test test-slow test-postgresql test-full test-models test-rendezvous test-trainers test-families test-axolotl test-llama-factory test-trace record lint check-install components install install-dev benchmark load fuzz

run: install
	$(BIN)/nodefit serve

# TESTS holds arguments for pytest. With none, every finding code must be met. CI=1 adds the long tests and seeds.
test: install-dev
	$(BIN)/pytest -n auto --maxprocesses 8 --dist loadgroup -m "not slow$(if $(CI),, and not long)" $(or $(TESTS),--every-code)

test-slow: install-dev
	$(PYTEST) -m slow

test-postgresql: install-dev
	$(BIN)/python -m tests.on_postgresql $(TESTS)

# Every seeded case against the real schedulers, printing the figures of docs/accuracy.md.
test-full: install-dev
	NODEFIT_FULL=1 $(PYTEST) -m oracle -rP --show-capture=stdout

# Puts the seeded cases to the real schedulers, and rewrites tests/recorded/ with their verdicts.
record: install-dev
	NODEFIT_RECORD=1 $(PYTEST) -m oracle -k real

# Compares the bundled models' parameters, and what their layers keep in training, with transformers' own.
test-models: .venv-models/installed
	.venv-models/bin/python -m tests.oracles.transformers_models

# Starts the launch lines that plans write, with CPU PyTorch and gloo on loopback.
test-rendezvous: install-dev .venv-models/installed
	$(BIN)/python -m tests.rendezvous .venv-models/bin

# Runs the training commands that plans write with the real trainers on the CPU, and weighs each rank. ONLY picks cases.
test-trainers: install-dev .venv-models/installed
	$(BIN)/python -m tests.trainers .venv-models/bin $(ONLY)

# The same, for a small model of every family. It takes half an hour.
test-families: install-dev .venv-models/installed
	$(BIN)/python -m tests.trained_families .venv-models/bin "$(ONLY)"

# The same, for configs of Axolotl and of LLaMA-Factory. Each needs its own releases of the libraries.
test-axolotl: install-dev .venv-axolotl/installed
	$(BIN)/python -m tests.other_trainers .venv-axolotl/bin "Axolotl"

test-llama-factory: install-dev .venv-llama-factory/installed
	$(BIN)/python -m tests.other_trainers .venv-llama-factory/bin "LLaMA-Factory"

.venv-%/installed: requirements-%.txt
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install -q $$(grep ^torch== $<)
	$(@D)/bin/pip install -q -r $<
	@touch $@

lint: install-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	NODEFIT_SECRET_KEY=unused $(BIN)/mypy
	$(BIN)/lint-imports

check-install:
	scripts/check-install

components:
	scripts/components

# Recommends from the first half of a public trace, and judges on the second. TRACE is its folder.
test-trace: install-dev
	$(BIN)/python -m tests.usage.trace $(TRACE)

benchmark: install-dev
	$(BIN)/python -m benchmarks

load: install-dev
	$(BIN)/python -m benchmarks.load

fuzz: install-dev
	$(BIN)/pip install -q -r requirements-fuzz.txt
	$(BIN)/python -m tests.fuzz $(SECONDS_EACH)

install: .venv/installed
install-dev: .venv/installed-dev

.venv/installed: requirements.txt pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q -r requirements.txt -e .
	$(BIN)/python -m compileall -q nodefit planner api
	@touch $@

.venv/installed-dev: .venv/installed requirements-dev.txt
	$(BIN)/pip install -q -r requirements-dev.txt
	@touch $@
