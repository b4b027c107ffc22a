"""Making Gymnasium environments, the same way in every process."""

import contextlib
import logging
import pkgutil
import random
import traceback
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

import gymnasium as gym
import numpy as np

from evorun.support.errors import UsageError, install_hint

DEFAULT_STEP_CAP = 10_000
# Others may carry state across `reset`, as BipedalWalker does, and are made anew for each episode.
_FORGET_ON_RESET = tuple(f"gymnasium.envs.{family}." for family in ("classic_control", "mujoco", "toy_text"))
_EXTRAS = {"Box2D": "box2d", "MuJoCo": "mujoco", "ale_py": "atari", "opencv": "atari"}


class EnvMaker(Protocol):
    """Travels to workers."""

    @property
    def backend(self) -> str: ...

    def make(self) -> gym.Env[Any, Any]: ...

    def is_reusable(self, env: gym.Env[Any, Any]) -> bool: ...


@dataclass(frozen=True)
class EnvSpec:
    id: str
    kwargs: dict[str, Any] = field(default_factory=dict)
    max_steps: int | None = None
    reuse: bool | None = None
    wrappers: list[dict[str, Any]] = field(default_factory=list)  # each a `_target_` and its options
    backend = "gymnasium"

    def make(self) -> gym.Env[Any, Any]:
        if "mujoco" in str(getattr(gym.registry.get(self.id), "entry_point", "")):
            _silence_mujoco()
        env = gym.make(self.id, max_episode_steps=self.max_steps, disable_env_checker=True, **self.kwargs)
        for wrapper in self.wrappers:
            options = dict(wrapper)
            env = pkgutil.resolve_name(options.pop("_target_"))(env, **options)
        return env

    def probe(self) -> gym.Env[Any, Any]:
        """As `make`, but for the first time: a failure is put as the user's input's fault."""
        try:
            return self.make()
        except Exception as error:
            for library, extra in _EXTRAS.items():
                if isinstance(error, gym.error.DependencyNotInstalled | ImportError) and library in str(error):
                    raise UsageError(f"{self.id} needs {library}. {install_hint(extra)}") from error
            reason, place = " ".join(str(error).split()), traceback.extract_tb(error.__traceback__)[-1]
            if not isinstance(error, gym.error.Error | ImportError):
                reason = f"{type(error).__name__}: {reason} ({Path(place.filename).name}, line {place.lineno})"
            raise UsageError(
                f"Cannot make env.id={self.id}{' with its wrappers' * bool(self.wrappers)}: {reason}"
            ) from error

    def is_reusable(self, env: gym.Env[Any, Any]) -> bool:
        if self.reuse is not None:
            return self.reuse
        spec = env.spec
        assert spec is not None
        return str(spec.entry_point).startswith(_FORGET_ON_RESET) and not spec.additional_wrappers


def _silence_mujoco() -> None:
    """It would write MUJOCO_LOG.TXT into the user's folder, about blow-ups that the metrics count anyway."""
    with contextlib.suppress(ImportError):  # Gymnasium reports that better
        import mujoco

        mujoco.set_mju_user_warning(logging.getLogger("evorun.mujoco").debug)


def is_mujoco(env: gym.Env[Any, Any]) -> bool:
    return any(kind.__name__ == "MujocoEnv" for kind in type(env.unwrapped).__mro__)


def seed_global_generators(seed: int) -> None:
    """Many environments draw from these instead of their own."""
    random.seed(seed)
    np.random.seed(seed % 2**32)


def guarded(env: gym.Env[Any, Any]) -> gym.Env[Any, Any]:
    if not is_mujoco(env):
        return env
    from evorun.rollouts.mujoco_guard import EndWhenUnstable

    _silence_mujoco()
    return EndWhenUnstable(env)


def step_limit(env: gym.Env[Any, Any]) -> int:
    return (env.spec and env.spec.max_episode_steps) or DEFAULT_STEP_CAP
