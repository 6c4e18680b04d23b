PYTHON ?= python3
BIN := .venv/bin
QUICK := 'Protobuf(Batch|Single).*(DenseFloat|SparseString)_1_(10|100)_1$$|Iterators'

.PHONY: demo test lint peers

demo: .venv/installed
	$(BIN)/asv-adapter run 'HEAD --max-count=3' -b $(QUICK) --samples 3
	$(BIN)/asv-adapter publish
	$(BIN)/asv-adapter export HEAD --format pbtxt -o .asv/demo.pbtxt
	@echo
	@echo "The entries of HEAD are in .asv/demo.pbtxt, and the site is in .asv/html."
	@echo "To see the site: $(BIN)/asv-adapter publish --serve"

test: lint
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile $(PYTEST_OPTIONS)

lint: .venv/installed-for-tests
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

peers: .venv/installed-for-tests
	cd benchmarks && ../$(BIN)/python -m peers $(TOPICS)

.venv/installed: pyproject.toml
	@echo "Installing asv-adapter into .venv"
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --editable . | grep --line-buffered -E '^(Collecting|Installing coll|Successfully inst)' | cut -c 1-70
	$(BIN)/asv-adapter --version
	touch $@

.venv/installed-for-tests: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable '.[test]'
	touch $@ .venv/installed
