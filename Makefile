# Each target first makes .venv and installs the project into it.
BIN := .venv/bin

.PHONY: demo demo-rsb test lint

demo: .venv/installed
	$(BIN)/mmuav demo

demo-rsb: .venv/installed
	$(BIN)/mmuav demo rsb_yolov11_fast --minutes 4

test: .venv/installed-for-tests
	$(BIN)/python -m pytest

lint: .venv/installed-for-tests
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

$(BIN)/python:
	python3 -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/python
	$(BIN)/pip install -e .
	touch $@

.venv/installed-for-tests: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/pip install -c constraints.txt -e '.[test,openvino,mmdeploy]'
	touch $@ .venv/installed
