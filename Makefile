# Each target sets up what it needs in .venv.
PYTHON ?= python3
BIN := .venv/bin

.PHONY: run test lint bench docs notebooks

run: .venv/has-base
	$(BIN)/tallyvec run config.yaml
	@for word in matrix error; do printf '\nNearest to %s:\n' $$word; $(BIN)/tallyvec neighbors config.yaml $$word -n 5 || exit; done

# The tests start many processes, which load compiled modules faster, and they often wait for those.
test: .venv/has-test
	$(BIN)/python -m compileall -q workflow
	$(BIN)/pytest -n 3 --dist worksteal

lint: .venv/has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/has-bench
	@test -n "$(CORPUS)" || { echo 'Name a corpus: make bench CORPUS=text.txt [ARGS="--only speed"]'; exit 2; }
	$(BIN)/python benchmarks/run.py "$(CORPUS)" $(ARGS)

docs: .venv/has-test
	$(BIN)/python docs/generate.py

notebooks: .venv/has-test
	$(BIN)/python notebooks/refresh.py

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/has-%: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.$(if $(filter base,$*),,[$*])'
	@touch $@
