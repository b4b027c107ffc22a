import contextlib
import time
from pathlib import Path

import numpy as np
import pytest
from helpers import evorun, outcome, refused, rows, summary
from hypothesis import given
from hypothesis import strategies as st
from rollout_cases import setting

from evorun.config.compose import compose
from evorun.environments.making import EnvSpec
from evorun.learners.experience import Experience
from evorun.policies.normalizer import Normalizer
from evorun.rollouts.tapes import GOES_ON, LAST, TERMINATES
from evorun.runs import checkpoints, loop
from evorun.runs.assembly import build_learner

SMALL = (
    "env=gym env.id=rovers:Rover-v0 strategy=erl policy.hidden=[8] strategy.critic_hidden=[8] strategy.population=3 "
    "strategy.warm_up_steps=50 strategy.replay_size=150 eval.every=4 eval.episodes=2 eval.score_episodes=1"
)


@pytest.mark.parametrize(
    "settings",
    [
        "backend=compiled optimizer=ranger_plus optimizer.swa=true env.action_noise=0.1 policy.whiten=true",
        "backend=gymnasium optimizer=adam_delta rollout.episodes=2 policy.reads=[1] schedule.lr.shape=linear",
        "backend=vector strategy.population=0 strategy.critic_hidden=[96,96] policy.normalize=false",
    ],
)
def test_it_resumes_bit_for_bit_with_other_workers(settings):
    evorun(f"train {SMALL} {settings} workers=1 stop.generations=18 --out whole")
    evorun(f"train {SMALL} {settings} workers=2 stop.generations=7 --out parts")
    evorun("resume parts workers=3 stop.generations=18")
    assert outcome("parts") == outcome("whole")
    assert settings.startswith(f"backend={summary('whole')['backend']}")
    assert rows("whole")[-1]["updates"] > 100
    assert 100 < rows("whole")[-1]["replay_steps"] < 150


@pytest.mark.parametrize(
    "settings",
    [
        "backend=compiled",
        "backend=gymnasium",
        *(f"env.id=rovers:{mode}-v0 backend=vector" for mode in ("Rover", "NextStep", "SameStep", "Disabled")),
        "env.id=rovers:SameStep-v0 backend=vector env.max_steps=40",  # where some end a second time
        "backend=compiled rollout.max_steps=8",
        "backend=gymnasium rollout.max_steps=8",
    ],
)
def test_the_buffer_holds_true_steps_and_a_time_limit_is_no_termination(settings):
    line = f"{SMALL} {settings} strategy.population=12 strategy.initial_sigma=1 strategy.replay_size=1000"
    with contextlib.closing(build_learner(compose(line.split()), workers=2)) as learner:
        learner.start()
        steps = learner.step().env_steps
        held = learner.state_dict()["experience"]["rows"].numpy()
    now, after = held[:-1][held[:-1, -1] != LAST], held[1:][held[:-1, -1] != LAST]
    actions = [0, 1] + 2 * now[:, 2:4]
    places, ends = now[:, :2] + 0.1 * actions, after[:, -1] == LAST
    assert (len(now), ends.sum()) == (steps, 13)
    np.testing.assert_allclose(now[:, -2], 10 - (actions**2).sum(axis=1), atol=1e-4)
    assert now[:, -1].tolist() == np.where(places[:, 0] > 1, TERMINATES, GOES_ON).tolist()
    assert set(now[ends, -1]) == {TERMINATES, GOES_ON}
    np.testing.assert_allclose(after[now[:, -1] == GOES_ON, :2], places[now[:, -1] == GOES_ON], atol=1e-5)
    assert now[-5:, 2:4].std(axis=0).min() > 0.1  # the actor's weights are still zeros


@given(st.integers(2, 40), st.lists(st.integers(1, 25), min_size=1, max_size=8))
def test_a_full_buffer_pairs_each_step_with_its_own_next_observation(capacity, lengths):
    _, spec, _, _ = setting(EnvSpec("Pendulum-v1"))
    experience, written = Experience(spec, capacity), 0
    for length in lengths:
        tape = np.repeat(np.arange(written, written + length + 1, dtype=np.float32)[:, None], 6, axis=1)
        tape[:, -1], written = [*[GOES_ON] * length, LAST], written + length + 1
        experience.add(tape)
    normalizer = Normalizer(9, np.full(3, 5.0), np.full(3, 1e4))
    (drawn,) = np.concatenate(list(experience.batches(1, 2000, 0, normalizer)))
    rewards = drawn[:, -2]
    assert (len(set(rewards)), set(drawn[:, -1])) == (len(experience), {GOES_ON})
    assert rewards.min() >= written - capacity
    np.testing.assert_allclose(5 + 100 * drawn[:, [0, 4]], np.stack([rewards, rewards + 1], 1), atol=1e-3)


def test_the_actor_joins_the_population():
    evorun(f"train {SMALL} stop.generations=4 --out run")
    state = checkpoints.latest(Path("run/checkpoints"))["learner"]
    is_actor = (state["ga"]["members"].numpy() == state["td3"]["actor"]["weights"]).all(axis=1)
    assert is_actor.tolist() == [False, False, True]


@pytest.mark.parametrize("population", [0, 4])
def test_it_swings_the_pendulum_up(population):
    line = f"strategy.population={population} stop.steps=15000 eval.every=5 eval.episodes=20 eval.score_episodes=20"
    evorun(f"train env=pendulum strategy=erl {line} workers=1 --out run")
    assert summary("run")["score"] > -300  # doing nothing gives -1,200


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ("env.id=CartPole-v1", "needs continuous actions, and CartPole-v1 has Discrete(2)"),
        ("env.id=rovers:Gambler-v0 +env.kwargs.bound=1e38", "needs bounded actions"),
        ("policy.layer_norm=true", "without layer_norm"),
        ("strategy.population=1", "0 for plain TD3"),
        ("env.id=Humanoid-v5 strategy.replay_size=1e8", "Shrink strategy.replay_size"),
    ],
)
def test_bad_settings_are_refused_before_training(settings, words):
    assert words in refused(f"train {SMALL} {settings} --out run")


def test_games_and_other_networks_are_refused():
    assert "continuous actions" in refused("train env=tic_tac_toe strategy=erl")
    assert "policy=mlp" in refused("train env=pendulum strategy=erl policy=lstm")


def test_a_vector_that_hides_its_last_observations_is_not_learned_from():
    assert "final_obs" in evorun(f"train {SMALL} env.id=rovers:Forgetful-v0 --out run", code=None).stderr
    assert summary("run")["generations"] == 0


def test_divergence_is_reported_and_not_saved():
    assert "TD3 diverged" in evorun(f"train {SMALL} optimizer=sgd optimizer.lr=1e9 --out run", code=1).stderr
    assert np.isfinite(checkpoints.latest(Path("run/checkpoints"))["learner"]["td3"]["critics"]["weights"]).all()


def test_slow_saves_are_spaced_out(monkeypatch):
    saves, clock = [], time.perf_counter

    def save(*arguments, real=checkpoints.save):
        saves.append(real(*arguments))

    monkeypatch.setattr(loop.checkpoints, "save", save)
    monkeypatch.setattr(time, "perf_counter", lambda: clock() + 10 * len(saves))
    evorun(f"train {SMALL} stop.generations=5 checkpoint.every_seconds=0 --out run")
    assert len(saves) == 2  # the first and the last
