# Each target first makes .venv and installs the project into it. PYTHON names the interpreter to make it with.
VERSION := $(shell cat .python-version)
PYTHON ?= python$(VERSION)
BIN := .venv/bin
IS_VERSION := -c 'import sys; sys.exit("%d.%d" % sys.version_info[:2] != "$(VERSION)")' 2>/dev/null

.PHONY: demo demo-rsb test test-zoo lint venv

demo: .venv/installed
	$(BIN)/mmuav demo

demo-rsb: .venv/installed
	$(BIN)/mmuav demo rsb_yolov11_fast --minutes 4

test: .venv/installed-for-tests
	OMP_NUM_THREADS=1 $(BIN)/python -m pytest -n auto --maxprocesses 4 --dist worksteal

test-zoo: .venv/installed-for-tests
	OMP_NUM_THREADS=1 $(BIN)/python -m pytest -n auto --maxprocesses 4 -m "" tests/test_zoo_members.py

lint: .venv/installed-for-tests
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Checked on every run. It is rewritten, and the installs redone, only if .venv is missing or has another Python.
.venv/pyvenv.cfg: venv
	@$(BIN)/python $(IS_VERSION) || { \
	    $(PYTHON) $(IS_VERSION) || { \
	        echo "mmuav needs Python $(VERSION), and '$(PYTHON)' is missing or is another version." >&2; \
	        echo "Get it from python.org or with 'uv python install $(VERSION)', or pass PYTHON=/path/to/it." >&2; \
	        exit 1; \
	    }; \
	    $(PYTHON) -m venv --clear .venv; \
	}

.venv/installed: pyproject.toml setup.py .venv/pyvenv.cfg
	$(BIN)/pip install -e .
	touch $@

.venv/installed-for-tests: pyproject.toml setup.py constraints.txt .venv/pyvenv.cfg
	$(BIN)/pip install -c constraints.txt -e '.[test,openvino]'
	$(BIN)/pip install -c constraints.txt --no-deps mmdeploy==1.3.1 aenum grpcio multiprocess dill
	touch $@ .venv/installed
