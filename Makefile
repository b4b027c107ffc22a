PYTHON ?= python3
# Development is pinned to one torch; the package itself takes 2.11 and later.
TORCH ?= torch==2.13.0
EXTRAS := atari,box2d,cuda,games,joblib,mlflow,mujoco,onnx,optuna,plot,ray,slurm,tensorboard,video,wandb
BIN := .venv/bin
PEERS := .venv-peers
PEER_LIST := benchmarks/peers/requirements.txt

.PHONY: setup bytecode run test test-games test-learners test-sweeps test-physics test-gpu test-gpu-simulated test-cluster test-trackers lint smoke bench bench-gpu clean

setup: .venv/.installed

# Without extras, which are most of the time and the size.
.venv/.core: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet "$(TORCH)" -e .
	touch $@

.venv/.installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet "$(TORCH)" -e ".[dev,$(EXTRAS)]"
	touch $@ .venv/.core

run: .venv/.core
	@$(BIN)/evorun train $(ARGS) || { code=$$?; [ $$code != 2 -o -e .venv/.installed ] || \
	echo "No extra is installed yet. make setup adds them all, and $(BIN)/pip install adds one." >&2; exit $$code; }

# Tests start hundreds of processes, which must not each compile our source where Python writes no bytecode.
bytecode: setup
	$(BIN)/python -m compileall -q evorun

test: bytecode
	$(BIN)/pytest -n auto $(ARGS)

test-games: bytecode
	$(BIN)/pytest -n auto tests/games $(ARGS)

test-learners: bytecode
	$(BIN)/pytest -n auto tests/learners $(ARGS)

test-sweeps: bytecode
	$(BIN)/pytest -n auto tests/sweeps $(ARGS)

test-physics: setup
	$(BIN)/pytest -n auto tests/physics $(ARGS)

test-gpu: setup
	EVORUN_TEST_GPU=real $(BIN)/pytest tests/gpu $(ARGS)

test-gpu-simulated: setup
	$(BIN)/pytest -n auto tests/gpu $(ARGS)

test-cluster: setup
	$(BIN)/python tests/cluster/isolated.py $(BIN)/pytest tests/cluster $(ARGS)

test-trackers: setup
	$(BIN)/python tests/cluster/isolated.py $(BIN)/pytest -n auto tests/trackers $(ARGS)

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

smoke: .venv/.core
	folder=$$(mktemp -d) && trap 'rm -rf "$$folder"' EXIT && \
	$(BIN)/evorun train stop.generations=10 --out "$$folder/run" && \
	$(BIN)/evorun resume "$$folder/run" stop.generations=30 && \
	$(BIN)/evorun eval "$$folder/run" --episodes 20 --min-score 475

$(PEERS)/.installed: $(PEER_LIST)
	$(PYTHON) -m venv $(PEERS)
	$(PEERS)/bin/pip install --quiet "$(TORCH)" -r $<
	touch $@

bench: setup $(PEERS)/.installed
	$(BIN)/python -m benchmarks $(ARGS)

bench-gpu: setup $(PEERS)/.installed
	$(BIN)/python -c "from evorun.compute.devices import usable_device; usable_device('cuda')"
	$(PEERS)/bin/pip install --quiet "jax[cuda13]" -c $(PEER_LIST)
	$(BIN)/python -m benchmarks gpu_speed

clean:
	rm -rf .venv $(PEERS) build dist *.egg-info .*_cache .hypothesis
