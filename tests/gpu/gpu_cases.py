"""A policy for each compiled task, between them with every kind of layer and both precisions."""

from rollout_cases import setting

from evorun.environments.making import EnvSpec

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
    dtype, *shape = CASES[env_id]
    env, spec, population, normalizer = setting(EnvSpec(env_id, max_steps=150), *shape, members=members)
    return env, spec, dtype, population, normalizer
