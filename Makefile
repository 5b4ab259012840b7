PYTHON ?= $(shell command -v python$$(cat .python-version) || echo python3)
BIN := .venv/bin

.PHONY: install demo test lint bench wheel-check

install: .venv/.installed

# The CRF needs a C++ compiler, and a newer Cython than it asks for. Everything else works without it.
.venv/.installed: pyproject.toml constraints.txt .python-version
	$(PYTHON) -m venv --clear .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[dev]"
	$(BIN)/pip install --quiet --constraint constraints.txt --no-build-isolation pydensecrf2 || echo "The CRF could not be built, so refine=crf is not available."
	touch $@

demo: install
	$(BIN)/zvos segment docs/media/bunny.mp4 -o runs/bunny --model fast --overlay --overwrite
	$(BIN)/zvos train -m experiment=demo
	$(BIN)/zvos report runs/demo

test: install
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadgroup

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: install
	$(BIN)/python benchmarks/bench.py "$(or $(DAVIS),$(error give the DAVIS-16 folder, as in: make bench DAVIS=DIR))" --only '$(value ONLY)' --beside "$(BESIDE)"

wheel-check: install
	bash .ci/wheel-check
