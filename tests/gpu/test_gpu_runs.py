import contextlib
import json
import logging
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from helpers import EVOLUTION, OPTIMIZERS, ROOT, TOY, evorun, example, example_command, outcome, refused, rows, summary
from torch import nn

from evorun.compute import memory, placement
from evorun.compute.graphs import Replayer
from evorun.compute.workers import WorkerPool
from evorun.config.compose import compose
from evorun.games.forward import TorchForward
from evorun.networks.base import Network
from evorun.networks.batched import BatchedNetwork
from evorun.networks.lstm_network import LstmNetwork
from evorun.networks.mlp_network import MlpNetwork
from evorun.optim import AdamDelta
from evorun.populations import noise
from evorun.problems import game, problem_of
from evorun.rollouts import choice
from evorun.rollouts.compiled import CompiledRollouts
from evorun.rollouts.gpu import GpuRollouts
from evorun.runs import checkpoints
from evorun.runs.assembly import build_learner
from evorun.strategies import ES
from evorun.support.errors import UsageError
from evorun.support.nested import map_leaves

SMALL = "env=pendulum env.max_steps=20 strategy.population=6 eval.episodes=3 eval.every=2 eval.score_episodes=1"
TINY = f"{SMALL} policy.hidden=[2] policy.activation=relu"  # the pretended GPU makes a call for each pair of noise
METHODS = [
    *(f"strategy={name}" for name in EVOLUTION),
    *(f"optimizer={name}" for name in OPTIMIZERS if name != "ranger"),
    "strategy=cma_es strategy.separable=true",
    "policy.normalize=false optimizer.swa=true",
]
CONV = (
    "policy=conv policy.layers=[[2,1,1]] policy.dense=2 policy.input_scale=0.2 "
    "env.wrappers=[{_target_:gymnasium.wrappers.FrameStackObservation,stack_size:2}]"
)
WIDE = "policy.hidden=[1024,1024] policy.layer_norm=true"  # which keeps a thread for each episode
GAME = (
    "env=tic_tac_toe env.opponent=random strategy.games=4 strategy.simulations=4 "
    "strategy.match_simulations=2 strategy.batch_size=16 eval.episodes=2 eval.score_episodes=2 workers=1"
)


def learner_for(line):
    return contextlib.closing(build_learner(compose(line.split()), workers=1))


def tensors_in(state):
    found = []
    map_leaves(state, torch.Tensor, found.append)
    assert found
    return found


def last_parameters(run):
    return checkpoints.latest(Path(run, "checkpoints"))["learner"]["policy"]["parameters"].numpy()


@pytest.mark.parametrize("method", METHODS)
def test_state_lives_on_the_gpu_and_only_metrics_leave_it(method, transfers):
    with learner_for(f"{TINY} {method} device=cuda") as learner:
        for _ in range(3):  # the last is a replay
            learner.validate()
            transfers.clear()
            learner.step()
        adapts_sigma = any(name in method for name in ("pgpe", "snes", "cma_es"))
        may_decompose = method == "strategy=cma_es"  # torch reads cuSOLVER's status at once
        usual = 3 + adapts_sigma  # the metrics, whether `tell` got any finite score, and the norms
        assert +transfers in ({"down": usual}, {"down": usual + may_decompose})
        transfers.clear()
        learner.validate()
        assert +transfers == {"down": 1}
        assert all(tensor.is_cuda for tensor in tensors_in(learner.state_dict()))


@pytest.mark.parametrize("backend", ["compiled", "gymnasium"])
def test_a_whitened_policy_trains_as_on_the_cpu(backend, monkeypatch):
    monkeypatch.setattr(MlpNetwork, "batched_from", 1)
    train = f"train {TINY} policy.whiten=true backend={backend} workers=1 stop.generations=4"
    for device in ("cpu", "cuda"):
        evorun(f"{train} device={device} --out {device}")
    np.testing.assert_allclose(last_parameters("cuda"), last_parameters("cpu"), atol=1e-4)
    assert rows("cuda")[-1]["return_mean"] == pytest.approx(rows("cpu")[-1]["return_mean"], rel=1e-4)


