import json
import os
from pathlib import Path
from xml.etree.ElementTree import SubElement

import numpy as np
import pytest
from helpers import evorun, finish, launch, outcome, refused, rows, summary
from kernel_probes import compiled_steps, start_states
from locomotion_cases import (
    TASKS,
    converged_steps,
    edited_model,
    make,
    real_steps,
    scramble,
    step_errors,
    steps_of_all_sources,
)

from evorun.config.compose import compose
from evorun.environments.making import EnvSpec, guarded
from evorun.policies.building import policy_spec
from evorun.policies.normalizer import Normalizer
from evorun.populations import GaussianNoise, MirroredPopulation
from evorun.rollouts.compiled import CompiledRollouts
from evorun.rollouts.interface import Seeds
from evorun.rollouts.serial import SerialRollouts
from evorun.support.errors import Unsupported
from evorun.tasks.catalog import compiled_task

HOPPER = "train env=hopper eval.score_episodes=1 eval.episodes=4"


def assert_every_float64_step_is_mujocos(env, steps, **keywords):
    """MuJoCo's solver may stop early, by a few 1e-6 for a cheetah that lies still. Those steps get a stricter one."""
    (states, actions, *_), errors = steps, step_errors(env, steps)
    assert errors.max() < 1e-4
    worst = errors.argsort()[-100 - (errors >= 1e-8).sum() :]
    assert step_errors(env, converged_steps(env.spec.id, states[worst], actions[worst], **keywords)).max() < 1e-8


def rounding_spread(env_id, state, action):
    """How far MuJoCo's own result moves when the state moves by two of float32's last places."""
    nudges = np.random.default_rng(0).uniform(-1, 1, (32, len(state))) * 2**-22 * np.maximum(abs(state), 1)
    return np.ptp(converged_steps(env_id, state + nudges, [action] * len(nudges))[2], axis=0).max()


@pytest.mark.parametrize(("env_id", "tolerance"), [*zip(TASKS, (1e-4, 1e-3, 1e-2, 1e-3), strict=True)])
def test_every_step_equals_gymnasiums_in_both_precisions(env_id, tolerance):
    env = make(env_id)
    states, actions, _, touches_itself = steps = steps_of_all_sources(env, 3500)
    assert touches_itself.sum() > 200 or env_id != "Hopper-v5"
    assert_every_float64_step_is_mujocos(env, steps)

    errors = step_errors(env, steps, "float32")
    assert 1e-8 < np.median(errors) < 2e-5
    assert np.quantile(errors, 0.99) < tolerance / 5
    for step in np.flatnonzero(errors > tolerance):  # as when a contact begins within rounding
        assert errors[step] < tolerance + rounding_spread(env_id, states[step], actions[step])


def other_hopper(root):
    """Euler, a fluid, a root that is limited and driven, an excluded pair and a floor without friction."""
    root.find("option").attrib.update(integrator="Euler", density="30", viscosity="0.5")
    root.find(".//joint[@name='rootx']").attrib.update(limited="true", range="-0.2 0.2")
    root.find(".//geom[@name='floor']").attrib.update(condim="1", priority="1", pos="0 0 -0.05")
    SubElement(root.find("actuator"), "motor", joint="rootz", gear="30", ctrlrange="-1 1")
    SubElement(SubElement(root, "contact"), "exclude", body1="leg", body2="torso")


OTHER_KEYWORDS = {
    "frame_skip": 3,
    "forward_reward_weight": 2,
    "ctrl_cost_weight": 0.3,
    "reset_noise_scale": 0.03,
    "exclude_current_positions_from_observation": False,
}
HEALTH_KEYWORDS = {"healthy_reward": 3, "healthy_z_range": [0.9, 1.3], "healthy_angle_range": [-0.5, 0.1]}


@pytest.mark.parametrize(
    ("env_id", "edit", "keywords"),
    [
        ("Swimmer-v5", None, {}),
        ("Hopper-v5", None, {**HEALTH_KEYWORDS, "healthy_state_range": [-3, 4]}),
        ("Hopper-v5", other_hopper, {"terminate_when_unhealthy": False}),
        ("Walker2d-v5", None, HEALTH_KEYWORDS),
    ],
)
def test_edited_models_and_keywords_are_honoured(env_id, edit, keywords):
    path = edited_model(env_id, lambda root: (scramble(root, seed=1), edit and edit(root)))
    keywords = {"xml_file": path, **OTHER_KEYWORDS, **keywords}
    env = make(env_id, **keywords)
    for source in ("random actions", "falls and folds"):
        assert_every_float64_step_is_mujocos(env, real_steps(env, source, 1500), **keywords)


