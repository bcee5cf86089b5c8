# Each target makes its own virtual environment, from nothing but Python 3.11 or later.
PYTHON ?= python3
PYTEST_ARGS ?= -n auto
BENCH_ARGS ?=
EXTRAS ?=
FUZZ_SECONDS ?= 600

# The tests start hundreds of processes, which would each compile the source again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-lowest lint bench fuzz clean
.DELETE_ON_ERROR:

# The examples hold calls that should be stopped, so the audit must exit 1.
demo: .venv-demo/ready
	@.venv-demo/bin/python examples/demo/two_stops.py
	@echo
	@.venv-demo/bin/longshadow audit examples/transcripts; test $$? -eq 1
	@echo
	@mkdir -p build
	@.venv-demo/bin/longshadow audit examples/transcripts --output build/demo.html; test $$? -eq 1
	@echo "Now try your own coding agents' transcripts: .venv-demo/bin/longshadow audit"

# Left to find its plugins, pytest imports every package that has one and rewrites the asserts in all of its modules.
test: .venv-test/ready
	.venv-test/bin/python -m pytest --disable-plugin-autoload -p xdist -p hypothesispytest -p longshadow \
		--dist worksteal $(PYTEST_ARGS)

# Too slow for CI. Run it when a bound in pyproject.toml changes, or code begins to use more of a library.
test-lowest: .venv-lowest/ready
	.venv-lowest/bin/python tests/lowest.py $(EXTRAS)

lint: .venv-lint/ready
	.venv-lint/bin/ruff check .
	.venv-lint/bin/ruff format --check .
	.venv-lint/bin/mypy --strict
	.venv-lint/bin/lint-imports

bench: .venv-bench/ready
	@.venv-bench/bin/python -m benchmarks $(BENCH_ARGS)

# `make -j2 -k fuzz` runs two at a time, and `make fuzz-shell` runs one.
fuzz: $(addprefix fuzz-,transcripts shell policy envelope relay)

fuzz-%: .venv-fuzz/ready
	@mkdir -p build/fuzz
	.venv-fuzz/bin/python -m fuzz $* --seconds $(FUZZ_SECONDS) 2>build/fuzz/$*.log

clean:
	rm -rf build $(addprefix .venv-,demo test lowest lint bench fuzz)

# What each environment holds.
INSTALL_demo = -e .
INSTALL_test = -e '.[test]'
INSTALL_lowest = uv
INSTALL_lint = -e '.[lint]'
INSTALL_bench = -e '.[reader,drift,train,assess,postgres,server,gateway]' -r benchmarks/requirements.txt
INSTALL_fuzz = -e . atheris
.PRECIOUS: .venv-fuzz/ready
.venv-bench/ready: benchmarks/requirements.txt

.venv-%/ready: pyproject.toml Makefile
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Longshadow needs Python 3.11 or later. Name one: make PYTHON=python3.11")'
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/python -m pip install --quiet --no-compile --disable-pip-version-check $(INSTALL_$*)
	@touch $@
