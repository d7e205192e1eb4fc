PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
RUST_INPUTS := Cargo.toml Cargo.lock pyproject.toml $(shell find rust/src -name '*.rs')

.PHONY: demo test test-python test-rust bench toolchain
# Cargo would otherwise keep to make's two jobs.
unexport MAKEFLAGS MFLAGS
# Only the modules that are imported get compiled, once.
unexport PYTHONDONTWRITEBYTECODE
INSTALL := $(BIN)/pip install --quiet --no-compile --editable

demo: $(VENV)/installed
	$(BIN)/genesel demo --out genesel-demo --force

test:
	@$(MAKE) --no-print-directory --jobs 2 PYTHON=$(PYTHON) test-python test-rust

test-python: $(VENV)/installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/check-jsonschema --builtin-schema vendor.github-workflows .github/workflows/*.yml
	$(BIN)/pytest -n auto --maxprocesses 8 --dist worksteal

test-rust: toolchain
	cargo fmt --check
	PYO3_PYTHON=$(PYTHON) cargo clippy --quiet --locked --all-targets --features python -- -D warnings
	cargo test --quiet --locked --lib

bench: $(VENV)/installed-bench
	PATH=$(abspath $(BIN)):$$PATH bash benches/run

$(VENV)/installed: $(RUST_INPUTS) | $(BIN)/python
	$(INSTALL) .
	touch $@

$(VENV)/installed-%: $(RUST_INPUTS) | $(BIN)/python
	$(INSTALL) '.[$*]'
	touch $@

$(BIN)/python: | toolchain
	$(PYTHON) -m venv $(VENV)

toolchain:
	@command -v cargo >/dev/null || { echo "genesel needs Rust 1.100 or later. Install it from https://rustup.rs and open a new shell."; exit 1; }
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 14))' || { echo "genesel needs Python 3.14 or later. Name one, as in: make PYTHON=python3.14"; exit 1; }
