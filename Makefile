PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
# DataHub's Feast source needs NumPy 1, which has no build for Python 3.13.
FEAST = $(shell $(PYTHON) -c 'import sys; print(",feast" * (sys.version_info < (3, 13)))')
PYTEST = $(BIN)/pytest -n auto --maxprocesses 8 --dist loadfile --no-loadscope-reorder

# uv is many times quicker, but does not read pip's settings, so pip takes over where it fails.
# Neither compiles an editable install, which with PYTHONDONTWRITEBYTECODE would be compiled anew by each command.
define install
	$(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python -c constraints.txt -e '.[$(1)]' \
		|| $(BIN)/python -m pip install --quiet -c constraints.txt -e '.[$(1)]'
	@$(BIN)/python -m compileall -q src
	@touch $@
endef

.PHONY: demo test test-slow test-programs test-repeats test-spark test-adapters test-datahub soak lint schemas

demo: $(VENV)/.product
	$(BIN)/twin demo

test: $(VENV)/.tests
	$(PYTEST) -m 'not slow and not spark'

test-slow: $(VENV)/.tests
	$(PYTEST) -m 'slow and not spark and not needs and not repeats and not adapters'

test-programs: $(VENV)/.tests
	TWIN_TEST_PROGRAMS_REQUIRED=1 $(PYTEST) -m 'needs and not spark'

test-repeats: $(VENV)/.tests
	$(PYTEST) -m repeats

test-spark: $(VENV)/.everything
	TWIN_TEST_PROGRAMS_REQUIRED=1 $(BIN)/pytest -m spark

test-adapters: $(VENV)/.everything
	TWIN_TEST_PROGRAMS_REQUIRED=1 $(BIN)/pytest -m adapters

test-datahub: $(VENV)/.tests
	TWIN_TEST_DATAHUB=$${DATAHUB_URL:-docker} $(BIN)/pytest tests/contract

soak: $(VENV)/.tests
	TWIN_TEST_KILLS=50 $(PYTEST) --dist load -n 4 --timeout 0 -rP tests/safety/test_kills.py

lint: $(VENV)/.everything
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict src
	$(BIN)/lint-imports

schemas: $(VENV)/.product
	$(BIN)/python schemas/generate.py

$(BIN)/uv:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Twin needs Python 3.11 or later: try make PYTHON=python3.11")'
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --disable-pip-version-check -c constraints.txt uv

$(VENV)/.product: setup.py constraints.txt | $(BIN)/uv
	@echo "Installing Twin into $(VENV)"
	$(call install,dbt)

$(VENV)/.tests: EXTRAS = dbt,dev,duckdb,snowflake$(FEAST)
$(VENV)/.everything: EXTRAS = dbt,dev,duckdb,snowflake,spark,bigquery,databricks,redshift$(FEAST)
$(VENV)/.tests $(VENV)/.everything: setup.py constraints.txt | $(BIN)/uv
	@echo "Installing Twin and its tests' needs into $(VENV)"
	$(call install,$(EXTRAS))