@pytest.mark.parametrize("env_id", TASKS)
def test_start_states_have_gymnasiums_distribution(env_id):
    env = make(env_id, reset_noise_scale=0.2)
    task, real = compiled_task(env), []
    for seed in range(1500):
        env.reset(seed=seed)
        real.append(env.unwrapped.state_vector())
    levels = [0.02, 0.25, 0.5, 0.75, 0.98]
    gap = abs(np.quantile(start_states(task, 20_000), levels, axis=0) - np.quantile(real, levels, axis=0))
    assert (gap < 0.25 * np.std(real, axis=0)).all()


def change(path, **attributes):
    return lambda root: root.find(path).attrib.update(attributes)


def add(path, *tags, **attributes):
    def edit(root):
        element = root.find(path)
        for tag in tags:
            element = SubElement(element, tag)
        element.attrib.update(attributes)

    return edit


FOOT, KNEE = ".//geom[@name='foot_geom']", ".//joint[@name='leg_joint']"


@pytest.mark.parametrize(
    ("edit", "reason"),
    [
        (change("option", integrator="implicit"), "integrators"),
        (change("option", cone="elliptic"), "cone"),
        (change("option", wind="1 0 0"), "wind"),
        (change("option", impratio="3"), "impratio"),
        (change("option", iterations="1"), "iterations"),
        (add("option", "flag", limit="disable"), "disableflags"),
        (add(".", "equality", "joint", joint1="leg_joint"), "neq|nemax"),
        (add(".", "contact", "pair", geom1="floor", geom2="foot_geom"), "npair"),
        (add("worldbody", "geom", type="box", size="1 1 1", pos="5 0 0"), "obstacles"),
        (add("actuator", "position", joint="leg_joint", kp="5", ctrlrange="-1 1"), "actuator_bias"),
        (add(".//body[@name='foot']", "joint", type="slide", range="0 1"), "joints other than"),
        (change("actuator/motor", forcerange="-1 1"), "forcelimited"),
        (change("actuator/motor", ctrllimited="false"), "control range"),
        (change(".//body[@name='leg']", gravcomp="1"), "gravcomp"),
        (change(".//geom[@name='floor']", euler="0 5 0"), "floor"),
        (change(KNEE, frictionloss="0.1"), "frictionloss"),
        (change(KNEE, axis="1 0 0"), "leave the plane"),
        (change(KNEE, solreflimit="-100 -10"), "solref"),
        (change(KNEE, solimplimit=".9 .95 .001 .5 2.5"), "power"),
        (change(KNEE, stiffness="1 2"), "stiffnesspoly"),
        (change(FOOT, type="sphere"), "capsules"),
        (change(FOOT, condim="3"), "own limbs"),
        (change(FOOT, condim="6"), "rolling"),
        (change(FOOT, gap="0.001"), "gap"),
        (change(FOOT, pos="-0.065 0.03 0.1"), "different planes"),
        (change(FOOT, quat="0.7 0.2 -0.7 0"), "leave the plane"),
    ],
)
def test_features_that_the_engine_lacks_are_named(edit, reason):
    with pytest.raises(Unsupported, match=reason):
        compiled_task(make("Hopper-v5", xml_file=edited_model("Hopper-v5", edit)))


def test_such_a_model_trains_in_gymnasium_with_the_reason(monkeypatch):
    edited_model("Hopper-v5", change(KNEE, frictionloss="0.1"))
    line = f"{HOPPER} +env.kwargs.xml_file=edited.xml strategy.population=4 stop.generations=1"
    assert "frictionloss" in refused(f"{line} backend=compiled")
    assert "frictionloss" in evorun(f"{line} --out run").stderr
    assert summary("run")["backend"] == "gymnasium"
    monkeypatch.chdir("run")
    evorun("eval . --episodes 1")
    model = Path("../edited.xml")
    model.write_text(model.read_text().replace('frictionloss="0.1"', 'frictionloss="0.2"'))
    assert all("has changed" in refused(line) for line in ("eval .", "resume . stop.generations=2"))


