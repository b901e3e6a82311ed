PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALLED := $(VENV)/.installed
DEVELOPING := $(VENV)/.developing

.PHONY: install demo test lint docs

install: $(INSTALLED)

$(INSTALLED): pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

$(DEVELOPING): $(INSTALLED)
	$(BIN)/python -m pip install --quiet --editable ".[dev]"
	touch $@

demo: $(INSTALLED)
	test -f demo/campaign.yaml || $(BIN)/darkforest init demo --preset smoke
	$(BIN)/darkforest -C demo run

# One worker more than two cores, since the tests of the schedulers spend much of their time waiting.
test: $(DEVELOPING)
	$(BIN)/pytest --numprocesses 3 --dist loadfile

# The references of settings and commands, which a test holds to the code.
docs: $(INSTALLED)
	$(BIN)/python docs/references.py

# mypy and import-linter need the four source folders under their installed names.
build/typing/darkforest:
	mkdir -p $@
	for name in cli configs pipeline slurm_templates; do ln -s ../../../$$name $@/$$name; done

lint: $(DEVELOPING) | build/typing/darkforest
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy -p darkforest
	PYTHONPATH=build/typing $(BIN)/lint-imports
