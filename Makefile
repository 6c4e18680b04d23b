PYTHON ?= python3
BIN := .venv/bin
QUICK := 'Protobuf(Batch|Single).*(DenseFloat|SparseString)_1_(10|100)_1$$|Iterators'
# One more than CI has cores: the tests often wait, for a download or a sleeping benchmark.
PARALLEL := --numprocesses 3 --dist loadfile
# Between them, these use every dependency, and need no TensorFlow.
CORE_TESTS := tests/asv_compat tests/formats/test_recognition.py tests/test_api.py \
	tests/commands/test_init.py tests/commands/test_compare.py tests/cluster/test_as_a_local_run.py \
	tests/test_docs.py::test_the_readme_leads_to_the_commit_its_cause_and_an_export

.PHONY: demo test test-lowest lint peers

demo: .venv/installed
	$(BIN)/asv-adapter run 'HEAD --max-count=3' -b $(QUICK) --samples 3
	$(BIN)/asv-adapter publish
	$(BIN)/asv-adapter export HEAD --format pbtxt -o .asv/demo.pbtxt
	@echo
	@echo "The entries of HEAD are in .asv/demo.pbtxt, and the site is in .asv/html."
	@echo "To see the site: $(BIN)/asv-adapter publish --serve"

test: lint
	$(BIN)/pytest $(PARALLEL) $(PYTEST_OPTIONS)

# Python 3.11 is our lowest too. The test tools have no minimum, so they are installed apart.
test-lowest: .venv/installed
	rm -rf .venv/lowest
	$(BIN)/uv venv --quiet --python 3.11 .venv/lowest
	$(BIN)/uv pip install --quiet --python .venv/lowest --resolution lowest-direct --editable '.[dask]'
	$(BIN)/uv pip install --quiet --python .venv/lowest hypothesis pytest pytest-timeout pytest-xdist
	.venv/lowest/bin/pytest $(PARALLEL) $(PYTEST_OPTIONS) $(CORE_TESTS)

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
