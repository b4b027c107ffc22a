import gymnasium as gym
import numpy as np
import pytest
from kernel_probes import compiled_steps, start_states

from evorun.support.errors import Unsupported
from evorun.tasks.catalog import compiled_task

# The task, its keywords, and the region of states to test, which includes its walls and endings.
CASES = [
    ("CartPole-v1", {}, [-2.5, -3, -0.25, -3], [2.5, 3, 0.25, 3]),
    ("CartPole-v1", {"sutton_barto_reward": True}, [-2.5, -3, -0.25, -3], [2.5, 3, 0.25, 3]),
    ("Pendulum-v1", {"g": 3.7}, [-20, -8], [20, 8]),
    ("Acrobot-v1", {}, [-3.14, -3.14, -6, -12], [3.14, 3.14, 6, 12]),
    ("MountainCar-v0", {"goal_velocity": 0.02}, [-1.2, -0.07], [0.6, 0.07]),
    ("MountainCarContinuous-v0", {}, [-1.2, -0.07], [0.6, 0.07]),
]


@pytest.mark.parametrize(("dtype", "tolerance"), [("float64", 5e-7), ("float32", 1e-4)])
@pytest.mark.parametrize(("env_id", "keywords", "low", "high"), CASES, ids=[case[0] for case in CASES])
def test_steps_equal_gymnasiums(env_id, keywords, low, high, dtype, tolerance):
    env = gym.make(env_id, **keywords)
    env.action_space.seed(0)
    states = np.random.default_rng(0).uniform(low, high, (2000, len(low)))
    actions, expected = [env.action_space.sample() for _ in states], []
    for state, action in zip(states, actions, strict=True):
        env.reset()
        env.unwrapped.state = state.copy()
        observation, reward, terminated, _, _ = env.step(action)
        expected.append([reward, terminated, *observation])
    actual = compiled_steps(compiled_task(env), dtype, states, actions)
    np.testing.assert_allclose(actual, expected, atol=tolerance, rtol=tolerance)  # Gymnasium's are float32


@pytest.mark.parametrize("env_id", sorted({case[0] for case in CASES}))
def test_start_states_have_gymnasiums_distribution(env_id):
    env = gym.make(env_id)
    task, real = compiled_task(env), []
    for seed in range(2000):
        env.reset(seed=seed)
        real.append(np.array(env.unwrapped.state))
    levels = np.linspace(0, 1, 11)
    gap = abs(np.quantile(start_states(task, 2000), levels, axis=0) - np.quantile(real, levels, axis=0))
    assert (gap <= 0.06 * np.ptp(real, axis=0)).all()


@pytest.mark.parametrize(
    ("make", "reason"),
    [
        (lambda: gym.make("FrozenLake-v1"), "FrozenLake-v1"),
        (lambda: gym.make("CartPole-v1", render_mode="rgb_array"), "render_mode"),
        (lambda: gym.wrappers.ClipReward(gym.make("CartPole-v1"), 0, 0.5), "ClipReward"),
    ],
)
def test_what_is_not_reproduced_is_named(make, reason):
    with pytest.raises(Unsupported, match=reason):
        compiled_task(make())
