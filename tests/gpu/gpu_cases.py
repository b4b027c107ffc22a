"""A policy for each kind of compiled task, between them with every kind of layer and both precisions."""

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
    "Humanoid-v5": ("float32", ()),
    "Reacher-v5": ("float32", (8,)),
}
SPATIAL = ("Humanoid-v5", "Reacher-v5")
# Each would add a minute of compiling, and differs from those two only in its reward and observation.
ALIKE = {"ant_v5", "humanoidstandup_v5", "inverted_pendulum_v5", "inverted_double_pendulum_v5"}


def case(env_id, members=70):
    """The environment, the policy's spec, the precision, a population and a normalizer."""
    dtype, *shape = CASES[env_id]
    env, spec, population, normalizer = setting(EnvSpec(env_id, max_steps=150), *shape, members=members)
    return env, spec, dtype, population, normalizer