@pytest.mark.parametrize("strategy", EVOLUTION)
def test_a_run_resumes_exactly_on_the_gpu_and_goes_on_on_either_device(strategy):
    train = f"train {TINY} strategy={strategy}"
    evorun(f"{train} device=cuda stop.generations=4 --out gpu")
    evorun(f"{train} device=cpu stop.generations=4 --out cpu")
    for first, second in (("cuda", "cuda:0"), ("cuda", "cpu"), ("cpu", "cuda")):
        evorun(f"{train} device={first} stop.generations=2 --out {first}-{second}")
        evorun(f"resume {first}-{second} device={second} stop.generations=4")
    assert outcome("cuda-cuda:0") == outcome("gpu")
    assert rows("gpu")[0]["return_max"] == pytest.approx(rows("cpu")[0]["return_max"], rel=1e-6)
    for run in ("gpu", "cuda-cpu", "cpu-cuda"):
        assert len(rows(run)) == 4
        if strategy not in ("ga", "cma_es"):  # one breeds with the device's generator; the other's axes may flip
            assert last_parameters(run) == pytest.approx(last_parameters("cpu"), abs=1e-4)
    assert not any(tensor.is_cuda for tensor in tensors_in(torch.load("gpu/checkpoints/best.pt")))


def test_an_archive_fills_as_on_the_cpu():
    Path("rovers.py").write_text((ROOT / "tests/data/rovers.py").read_text())
    train = "train env=gym env.id=rovers:Rover-v0 strategy=map_elites strategy.measures=[final_x,final_y]"
    train += " policy.hidden=[] strategy.population=6 strategy.climbers=2 eval.episodes=1 eval.score_episodes=1"
    for device in ("cpu", "cuda"):
        evorun(f"{train} backend=compiled device={device} stop.generations=2 --out {device}")
    for figure in ("coverage", "qd_score", "replayed_qd_score"):
        assert summary("cuda")[figure] == pytest.approx(summary("cpu")[figure], rel=1e-3)
        assert summary("cuda")[figure] > 0


def test_erl_says_that_it_stays_on_the_cpu():
    train = f"train {TINY} strategy=erl strategy.warm_up_steps=0 strategy.most_updates=4 stop.generations=2"
    assert "stays on the CPU" in evorun(f"{train} device=cuda --out cuda").stderr
    evorun(f"{train} --out cpu")
    assert outcome("cuda") == outcome("cpu")


@pytest.mark.parametrize("trained_on", ["cpu", "cuda"])
def test_a_checkpoint_evaluates_on_either_device(trained_on):
    evorun(f"train {TINY} device={trained_on} stop.generations=2 --out run")
    real, *others = (
        json.loads(evorun(f"eval run --episodes 3 --json --device {device} --backend {backend}").stdout)["returns"]
        for device in ("cpu", "cuda")
        for backend in ("gymnasium", "compiled")
    )
    assert others == [pytest.approx(real, rel=1e-4)] * 3


@pytest.mark.parametrize(
    "method", ["strategy=es", "strategy=ars", "strategy=pgpe", "strategy=ga", "strategy.noise=table"]
)
def test_replayed_generations_follow_new_seeds_and_schedules(method, monkeypatch):
    monkeypatch.setattr(noise, "TABLE_OFFSETS", 512)
    train = (
        f"train {TINY} {method} schedule.sigma.shape=linear schedule.sigma.generations=6 device=cuda stop.generations=7"
    )
    evorun(f"{train} --out replayed")
    monkeypatch.setattr(Replayer, "call", lambda _, function, *arguments: function(*arguments))
    evorun(f"{train} --out plain")
    for replayed, plain in zip(rows("replayed"), rows("plain"), strict=True):
        assert replayed | {"seconds": 0} == pytest.approx(plain | {"seconds": 0}, rel=1e-4)


def test_a_gpu_run_learns():
    settings = "strategy.population=32 eval.episodes=4 stop.generations=40 stop.score=300"
    evorun(f"train device=cuda backend=compiled {settings} --out run")
    assert summary("run")["stopped_by"] == "score"


