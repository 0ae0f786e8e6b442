PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin

.PHONY: demo docs test lint test-model

demo: $(VENV)/.installed
	$(BIN)/dgm try binpack

docs: $(VENV)/.installed-dev
	$(BIN)/python docs/make_reference.py
	$(BIN)/mkdocs build

test: $(VENV)/.installed-dev
	$(BIN)/pytest -n auto --dist worksteal

# A real model behind a real server. It downloads both, and takes about ten minutes.
test-model: $(VENV)/.installed .venv-model/.installed
	$(BIN)/python experiments/models/real_model.py --serve-with .venv-model/bin/transformers

.venv-model/.installed:
	$(PYTHON) -m venv .venv-model
	.venv-model/bin/pip install --quiet torch==2.13.0 "transformers[serving]" requests pillow
	touch $@

# A problem folder's modules have the same names as the next one's, so each is checked apart.
lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports
	$(BIN)/mypy
	for problem in dgm/examples/*/problem.yaml dgm/problems/starter_files/problem.yaml; do \
	  (cd $$(dirname $$problem) && MYPYPATH=state:$(CURDIR)/dgm/models/box $(abspath $(BIN))/mypy --strict --config-file= \
	    --cache-dir $(CURDIR)/.mypy_cache/examples --explicit-package-bases .) || exit 1; \
	done

$(VENV)/.installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --editable .
	touch $@

$(VENV)/.installed-dev: $(VENV)/.installed
	$(BIN)/pip install --quiet --editable ".[dev]"
	touch $@
