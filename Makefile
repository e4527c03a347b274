PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin

.PHONY: demo install lint test test-full

demo: install
	$(BIN)/search run spaces/rccgnet.yaml

install: .venv/installed

# Without compiled bytecode, importing Keras takes several times as long.
.venv/installed: pyproject.toml
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet "uv>=0.9,<1"
	$(BIN)/uv pip install --quiet --compile-bytecode --python .venv --editable ".[dev]"
	touch $@

lint: install
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

test: install
	$(BIN)/pytest -q -m "not full"

test-full: install
	$(BIN)/pytest -q -m "full and not alone" -n 2 --dist loadfile
	$(BIN)/pytest -q -m "full and alone"
	KERAS_BACKEND=jax $(BIN)/pytest -q -m "not full" -n 2 tests/training
