PYTHON ?= python3
BIN := .venv/bin
PARTS := shapes codegen ops verify reports

.PHONY: verify test lint

verify: .venv/installed
	$(BIN)/verify-ops $(ARGS)

# The tests start many processes, each of which would otherwise compile the source where
# PYTHONDONTWRITEBYTECODE is set.
test: .venv/installed-dev
	$(BIN)/python -m compileall -q $(PARTS)
	$(BIN)/pytest --numprocesses auto --dist worksteal -m "not slow" $(ARGS)

# mypy needs the name `shapeproof` on disk, which only the installed package has.
lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	mkdir -p build/typing && ln -sfn ../.. build/typing/shapeproof
	cd build/typing && ../../$(BIN)/mypy --config-file ../../pyproject.toml $(PARTS:%=-p shapeproof.%)
	$(BIN)/lint-imports

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable '.[blas]'
	touch $@

.venv/installed-dev: .venv/installed
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@
