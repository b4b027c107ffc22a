"""Policies and populations to play."""

import gymnasium as gym
import numpy as np

from evorun.networks.kinds import MLP, network_of
from evorun.policies.normalizer import Normalizer
from evorun.policies.policy import PolicySpec
from evorun.populations import GaussianNoise, MirroredPopulation


def mlp(inputs, hidden, outputs, activation="tanh", layer_norm=False):
    options = {"hidden": list(hidden), "activation": activation, "layer_norm": layer_norm}
    return network_of(MLP, options, (inputs,), outputs)


def setting(env_spec, hidden=(16,), *options, members=12):
    env = env_spec.make()
    inputs, outputs = map(gym.spaces.flatdim, (env.observation_space, env.action_space))
    spec = PolicySpec(env.observation_space, env.action_space, mlp(inputs, hidden, int(outputs), *options), True)
    population = MirroredPopulation(np.zeros(spec.network.size, np.float32), 0.3, GaussianNoise(0), range(members))
    return env, spec, population, Normalizer(9, np.full(inputs, 0.02), np.full(inputs, 0.3))


def column_pairs(ours, theirs):
    """Of two `Episodes`, their measures included."""
    assert ours.measures.keys() == theirs.measures.keys()
    return [*zip(ours[:-2], theirs[:-2], strict=True), *((ours.measures[n], theirs.measures[n]) for n in ours.measures)]