@pytest.mark.usefixtures("own_envs")
@pytest.mark.parametrize("policy", ["", "policy=lstm policy.units=2", CONV], ids=["mlp", "lstm", "conv"])
def test_large_policies_act_in_batches_on_the_gpu_and_small_ones_in_workers(policy, monkeypatch):
    settings = TOY.replace("policy.hidden=[]", policy) if policy else TOY
    train = f"train {settings} env.id=toy_envs:Toy-v0 stop.generations=2"
    places = []

    def forward(network, inputs, forward=BatchedNetwork.forward):
        places.append(network._state.is_cuda)
        return forward(network, inputs)

    monkeypatch.setattr(BatchedNetwork, "forward", forward)
    assert "only the update runs on cuda:0" in evorun(f"{train} device=cuda --out small").stderr
    assert not places
    for kind in (Network, MlpNetwork, LstmNetwork):
        monkeypatch.setattr(kind, "batched_from", 1)
    evorun(f"{train} device=cuda --out large")
    assert set(places) == {True}
    evorun(f"{train} --out cpu")
    for run in ("small", "large"):
        assert last_parameters(run) == pytest.approx(last_parameters("cpu"), abs=1e-5)
        assert summary(run)["score"] == pytest.approx(summary("cpu")["score"], abs=1e-4)


class PoolInThisProcess(WorkerPool):
    """The pretended GPU does not reach workers."""

    def start(self):
        pass

    def map(self, method, requests, episodes=()):
        make, arguments = self._recipe
        return [getattr(make(*arguments), method)(*request) for request in requests]


def test_self_play_trains_and_searches_on_the_gpu(monkeypatch, transfers):
    places = []

    def forward(self, *arguments, forward=TorchForward.__call__):
        places.append(next(self._module.parameters()).is_cuda)
        forward(self, *arguments)

    monkeypatch.setattr(TorchForward, "__call__", forward)
    for module in (placement, game):
        monkeypatch.setattr(module, "WorkerPool", PoolInThisProcess)
    with learner_for(f"{GAME} device=cuda") as learner:
        transfers.clear()
        learner.step()
        learner.validate()
        state = learner.state_dict()
    assert set(places) == {True}
    assert all(tensor.is_cuda for tensor in tensors_in([state[key] for key in ("model", "optimizer", "replay")]))
    assert min(transfers["up"], transfers["down"]) >= len(places)


@pytest.mark.parametrize("policy", ["policy.hidden=[8]", "policy=resnet policy.channels=2 policy.blocks=1"])
def test_a_self_play_run_changes_device(monkeypatch, real_gpu, policy):
    for module in () if real_gpu else (placement, game):
        monkeypatch.setattr(module, "WorkerPool", PoolInThisProcess)
    evorun(f"train {GAME} {policy} device=cuda stop.generations=2 --out whole")
    evorun(f"train {GAME} {policy} device=cuda stop.generations=1 --out run")
    evorun("resume run stop.generations=2")
    assert outcome("run") == outcome("whole")
    evorun("resume run device=cpu stop.generations=3")
    evorun("resume run device=cuda stop.generations=4")
    assert len(json.loads(evorun("eval run --device cuda --episodes 2 --json").stdout)["returns"]) == 2


def test_an_own_strategy_stays_on_the_host_while_the_gpu_plays():
    Path("my_strategy.py").write_text(example("docs/extending.md", 1))
    train = f"{example_command('docs/extending.md', 1)} {TINY} stop.generations=3"
    assert "stays on the host" in evorun(f"{train} device=cuda --out gpu").stderr
    evorun(f"{train} --out cpu")
    assert last_parameters("gpu") == pytest.approx(last_parameters("cpu"), abs=1e-4)


def test_a_subclass_does_not_inherit_the_gpu_and_keeps_its_own_tell():
    tell = "def tell(self, fitness):\n        super().tell(np.cbrt(fitness))\n        Path('told').touch()"
    imports = "import numpy as np\nfrom pathlib import Path\nfrom evorun.strategies import SNES"
    Path("rooted.py").write_text(f"{imports}\nclass Rooted(SNES):\n    {tell}")
    evorun(f"train {TINY} strategy=snes strategy._target_=rooted.Rooted device=cuda stop.generations=1")
    assert Path("told").exists()


