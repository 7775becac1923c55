PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: run web test lint benchmarks generated picture screenshot clean

run: $(VENV)/.run
	$(BIN)/pycron run examples/jobs.toml

# The scheduler runs for as long as the site does. Its lines would push the address off the screen.
web: $(VENV)/.web
	@$(BIN)/pycron run examples/jobs.toml >/dev/null & trap "kill $$! 2>/dev/null; wait" EXIT; trap : INT TERM; \
	$(BIN)/pycron web -c examples/jobs.toml --allow-control $(ARGS)

# Tests start thousands of processes. Under PYTHONDONTWRITEBYTECODE each would compile the source.
# Many tests only wait, so there are more workers than cores.
test: $(VENV)/.test
	$(BIN)/python -m compileall -q src
	$(BIN)/pytest --numprocesses 6 --dist loadgroup $(ARGS)

lint: $(VENV)/.test $(VENV)/.lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmarks: $(VENV)/.test
	$(BIN)/python -m compileall -q src
	$(BIN)/python -m benchmarks $(ARGS)

# man/ and completions/ come from the command tree. A test fails when they are stale.
generated: $(VENV)/.run
	$(BIN)/pycron man 1 --roff > man/pycron.1
	$(BIN)/pycron man 5 --roff > man/pycron.5
	$(BIN)/pycron completion bash > completions/pycron.bash
	$(BIN)/pycron completion zsh > completions/_pycron
	$(BIN)/pycron completion fish > completions/pycron.fish

picture: $(VENV)/.run
	$(BIN)/python docs/picture.py

screenshot: $(VENV)/.test
	$(BIN)/python docs/screenshot.py

clean:
	rm -rf $(VENV) dist

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit("pycron needs Python 3.11 or newer: try make PYTHON=python3.11" if sys.version_info < (3, 11) else 0)'
	$(PYTHON) -m venv $(VENV)

$(VENV)/.run: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	@touch $@

$(VENV)/.test $(VENV)/.lint $(VENV)/.web: $(VENV)/.%: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[$*]'
	@touch $@
