PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALLED := $(VENV)/.installed

.PHONY: install demo test lint benchmark

install: $(INSTALLED)

$(INSTALLED): pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet -c constraints.txt -e '.[dev]'
	touch $@

demo: install
	$(BIN)/python -m fdbids.demo demo
	$(BIN)/fdbids demo/scans demo/scans-out participant
	$(BIN)/fdbids demo/cohort demo/cohort-out group --features demo/cohort/derivatives/fd.tsv \
		--compare subtype --severity updrs_off
	@echo "Open demo/scans-out/sub-sim01.html and demo/cohort-out/group/report.html."

test: install
	$(BIN)/python -m pytest -n auto --maxprocesses 4 --dist loadfile

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# ANTs pins old NumPy and SciPy, so it gets an environment of its own.
.venv-ants/.installed:
	$(PYTHON) -m venv .venv-ants
	.venv-ants/bin/python -m pip install --quiet antspyx
	touch $@

benchmark: install .venv-ants/.installed
	$(BIN)/python -m benchmarks.participant --ants-python .venv-ants/bin/python

-include tools/*.mk
