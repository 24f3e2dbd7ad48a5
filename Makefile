PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

# Container images often set it, and then each process that a test starts compiles the product anew.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-quick lint test-node test-image soak fuzz

demo: $(VENV)/.demo
	$(BIN)/pressure-extender demo $(ARGS)

# Tests on the control plane mostly wait, so there are more workers than cores.
test: programs-for-test lint
	$(BIN)/pytest -n 3 --dist worksteal $(ARGS)

test-quick: programs-for-test-quick lint
	$(BIN)/pytest -n auto --dist worksteal --quick $(ARGS)

# Fetches the programs that a target's tests run, or stops with the packages to install.
programs-for-%: $(VENV)/.dev
	@$(BIN)/python -m tests.support.programs $*

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# `make bench-agent` runs benchmarks/agent, and so on.
bench-%: $(VENV)/.bench
	$(BIN)/python -m benchmarks.$* $(ARGS)

# `make bench-placement TRACES=FILE`: through the environment, so that spaces in the name survive.
export TRACES

soak: bench-soak

fuzz: $(VENV)/.fuzz
	$(BIN)/python -m tests.fuzz $(ARGS)

test-node: programs-for-test-node
	$(BIN)/pytest -m node $(ARGS)

test-image: programs-for-test-image
	$(BIN)/pytest -m image -s $(ARGS)

manifests/components/monitoring/rules.yaml: monitoring/alerts.yaml
	{ sed '/^spec:/q' $@; sed '/^#/d; s/^./  &/' $<; } > $@.new && mv $@.new $@

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

# One stamp for each extra of pyproject.toml.
.PRECIOUS: $(VENV)/.%
$(VENV)/.%: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[$*]'
	@touch $@

include release.mk