def test_ask_and_tell_follow_the_model_to_the_gpu(gpu):
    model = nn.Linear(2, 1).to(gpu)
    strategy = ES(model, AdamDelta(model.parameters(), lr=0.1), population=8)
    before = strategy.solution().sum().item()
    for tell in (
        lambda population: population.rows().sum(dim=1),
        lambda population: population.rows().sum(dim=1).cpu().numpy(),
        lambda population: [net.weight.sum() + net.bias[0] for net in strategy.candidates(population)],
    ):
        strategy.tell(tell(strategy.ask()))
    assert strategy.solution().sum().item() > before + 0.3
    with pytest.raises(ValueError, match="NaN"):
        strategy.tell(np.full(8, np.nan))


def test_a_missing_or_full_gpu_is_refused(monkeypatch):
    assert "the last GPU is" in refused("train device=cuda:99")
    monkeypatch.setattr(memory, "_gpu_bytes", lambda _: 1e6)
    assert "GPU memory" in refused("train device=cuda strategy.population=1e5")
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 0)
    assert "finds none" in refused("train device=cuda")


def test_the_memory_check_counts_the_threads_stacks(monkeypatch):
    """They take 4.7 GB on an H100, and the rest of this run under one."""
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda _: (4e9, 80e9))
    h100 = SimpleNamespace(multi_processor_count=132, max_threads_per_multi_processor=2048)
    monkeypatch.setattr(torch.cuda, "get_device_properties", lambda _: h100)
    line = "env=pendulum device=cuda strategy.population=2 policy.hidden=[2048,2048] policy.layer_norm=true"
    with pytest.raises(UsageError, match=r"GPU memory.*Shrink policy\.hidden\.$"):
        learner_for(f"{line} backend=compiled")
    with learner_for(line):  # on the CPU, there are none
        pass


@pytest.mark.parametrize(
    ("settings", "kind", "advice"),
    [
        (f"{WIDE} strategy.population=16384", CompiledRollouts, "Shrink policy.hidden"),
        (f"{WIDE} strategy.population=16384 backend=compiled", GpuRollouts, "Shrink policy.hidden"),
        (f"{WIDE} strategy.population=256 rollout.episodes=64", GpuRollouts, None),
        ("policy.hidden=[1024,1024] strategy.population=16384", GpuRollouts, None),
        ("policy.hidden=[256,256] strategy.population=16", CompiledRollouts, "Raise strategy.population"),
        ("policy.hidden=[256,256] strategy.population=256", GpuRollouts, None),
        ("env=ant strategy.population=2048", CompiledRollouts, "Raise strategy.population"),
        ("env=ant strategy.population=8192", GpuRollouts, None),
        ("policy.hidden=[8] strategy.population=256", GpuRollouts, "Raise strategy.population"),
    ],
)
def test_auto_leaves_the_gpu_where_it_gets_few_long_episodes(settings, kind, advice, caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("evorun"), "propagate", True)
    config = compose(f"{'env=pendulum' * ('env=' not in settings)} device=cuda rollout.episodes=2 {settings}".split())
    for workers in (1, 64):
        with caplog.at_level(logging.INFO, "evorun"):
            assert type(problem_of(config, None).backends(placement.Compute(config, workers), None).training) is kind
    assert ("played on the CPU" in caplog.text) == (kind is CompiledRollouts)
    assert advice in caplog.text if advice else "at once" not in caplog.text


def test_a_run_whose_episodes_left_the_gpu_learns_as_on_the_cpu(monkeypatch):
    monkeypatch.setattr(choice, "_TRANSFER_WORK", 0)
    assert "played on the CPU" in evorun(f"train {TINY} device=cuda stop.generations=3 --out gpu").stderr
    evorun(f"train {TINY} stop.generations=3 --out cpu")
    assert last_parameters("gpu") == pytest.approx(last_parameters("cpu"), abs=1e-4)


def test_a_gpu_that_cannot_run_kernels_is_refused(monkeypatch):
    monkeypatch.setattr("evorun.populations.noise.load_gpu_kernel", lambda *_: lambda *values: values[-1].zero_())
    assert "cannot run kernels" in refused("train device=cuda")
