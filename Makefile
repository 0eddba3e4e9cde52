PYTHON ?= python3
BIN := .venv/bin

# Libraries are compiled as they are first imported, which is much quicker than compiling them all.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-slow test-postgresql lint lock translations

demo: .venv/.run-installed
	$(BIN)/casebench demo $(ARGS)

# Two processes share the cores already, so more threads for linear algebra only get in the way.
test test-slow test-postgresql: export OPENBLAS_NUM_THREADS = 1

test: .venv/.dev-installed
	$(BIN)/pytest --numprocesses 2 --dist loadgroup $(ARGS)

test-slow: .venv/.dev-installed
	$(BIN)/pytest -m slow $(ARGS)

# The slow tests, and those that could turn out otherwise on PostgreSQL. Many of them wait for other
# processes, so a third process keeps two cores busy.
test-postgresql: .venv/.dev-installed
	@test -n "$$CASEBENCH_TEST_DATABASE_URL" || { echo "Set CASEBENCH_TEST_DATABASE_URL."; exit 1; }
	$(BIN)/pytest -m "slow or both_databases" --numprocesses 3 --dist loadgroup $(ARGS)

lint: .venv/.dev-installed
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

# Lists new and changed texts in annotation/locale/, and compiles what is translated there.
translations: .venv/.dev-installed
	$(BIN)/python -m tests.catalogues

# Needs uv. Keeps the pinned versions unless ARGS=--upgrade.
lock:
	uv pip compile $(LOCK) pyproject.toml --all-extras --group dev -o requirements/dev.txt $(ARGS)
	uv pip compile $(LOCK) pyproject.toml --all-extras -c requirements/dev.txt -o requirements/run.txt

LOCK := --quiet --universal --python-version 3.11 --no-header --no-annotate

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Casebench needs Python 3.11 or later: run make with PYTHON=python3.11.")'
	$(PYTHON) -m venv .venv

.venv/.%-installed: requirements/%.txt pyproject.toml | $(BIN)/pip
	@echo "Installing the locked dependencies into .venv; this takes a minute or two."
	$(BIN)/pip install --quiet --no-compile --requirement $<
	$(BIN)/pip install --quiet --no-deps --editable .
	touch $@
