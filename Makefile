# Each target sets up what it needs in .venv. Python 3.11 or newer is all that must be there.
PYTHON ?= $(shell for p in python3 python3.13 python3.12 python3.11; do \
	$$p -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null && echo $$p && break; done)
HARBOR_PYTHON ?= $(shell for p in $(PYTHON) python3.13 python3.12; do \
	$$p -c 'import sys; sys.exit(sys.version_info < (3, 12))' 2>/dev/null && echo $$p && break; done)
VENV ?= .venv
PEERS ?= .venv-peers
BIN := $(VENV)/bin
PIP := $(BIN)/pip install --quiet
PARTS := flows pipelines train filters synth storage
# Many tests start Corrigo afresh, and without bytecode each would compile all of it again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo gpu test pytest test-integration test-peers lint docs format links clean

demo: $(VENV)/.installed
	$(BIN)/corrigo build demo
	@echo "To have corrigo on your PATH: source $(BIN)/activate"

# vLLM pins its own torch, and the two FAISS builds share one import name, so a GPU host gets an
# environment of its own.
gpu:
	$(MAKE) VENV=.venv-gpu .venv-gpu/bin/python
	.venv-gpu/bin/pip install --constraint constraints-gpu.txt --editable '.[gpu]'
	.venv-gpu/bin/pip uninstall --yes faiss-cpu faiss-gpu
	.venv-gpu/bin/pip install --constraint constraints-gpu.txt faiss-gpu
	@echo "Now: source .venv-gpu/bin/activate && corrigo build gsm8k"

# The tests start and stop Prefect, Ray and SeaweedFS, and say so if `weed` is not on the PATH.
test-integration: $(VENV)/.installed-dev
	$(PIP) --constraint constraints.txt --editable '.[ray,s3]'
	$(BIN)/pytest -m integration -rs

# verl, LLaMA-Factory, Harbor and the GPU install's Prefect cannot share an environment with the tests.
test-peers: $(VENV)/.installed-dev $(addsuffix /.installed,$(addprefix $(PEERS)/,verl llamafactory harbor prefect))
	PEERS=$(PEERS) $(BIN)/pytest -m peers tests/peers

# mypy uses one core, so the tests run beside it.
test: $(VENV)/.installed-dev
	$(MAKE) --jobs 2 lint pytest

pytest: $(VENV)/.installed-dev
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile

lint: $(VENV)/.installed-dev links
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy -p corrigo -p benchmarks -m docs.generate

docs: $(VENV)/.installed
	$(BIN)/python docs/generate.py

format: $(VENV)/.installed-dev
	$(BIN)/ruff check --fix .
	$(BIN)/ruff format .

# mypy and editors cannot follow the package mapping in pyproject.toml; they can follow links.
links:
	@rm -rf .links && mkdir -p .links/corrigo
	@cd .links/corrigo && ln -s ../../app/*.py ../../app/py.typed ../../app/commands ../../app/report ../../app/terminal $(PARTS:%=../../%) .

clean:
	rm -rf $(VENV) $(PEERS) .links build dist *.egg-info .mypy_cache .ruff_cache .pytest_cache

$(BIN)/python:
	@test -n "$(PYTHON)" || { echo "Corrigo needs Python 3.11 or newer: make PYTHON=..."; exit 2; }
	$(PYTHON) -m venv $(VENV)
	$(PIP) --upgrade pip

$(VENV)/.installed: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing into $(VENV). The first time, this takes a few minutes."
	$(PIP) --constraint constraints.txt --editable .
	@touch $@

$(VENV)/.installed-dev: pyproject.toml constraints.txt | $(BIN)/python
	$(PIP) --constraint constraints.txt --editable '.[dev]'
	@touch $@ $(VENV)/.installed

$(PEERS)/verl/.installed: tests/peers/verl.txt
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install --quiet --requirement $<
	@touch $@

$(PEERS)/llamafactory/.installed: tests/peers/llamafactory.txt
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install --quiet --requirement $<
	$(@D)/bin/pip install --quiet --no-deps llamafactory==0.9.5
	@touch $@

$(PEERS)/harbor/.installed: tests/peers/harbor.txt
	@test -n "$(HARBOR_PYTHON)" || { echo "Harbor needs Python 3.12: make HARBOR_PYTHON=..."; exit 2; }
	$(HARBOR_PYTHON) -m venv $(@D)
	$(@D)/bin/pip install --quiet --requirement $<
	@touch $@

# Prefect and all that it needs are this environment's own. The rest is borrowed from the tests'.
$(PEERS)/prefect/.installed: constraints-gpu.txt | $(VENV)/.installed-dev
	$(BIN)/python -m venv --clear $(@D)
	$(@D)/bin/pip install --quiet --constraint $< prefect
	echo "import site; site.addsitedir('$$(echo $(abspath $(VENV))/lib/*/site-packages)')" \
		> $$(echo $(@D)/lib/*/site-packages)/borrowed.pth
	@touch $@
