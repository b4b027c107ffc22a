import contextlib
import dataclasses
import json
import shutil
from functools import partial

import pytest
from helpers import ROOT, TOY, evorun, outcome, refused, summary
from rollout_cases import setting
from test_rollouts import assert_same_bits
from test_sharing import assert_close

from evorun.compute.workers import WorkerPool
from evorun.environments.making import EnvSpec
from evorun.networks.base import Network
from evorun.rollouts.interface import Seeds
from evorun.rollouts.serial import SerialRollouts
from evorun.rollouts.vector import VectorRollouts
from evorun.support.errors import RunError

pytestmark = pytest.mark.filterwarnings("ignore:.*Overriding environment")


@pytest.fixture(autouse=True)
def _own_envs(tmp_path, monkeypatch):
    for file in ("tests/data/vector_envs.py", "docs/examples/quadrotor_gym.py"):
        shutil.copy(ROOT / file, ".")
    monkeypatch.syspath_prepend(tmp_path)


def vector_episodes(env_spec, spec, most_envs, *arguments):
    with contextlib.closing(VectorRollouts(env_spec, spec, 100, most_envs, partial(WorkerPool, 1))) as rollouts:
        return rollouts.play(*arguments)


@pytest.mark.parametrize(("mode", "most_envs"), [("NextStep", 512), ("SameStep", 8), ("Disabled", 2)])
def test_exactly_the_assigned_episodes_count_in_each_mode(mode, most_envs):
    """A `SyncVectorEnv` gives its environments consecutive seeds, as the Gymnasium back end does."""
    env_spec = EnvSpec(f"vector_envs:{mode}-v0")
    _, spec, population, normalizer = setting(env_spec, (), members=10)
    arguments = (population, Seeds(5, 3, max_steps=6), normalizer)
    expected = SerialRollouts(env_spec, spec).play(*arguments)
    assert set(expected.lengths) == {2, 4, 5, 6}
    assert_same_bits(vector_episodes(env_spec, spec, most_envs, *arguments), expected)


def test_a_torch_network_is_batched():
    env_spec = EnvSpec("vector_envs:NextStep-v0")
    _, spec, population, normalizer = setting(env_spec, ())
    in_torch = dataclasses.replace(spec, network=Network(**dataclasses.asdict(spec.network)))
    arguments = (population, Seeds(5, 2), normalizer)
    assert_close(vector_episodes(env_spec, in_torch, 8, *arguments), SerialRollouts(env_spec, spec).play(*arguments))


def test_a_reset_that_restarts_running_episodes_is_an_error():
    env_spec = EnvSpec("vector_envs:Careless-v0")
    _, spec, population, normalizer = setting(env_spec, ())
    with pytest.raises(RunError, match="reset_mask"):
        vector_episodes(env_spec, spec, 8, population, Seeds(5, 2), normalizer)


def test_workers_and_resuming_change_no_bit_and_the_single_form_scores():
    train = f"train {TOY} env.id=quadrotor_gym:GymQuadrotor-v0 rollout.batch=3 env.max_steps=30"
    evorun(f"{train} workers=3 stop.generations=4 --out whole")
    evorun(f"{train} workers=1 stop.generations=2 --out parts")
    evorun("resume parts stop.generations=4")
    assert summary("whole")["backend"] == "vector"
    assert outcome("parts")[0] == outcome("whole")[0]
    assert outcome("parts")[2] == outcome("whole")[2]


def test_an_environment_with_no_single_form_trains_and_evaluates():
    evorun(f"train {TOY} env.id=vector_envs:OnlyVector-v0 stop.generations=2 workers=1 --out run")
    assert summary("run")["backend"] == "vector"
    assert len(json.loads(evorun("eval run --episodes 1 --json").stdout)["returns"]) == 1


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ("env=pendulum", "no vector_entry_point"),
        ("env=cartpole env.observation_noise=0.1", "do not apply"),
        ("env=gym env.id=vector_envs:Unlike-v0", "other spaces"),
        ("env=gym env.id=vector_envs:Unmasked-v0", "vector form"),
    ],
)
def test_what_a_vector_would_not_reproduce_is_refused(settings, words):
    assert words in refused(f"train backend=vector {settings}")
