PYTHON ?= python3
BIN := .venv/bin
IMAGES := airflow genetics regenie imaging analysis
REPOSITORY ?= oculomics
TAG ?= $(shell git describe --always --dirty)

.PHONY: demo test test-platform lint bench airflow images setup lock

demo: setup
	$(BIN)/oculomics demo

test: setup
	$(BIN)/pytest -n 2 --dist loadgroup

test-platform: setup
	$(BIN)/python -m tests.platform.host $(BIN)/pytest -v --durations 10 tests/platform

images: $(IMAGES:%=image-%)

image-%:
	docker build $(if $(BASE),--build-arg BASE=$(BASE)) $(BUILD_FLAGS) \
		--file images/$*/Dockerfile --tag $(REPOSITORY)/$*:$(TAG) .

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

bench: setup
	for area in benchmarks/[a-z]*.py; do $(BIN)/python $$area || exit; done

airflow: setup
	$(BIN)/oculomics airflow

setup: .venv/installed
	@$(BIN)/oculomics doctor --install

lock: $(BIN)/uv
	$(BIN)/uv pip compile --quiet --universal --python-version 3.11 --all-extras \
		--no-header --no-annotate pyproject.toml -o requirements.lock

# Compiled bytecode saves seconds of imports in every step.
.venv/installed: requirements.lock pyproject.toml | $(BIN)/uv
	$(BIN)/uv pip install --quiet --python $(BIN)/python --compile-bytecode -r requirements.lock -e .
	touch $@

$(BIN)/uv:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' || \
		{ echo 'Install Python 3.11 or newer, or name one: make PYTHON=python3.12'; exit 1; }
	@$(PYTHON) -m venv .venv || \
		{ echo 'Install venv: sudo apt-get install python3-venv'; exit 1; }
	$(BIN)/pip install --quiet uv
