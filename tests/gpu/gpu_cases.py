"""A policy for each compiled task, between them with every kind of layer and both precisions."""

import gymnasium as gym
import numpy as np

from evorun.environments.making import EnvSpec
from evorun.networks.mlp_shape import Architecture
from evorun.policies.normalizer import Normalizer
from evorun.policies.policy import PolicySpec
from evorun.policies.spaces import action_decoder
from evorun.populations import GaussianNoise, MirroredPopulation

CASES = {
    "CartPole-v1": ("float32", (16,)),
    "Pendulum-v1": ("float32", (32,), "relu"),
    "Acrobot-v1": ("float64", (7, 5), "tanh", True),
    "MountainCar-v0": ("float32", ()),
    "MountainCarContinuous-v0": ("float32", (44,), "softsign"),
    "Swimmer-v5": ("float32", ()),
    "Hopper-v5": ("float32", ()),
    "HalfCheetah-v5": ("float32", ()),
    "Walker2d-v5": ("float32", ()),
}


def case(env_id, members=70):
    """The environment, the policy's spec, the precision, a population and a normalizer."""
    (dtype, hidden, *options), env = CASES[env_id], EnvSpec(env_id, max_steps=150).make()
    inputs = gym.spaces.flatdim(env.observation_space)
    architecture = Architecture(inputs, hidden, action_decoder(env.action_space).size, *options)
    spec = PolicySpec(env.observation_space, env.action_space, architecture, normalize=True)
    population = MirroredPopulation(np.zeros(architecture.size, np.float32), 0.3, GaussianNoise(0), range(members))
    return env, spec, dtype, population, Normalizer(9, np.full(inputs, 0.02), np.full(inputs, 0.3))
