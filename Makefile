PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/pip install --quiet --no-compile --disable-pip-version-check -c constraints.txt
PRODUCT := .venv/.product
INSTALLED := .venv/.installed
QUICK := multirun/quick
# Most tests use one core, so files run side by side, each on one thread.
PYTEST := OMP_NUM_THREADS=1 $(BIN)/python -m pytest --numprocesses auto --maxprocesses 4 --dist loadfile

# pip compiles nothing here, so Python must keep what it compiles. Container images often forbid that, and each
# process would then compile torch anew.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: quick test test-all lint verify install benchmark benchmark-gpu

quick: $(PRODUCT)
	$(BIN)/python discover.py -m study=quick hydra.sweep.dir=$(QUICK)
	$(BIN)/filable report $(QUICK)/results.nc --out $(QUICK)/report

test: $(INSTALLED)
	$(PYTEST) -m 'not thorough'

test-all: $(INSTALLED)
	$(PYTEST)

lint: $(INSTALLED)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

verify: $(PRODUCT)
	$(BIN)/filable verify

benchmark: $(INSTALLED)
	$(BIN)/python -m benchmarks.speed

# Needs torch and numpy alone, so it installs nothing.
benchmark-gpu:
	PYTHONPATH=src $(PYTHON) -m benchmarks.engine --device cuda

install: $(INSTALLED)

$(PRODUCT): pyproject.toml constraints.txt
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(PIP) -e .
	touch $@

$(INSTALLED): $(PRODUCT)
	$(PIP) -e '.[dev]'
# auto-circuit's vscode-tqdm writes an older tqdm over the real one's files.
	$(PIP) --force-reinstall --no-deps tqdm
	touch $@
