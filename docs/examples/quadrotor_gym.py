"""The quadrotor of quadrotor.py as an ordinary Gymnasium environment, in a single form and a vector form."""

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Box
from gymnasium.vector.utils import batch_space

DT, GRAVITY, INERTIA = 0.02, 9.81, np.array([0.01, 0.01, 0.02])
LEVERS = np.array([[0.12, -0.12, -0.12, 0.12], [-0.12, -0.12, 0.12, 0.12], [0.02, -0.02, 0.02, -0.02]])
FIRST = np.repeat([1, 0, 0.2, 0], 3)  # how far from zero each number starts
OBSERVATIONS, ACTIONS = Box(-np.inf, np.inf, (12,)), Box(-1, 1, (4,))


def fly(state, action, gust, mass):
    """For one quadrotor, or for a row each."""
    position, velocity, angles, spin = state[..., :3], state[..., 3:6], state[..., 6:9], state[..., 9:]
    (sin_roll, sin_pitch, sin_yaw), (cos_roll, cos_pitch, cos_yaw) = np.sin(angles).T, np.cos(angles).T
    thrusts = GRAVITY / 4 * (1 + 0.5 * action)
    up = np.array(
        [
            cos_yaw * sin_pitch * cos_roll + sin_yaw * sin_roll,
            sin_yaw * sin_pitch * cos_roll - cos_yaw * sin_roll,
            cos_pitch * cos_roll,
        ]
    )
    force = (up * thrusts.sum(-1)).T - 0.1 * velocity + gust
    velocity = velocity + DT * (force / mass - [0, 0, GRAVITY])
    p, q, r = (spin := spin + DT * (thrusts @ LEVERS.T - 0.01 * spin) / INERTIA).T
    turn = q * sin_roll + r * cos_roll
    rates = np.array([p + turn * sin_pitch / cos_pitch, q * cos_roll - r * sin_roll, turn / cos_pitch]).T
    position = position + DT * velocity
    distance = np.sqrt((position * position).sum(-1))
    state = np.concatenate([position, velocity, angles + DT * rates, spin], -1)
    return state, np.exp(-distance), (distance > 4) | (up[2] < 0.3)


class Quadrotor(gym.Env):
    observation_space, action_space = OBSERVATIONS, ACTIONS

    def __init__(self, mass=1.0, gusts=0.5):
        self.mass, self.gusts = mass, gusts

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.state = self.np_random.uniform(-FIRST, FIRST)
        return self.state.astype(np.float32), {}

    def step(self, action):
        self.state, reward, crashed = fly(self.state, action, self.np_random.normal(0, self.gusts, 3), self.mass)
        return self.state.astype(np.float32), float(reward), bool(crashed), False, {}


class Quadrotors(gym.vector.VectorEnv):
    single_observation_space, single_action_space = OBSERVATIONS, ACTIONS

    def __init__(self, num_envs, max_episode_steps, mass=1.0, gusts=0.5):
        self.num_envs, self.max_steps, self.mass, self.gusts = num_envs, max_episode_steps, mass, gusts
        self.observation_space, self.action_space = batch_space(OBSERVATIONS, num_envs), batch_space(ACTIONS, num_envs)
        self.metadata = {"autoreset_mode": gym.vector.AutoresetMode.NEXT_STEP}

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.states = self.np_random.uniform(-FIRST, FIRST, (self.num_envs, 12))
        self.steps, self.ended = np.zeros(self.num_envs, int), np.zeros(self.num_envs, bool)
        return self.states.astype(np.float32), {}

    def step(self, actions):
        gusts = self.np_random.normal(0, self.gusts, (self.num_envs, 3))
        self.states, rewards, crashed = fly(self.states, actions, gusts, self.mass)
        self.steps += 1
        if (again := self.ended).any():
            self.states[again] = self.np_random.uniform(-FIRST, FIRST, (again.sum(), 12))
            rewards[again], crashed[again], self.steps[again] = 0, False, 0
        truncated = self.steps >= self.max_steps
        self.ended = crashed | truncated
        return self.states.astype(np.float32), rewards, crashed, truncated, {}


gym.register("GymQuadrotor-v0", Quadrotor, vector_entry_point=Quadrotors, max_episode_steps=250)
