"""Gymnasium's tasks on the spatial engine."""

import json
import shutil

import numpy as np
import pytest
from helpers import ROOT, evorun, outcome, summary
from kernel_probes import compiled_steps, start_states
from locomotion_cases import edited_model, make
from robot_cases import ROBOTS, converged, real_steps, scaled_errors
from rollout_cases import setting

from evorun.compiler.key import kernel_key
from evorun.environments.making import EnvSpec
from evorun.rollouts.compiled import CompiledRollouts, episode_plan
from evorun.rollouts.episode_kernel import episode_kernel
from evorun.rollouts.interface import Seeds
from evorun.rollouts.serial import SerialRollouts
from evorun.tasks.catalog import compiled_task

SHARED = {"frame_skip": 3, "reset_noise_scale": 0.05}
OF_BODIES = {**SHARED, "ctrl_cost_weight": 0.3, "exclude_current_positions_from_observation": False}
OF_WALKERS = {**OF_BODIES, "forward_reward_weight": 2, "healthy_reward": 3, "contact_cost_weight": 1e-4}
KEYWORDS = {
    "Ant-v5": {**OF_WALKERS, "main_body": "aux_1", "contact_force_range": [0.5, 30], "healthy_z_range": [0.5, 0.7]},
    "Humanoid-v5": {**OF_WALKERS, "contact_cost_range": [0.1, 5], "terminate_when_unhealthy": False},
    "HumanoidStandup-v5": {**OF_BODIES, "impact_cost_weight": 1e-4, "impact_cost_range": [1, 90], "uph_cost_weight": 2},
    "InvertedPendulum-v5": SHARED,
    "InvertedDoublePendulum-v5": {**SHARED, "healthy_reward": 3},
    "Reacher-v5": {"frame_skip": 3, "reward_dist_weight": 2, "reward_control_weight": 0.3},
}


class TestInFloat64:
    @pytest.mark.parametrize("env_id", ROBOTS)
    def test_every_step_equals_gymnasiums(self, env_id):
        env = converged(env_id)
        *steps, touches_itself = real_steps(env, 1000)
        assert touches_itself.sum() > 500 or "Humanoid" not in env_id
        assert scaled_errors(env, *steps).max() < 1e-7

    @pytest.mark.parametrize(
        ("env_id", "keywords"),
        [*KEYWORDS.items(), ("Humanoid-v5", {"include_cvel_in_observation": False, "healthy_z_range": [1.2, 1.35]})],
    )
    def test_keywords_are_honoured(self, env_id, keywords):
        env = converged(env_id, **keywords)
        assert scaled_errors(env, *real_steps(env, 150, ["random actions", "falls and folds"])[:3]).max() < 1e-7

    def test_a_blow_up_gives_that_lane_no_reward(self):
        env = converged("Ant-v5")
        states, actions, *_ = real_steps(env, 8, ["random actions"])
        states[2, 20], states[5, 4] = 1e9, np.nan
        rewards = compiled_steps(compiled_task(env), "float64", states, actions)[:, 0]
        assert np.flatnonzero(np.isnan(rewards)).tolist() == [2, 5]


@pytest.mark.parametrize("env_id", ROBOTS)
def test_start_states_have_gymnasiums_distribution(env_id):
    env, real = make(env_id), []
    for seed in range(1500):
        env.reset(seed=seed)
        real.append(env.unwrapped.state_vector())
    ours, levels = start_states(compiled_task(env), 20_000)[:, : len(real[0])], [0.02, 0.25, 0.5, 0.75, 0.98]
    gap = abs(np.quantile(ours, levels, axis=0) - np.quantile(real, levels, axis=0))
    assert (gap <= 0.25 * np.std(real, axis=0)).all()


def test_other_numbers_need_no_other_kernel():
    def heavier(root):
        root.find(".//default/geom").attrib.update(density="9", friction="0.4")

    def key(**keywords):
        env, spec, *_ = setting(EnvSpec("Ant-v5", keywords), hidden=())
        return kernel_key(episode_kernel(episode_plan(env, spec, "float32")), "host")

    assert key() == key(xml_file=edited_model("Ant-v5", heavier), ctrl_cost_weight=0.1, frame_skip=4)
    assert key() != key(include_cfrc_ext_in_observation=False)


class TestInFloat32:
    @pytest.mark.parametrize("env_id", ["Ant-v5", "Humanoid-v5"])
    def test_steps_are_as_near_as_rounding_allows(self, env_id):
        env = converged(env_id)
        errors = scaled_errors(env, *real_steps(env, 500)[:3], "float32")
        assert 1e-8 < np.median(errors) < 3e-4
        assert np.quantile(errors, 0.99) < 0.1  # a small part of a large contact force

    def test_whole_episodes_start_from_fresh_readings_and_go_on_from_stale_ones(self):
        env, spec, population, normalizer = setting(EnvSpec("Humanoid-v5", max_steps=3), hidden=(), members=20)
        population.sigma, seeds = 0.001, Seeds(0, 1)
        compiled = CompiledRollouts(env, spec, 1, "float32", real_starts=True).play(population, seeds, normalizer)
        real = SerialRollouts(EnvSpec("Humanoid-v5", max_steps=3), spec).play(population, seeds, normalizer)
        np.testing.assert_allclose(compiled.returns, real.returns, atol=2e-4)
        np.testing.assert_allclose(compiled.observation_sums, real.observation_sums, rtol=2e-3, atol=2e-3)

    def test_workers_and_resuming_change_no_bit(self):
        train = "train env=humanoid strategy.population=48 eval.episodes=4 eval.score_episodes=1"
        evorun(f"{train} workers=1 stop.generations=6 --out whole")
        evorun(f"{train} workers=3 stop.generations=2 --out parts")
        evorun("resume parts workers=2 stop.generations=6")
        assert summary("whole")["backend"] == "compiled"
        assert outcome("parts") == outcome("whole")

    def test_the_quadruped_of_the_docs_learns_to_walk_and_the_real_environment_agrees(self):
        for name in ("quadruped.xml", "quadruped.yaml"):
            shutil.copy(ROOT / "docs/examples" / name, ".")
        evorun("train --config quadruped.yaml env.max_steps=200 stop.steps=3e6 eval.score_episodes=1 --out run")
        assert summary("run")["backend"] == "compiled"
        real, compiled = (
            np.array(json.loads(evorun(f"eval run --episodes 16 --json --backend {backend}").stdout)["returns"])
            for backend in ("gymnasium", "compiled")
        )
        assert real.mean() > 400  # standing still gives 200
        assert abs(real.mean() - compiled.mean()) < 3 * np.sqrt((real.var() + compiled.var()) / 16) + 0.1
