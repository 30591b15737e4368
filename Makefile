PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --constraint constraints.txt
PORT ?= 3000
# SeaweedFS, the S3 server of the tests and benchmarks, unless it is on the path.
WEED := $(if $(shell command -v weed),,.venv/seaweedfs/bin/weed)

# Some images set this, and each of the tests' many processes would compile our code again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: install demo ui lint test test-act test-s3 test-wheel bench

install: .venv/.full

demo: demo/input .dagster/dagster.yaml | .venv/.base
	DAGSTER_HOME="$$PWD/.dagster" ROBOMIND_INPUT=demo/input ROBOMIND_WAREHOUSE=demo/warehouse \
		$(BIN)/dagster asset materialize -m robomind_assets.definitions --select '*' --partition new \
		--config-json '{"loggers": {"console": {"config": {"log_level": "INFO"}}}}'
	$(BIN)/robomind versions --warehouse demo/warehouse

ui: $(if $(ROBOMIND_INPUT),,demo/input) .dagster/dagster.yaml | .venv/.base
	DAGSTER_HOME="$${DAGSTER_HOME:-$$PWD/.dagster}" ROBOMIND_INPUT="$${ROBOMIND_INPUT:-$$PWD/demo/input}" \
		ROBOMIND_WAREHOUSE="$${ROBOMIND_WAREHOUSE:-$$PWD/demo/warehouse}" \
		$(BIN)/dagster dev --workspace workspace.yaml --host 127.0.0.1 --port $(PORT)

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

# More processes than cores, since the UI tests mostly wait for Dagster's daemon.
test: lint
	$(BIN)/pytest --numprocesses 5 --dist loadgroup

# LeRobot needs an older torch than the other targets use, so it has an environment of its own.
test-act: .venv-act/.full
	.venv-act/bin/pytest -m act $(addprefix robomind_assets_tests/,training export fleet)

test-s3: install $(WEED)
	$(BIN)/pytest -m s3 --numprocesses 3

test-wheel:
	PYTHON=$(PYTHON) .ci/check-wheel

bench: install .venv-act/.full $(WEED)
	$(PIP) calibra-robotics==0.13.1
	$(BIN)/python -m benchmarks $(ARGS)

.venv/.base: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(PIP) --editable .
	touch $@

.venv/.full: .venv/.base
	$(PIP) --editable '.[torch,duckdb,datasets,s3,video,dev]'
	touch $@

.venv-act/.full: pyproject.toml
	$(PYTHON) -m venv .venv-act
	.venv-act/bin/python -m pip install --quiet --editable '.[act]' hypothesis psutil pytest
	touch $@

.venv/seaweedfs/bin/weed: | .venv/.base
	micromamba create --yes --quiet --prefix "$$PWD/.venv/seaweedfs" --channel conda-forge 'seaweedfs>=4.18'

demo/input: | .venv/.base
	rm -rf $@.unfinished
	$(BIN)/robomind sample $@.unfinished
	mv $@.unfinished $@

.dagster/dagster.yaml:
	mkdir -p .dagster
	cp dagster.yaml $@
