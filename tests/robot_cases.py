"""States for comparing the tasks on the spatial engine with Gymnasium's."""

import mujoco
import numpy as np
from kernel_probes import compiled_steps
from locomotion_cases import SOURCES, make

from evorun.tasks.catalog import compiled_task

ROBOTS = ("Ant", "Humanoid", "HumanoidStandup", "InvertedPendulum", "InvertedDoublePendulum", "Reacher")
ROBOTS = tuple(f"{name}-v5" for name in ROBOTS)


def converged(env_id, **keywords):
    env = make(env_id, **keywords)
    options = env.unwrapped.model.opt
    options.solver, options.iterations, options.tolerance = mujoco.mjtSolver.mjSOL_NEWTON, 100, 0
    return env


def real_step(real, state, action):
    """[reward, ended, *observation, bonus], from a state whose readings are its own."""
    real.set_state(*np.split(state, [real.model.nq]))
    observation, reward, terminated, _, info = real.step(action)
    return np.array([reward, terminated, *observation, info.get("reward_survive", 0.0)])


def real_steps(env, count, sources=SOURCES, seed=0):
    """States, actions, results and self-contact flags, `count` from each source. Episodes go on after a fall."""
    real, generator, steps = env.unwrapped, np.random.default_rng(seed), []
    for make_policy, length in map(SOURCES.get, sources):
        for index in range(count):
            if index % length == 0:
                observation, policy = real.reset(seed=seed + index)[0], make_policy(env, generator)
            state, action = real.state_vector(), policy(observation).astype(np.float32).astype(float)
            results = real_step(real, state, action)
            observation, touches_itself = results[2:-1], (real.model.geom_bodyid[real.data.contact.geom1] > 0).any()
            steps.append((state, action, results, touches_itself))
    return [np.array(column) for column in zip(*steps, strict=True)]


def scaled_errors(env, states, actions, expected, dtype="float64"):
    """For each step, the largest difference over one plus that number's size. Lanes get unrelated states."""
    order, errors = np.random.default_rng(0).permutation(len(states)), np.empty(len(states))
    actual = compiled_steps(compiled_task(env), dtype, states[order], actions[order])
    errors[order] = (abs(actual - expected[order]) / (1 + abs(expected[order]))).max(axis=1)
    return errors
