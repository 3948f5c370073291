VERSION := $(shell cat .python-version)
PYTHON ?= python$(VERSION)
BIN := .venv/bin

.PHONY: demo test lint models locks schema

demo: .venv/core
	$(BIN)/epiloc demo demo

test: .venv/test
	$(BIN)/pytest -n 2 --dist worksteal -rs

lint: .venv/lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/hadolint Dockerfile

.venv/core: pyproject.toml .python-version
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/test .venv/lint: .venv/%: .venv/core
	$(BIN)/pip install --quiet --editable '.[$*]'
	touch $@

# make models CONTROLS=folder rebuilds the shipped models. docs/training.md names the scans.
MODELS := bids_epiloc/methods/models
TRAIN = --controls '$(CONTROLS)' --cache work/cache --overwrite
LABELS := --labels bids_epiloc/training/data/noise_labels.tsv
models: .venv/core
	$(if $(CONTROLS),,$(error Give the healthy runs: make models CONTROLS=folder))
	$(BIN)/epiloc train noise $(TRAIN) $(LABELS) -o $(MODELS)/noise.json
	$(BIN)/epiloc train hunyadi $(TRAIN) $(LABELS) --kernel linear --test-patients 100 --draw 2031 -o $(MODELS)/hunyadi.json
	$(BIN)/epiloc train epiloc $(TRAIN) --draw 3042 -o $(MODELS)/epiloc.json

LOCK := $(BIN)/uv pip compile --quiet --upgrade --universal --python-version $(VERSION) --generate-hashes --no-header --no-annotate
locks: .venv/lint
	$(LOCK) --extra dask --extra dicom pyproject.toml -o docker/requirements.txt
	echo hatchling | $(LOCK) - -o docker/build-requirements.txt

schema: .venv/core
	$(BIN)/python -c 'from bids_epiloc.derivatives.verdicts import verdict_schema; print(verdict_schema(), end="")' >docs/verdict.schema.json
