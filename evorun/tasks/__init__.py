"""Simulators that compile. Those in the subpackages reproduce the module of the same name in gymnasium.envs.

Importing this registers each of those as `evorun/ID`: Gymnasium's own environment, with a compiled vector form.
"""

import functools
from typing import Any

import gymnasium as gym

from evorun.compiler.operations import pick, wrap_angle
from evorun.tasks.simulator import Simulator

__all__ = ["Simulator", "pick", "register", "wrap_angle"]

BUILT_IN = (
    *("CartPole-v1", "Pendulum-v1", "Acrobot-v1", "MountainCar-v0", "MountainCarContinuous-v0"),
    *("Swimmer-v5", "Hopper-v5", "HalfCheetah-v5", "Walker2d-v5", "Ant-v5", "Humanoid-v5", "HumanoidStandup-v5"),
    *("InvertedPendulum-v5", "InvertedDoublePendulum-v5", "Reacher-v5"),
)


def register(id: str, entry_point: Any, **options: Any) -> None:
    """As `gymnasium.register`, and `gymnasium.make_vec` then gives the compiled form."""
    gym.register(id, entry_point, vector_entry_point=functools.partial(_make_vector, id), **options)


def has_compiled_vector(registration: gym.envs.registration.EnvSpec) -> bool:
    return getattr(registration.vector_entry_point, "func", None) is _make_vector


def _make_vector(id: str, /, **options: Any) -> Any:
    from evorun.tasks.vector import CompiledVectorEnv  # a plain environment needs no compiler

    return CompiledVectorEnv(id, **options)


def __getattr__(name: str) -> Any:
    if name != "MujocoSimulator":
        raise AttributeError(name)
    from evorun.tasks.mujoco.simulator import MujocoSimulator  # which needs the mujoco extra

    return MujocoSimulator


for _spec in map(gym.spec, BUILT_IN):
    register(
        f"evorun/{_spec.id}",
        _spec.entry_point,
        max_episode_steps=_spec.max_episode_steps,
        reward_threshold=_spec.reward_threshold,
    )
