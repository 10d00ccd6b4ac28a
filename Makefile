PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check -c requirements.lock

.PHONY: demo test engines test-lowest lint bench keywords lock

demo: .venv/run.stamp
	mkdir -p demo
	cp conf/demo.yaml demo/job.yaml
	$(BIN)/python examples/make_warehouse.py demo/warehouse.duckdb
	PREFECT_HOME="$(CURDIR)/demo/prefect" $(BIN)/tan run demo/job.yaml
	$(BIN)/tan audit --model demo/model --source demo/warehouse.duckdb
	$(BIN)/tan verify demo/warehouse.duckdb --table active --partition-by day --model demo/model --out demo/scores
	$(BIN)/tan monitor demo/warehouse.duckdb --table outcomes --target churned --out demo/scores --min-auc 0.7
	@echo "The scores are in demo/scores, and the report is demo/report.html."

test: .venv/dev.stamp
	$(BIN)/python -m pytest -q -n 2 --dist worksteal $(ARGS)

# ClickHouse, Spark and the other engines whose tests are skipped without this: over a gigabyte.
engines: .venv/dev.stamp
	$(INSTALL) -e '.[engines]'

# The main job, with the lowest version that pyproject.toml allows of each dependency.
test-lowest: | $(BIN)/python
	$(BIN)/python .ci/lowest.py

lint: .venv/dev.stamp
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

bench: .venv/dev.stamp
	$(BIN)/python -m benchmarks $(ARGS)

keywords: .venv/dev.stamp
	$(BIN)/python -m tan_pipelines.config.write_keywords

# Needs uv.
lock:
	uv pip compile --quiet --universal --python-version 3.11 --all-extras --no-header --no-annotate \
		pyproject.toml -o requirements.lock

$(BIN)/python:
	$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "tan needs Python 3.11 or later")'
	$(PYTHON) -m venv .venv

.venv/run.stamp: pyproject.toml requirements.lock | $(BIN)/python
	$(INSTALL) -e .
	touch $@

.venv/dev.stamp: pyproject.toml requirements.lock | $(BIN)/python
	$(INSTALL) -e '.[dev]'
	touch $@
