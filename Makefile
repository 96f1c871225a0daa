PYTHON ?= python3
VENV ?= .venv
BIN = $(abspath $(VENV))/bin

.PHONY: demo test thorough fuzz compare gpu lint clean

demo: $(VENV)/.installed
	rm -rf build/demo-ir
	"$(BIN)/python" -m oarlock run --dump-ir build/demo-ir examples/demo.py
	@echo "The IR after every pass, the LLVM IR and the assembly are in:"
	@ls -d build/demo-ir/*

test: $(VENV)/.installed
	PATH="$(BIN):$$PATH" "$(BIN)/lit" --succinct --verbose tests/lit
	"$(BIN)/python" -m pytest -q -n auto

thorough: $(VENV)/.installed
	"$(BIN)/python" -m pytest -q -n auto --thorough

SEEDS ?= 0 1000
fuzz: $(VENV)/.installed
	PYTHONPATH=tests "$(BIN)/python" -m random_programs $(SEEDS)

compare: $(VENV)/.installed
	PEERS_PYTHON="$${PEERS_PYTHON:-$$($(PYTHON) -c "import paddle" 2>/dev/null && command -v $(PYTHON) || benchmarks/peers)}" \
		"$(BIN)/python" -m pytest -q tests/against_paddle

gpu: $(VENV)/.installed
	"$(BIN)/python" -m pytest -q -n 4 --real-gpu -k gpu
	"$(BIN)/python" -m pip install --quiet --disable-pip-version-check torch "jax[cuda13]"
	"$(BIN)/python" benchmarks/gpu.py

lint: $(VENV)/.installed
	"$(BIN)/ruff" check .
	"$(BIN)/ruff" format --check .
	"$(BIN)/python" tools/check_types.py

clean:
	rm -rf $(VENV) build

$(VENV)/.installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	"$(BIN)/python" -m pip install --quiet --disable-pip-version-check --editable ".[test,lint]"
	touch $@
