PYTHON ?= python3
CONDA ?= $(firstword $(foreach tool,micromamba mamba conda,$(shell command -v $(tool))))
R_ENV ?= .r-env

BIN := .venv/bin
SOURCES := $(shell find pyrfa -name '*.py')
export PYRFA_R_PYTHON := $(abspath $(R_ENV))/bin/python

.PHONY: demo test long lint parity record bench scale validate study

demo: .venv/.kernels
	$(BIN)/python examples/demo.py

test: .venv/.test .venv/.kernels
	$(BIN)/pytest -q -n 2 -m "not long"

long: .venv/.test .venv/.kernels
	$(BIN)/pytest -q -n 2 -m long

lint: .venv/.lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

parity: .venv/.test .venv/.kernels $(R_ENV)/.built
	$(BIN)/pytest -q tests/parity --r=live

record: .venv/.test .venv/.kernels $(R_ENV)/.built
	$(BIN)/pytest -q tests/parity --r=record

bench: .venv/.bench .venv/.kernels $(R_ENV)/.built
	$(BIN)/python -m validation.bench

scale: .venv/.kernels
	$(BIN)/python -m validation.scaling

validate: .venv/.kernels
	$(BIN)/python -m validation.rfa_study

study: .venv/.bench .venv/.kernels $(R_ENV)/.built
	$(BIN)/python -m validation.forest_study

.venv/.base: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q -e .
	touch $@

.venv/.test .venv/.lint .venv/.bench: .venv/.%: .venv/.base
	$(BIN)/pip install -q -e '.[$*]'
	touch $@

# Numba's cache does not notice a change in a kernel that another file's kernel calls.
.venv/.kernels: .venv/.base $(SOURCES)
	$(if $(shell grep -l 'pyrfa.compiled\|numba' $? /dev/null 2>/dev/null),find pyrfa -name '*.nb[ci]' -delete)
	touch $@

$(R_ENV)/.built: r_reference/environment.yml
	$(if $(CONDA),,$(error The R environment needs micromamba, mamba or conda on the PATH))
	$(CONDA) env $(if $(wildcard $(R_ENV)/conda-meta),update,create --yes) --quiet --prefix $(abspath $(R_ENV)) --file $<
	touch $@