def test_the_solver_ends_on_wild_states_and_still_agrees():
    """Deep in the floor, past the limits and fast: where many guesses are wrong at once."""
    env, generator = make("Walker2d-v5"), np.random.default_rng(0)
    states = generator.uniform(-1, 1, (2000, 18)) * np.repeat([3.0, 30.0], 9)
    states[:, 1] = generator.uniform(-0.2, 1, len(states))
    actions = generator.uniform(-1, 1, (len(states), 6))
    assert step_errors(env, converged_steps("Walker2d-v5", states, actions)).max() < 1e-6


def test_a_blow_up_ends_that_episode_as_the_worst_on_both_back_ends():
    env = make("Walker2d-v5")
    states, actions, expected, _ = real_steps(env, "random actions", 8)
    states[2, 12], states[5, 4] = 1e9, np.nan
    actual = compiled_steps(compiled_task(env), "float64", states, actions)
    assert np.flatnonzero(np.isnan(actual[:, 0])).tolist() == [2, 5]
    assert abs(np.delete(actual - expected, [2, 5], axis=0)).max() < 1e-6

    env = guarded(env)
    env.reset()
    env.unwrapped.set_state(states[2, :9], states[2, 9:])
    _, reward, terminated, _, _ = env.step(actions[2])
    assert np.isnan(reward)
    assert terminated
    env.reset()
    assert np.isfinite(env.step(actions[2])[1])
    assert not list(Path().iterdir())


class TestTraining:
    """One class, so that one process compiles the kernel that these share."""

    def test_hopper_learns_and_the_real_environment_agrees(self):
        evorun(f"{HOPPER} stop.steps=6e6 --out run")
        assert summary("run")["backend"] == "compiled"
        real, compiled = (
            np.array(json.loads(evorun(f"eval run --episodes 16 --json --backend {backend}").stdout)["returns"])
            for backend in ("gymnasium", "compiled")
        )
        assert real.mean() > 1500
        assert abs(real.mean() - compiled.mean()) < 3 * np.sqrt((real.var() + compiled.var()) / 16) + 0.1

    def test_workers_and_resuming_change_no_bit(self):
        evorun(f"{HOPPER} workers=1 stop.generations=12 --out whole")
        evorun(f"{HOPPER} workers=3 stop.generations=5 --out parts")
        evorun("resume parts workers=2 stop.generations=12")
        assert outcome("parts") == outcome("whole")

    def test_both_back_ends_count_the_same_survival_bonuses(self):
        env_spec = EnvSpec("Hopper-v5", max_steps=30)
        env = env_spec.make()
        spec = policy_spec(compose(HOPPER.split()[1:]), env)
        members = MirroredPopulation(np.zeros(spec.network.size, np.float32), 0.1, GaussianNoise(0), range(24))
        compiled, real = (
            rollouts.play(members, Seeds(0, 1), Normalizer.empty(11))
            for rollouts in (
                CompiledRollouts(env, spec, 1, "float32", real_starts=True),
                SerialRollouts(env_spec, spec),
            )
        )
        assert set(real.lengths - real.survival_bonuses) == {0, 1}  # the step of a fall earns none
        assert compiled.survival_bonuses.tolist() == real.survival_bonuses.tolist()

    @pytest.mark.parametrize("backend", ["compiled", "gymnasium"])
    def test_the_survival_bonus_leaves_fitness_but_not_the_reported_returns(self, backend):
        line = f"{HOPPER} backend={backend} strategy.population=16 stop.generations=2"
        for weight in (0, 1):
            evorun(f"{line} rollout.survival_weight={weight} --out {weight}")
        assert rows("0")[0]["return_mean"] == rows("1")[0]["return_mean"]
        assert rows("0")[1]["return_mean"] != rows("1")[1]["return_mean"]


def test_a_missing_mujoco_gives_the_install_command():
    Path("mujoco.py").write_text("raise ImportError('no mujoco')")
    process = launch("train env=hopper", env={**os.environ, "PYTHONPATH": str(Path.cwd())})
    assert 'pip install "gymnasium[mujoco]" "mujoco' in finish(process, 2)
