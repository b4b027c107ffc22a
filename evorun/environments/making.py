"""Making Gymnasium environments, the same way in every process."""

import contextlib
import importlib
import logging
import pkgutil
import traceback
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Protocol

import gymnasium as gym
from gymnasium.wrappers import TimeLimit

from evorun.environments.seeding import layers
from evorun.environments.time_limit import CountingPolicySteps
from evorun.support.errors import UsageError, install_hint
from evorun.tasks.stepwise import TaskEnv

DEFAULT_STEP_CAP = 10_000
STOCK = "gymnasium.envs."
# Others may carry state across `reset`, as BipedalWalker does, and are made anew for each episode.
_FORGET_ON_RESET = tuple(f"{STOCK}{family}." for family in ("classic_control", "mujoco", "toy_text"))
_EXTRAS = {"Box2D": "box2d", "MuJoCo": "mujoco", "ale_py": "atari", "opencv": "atari"}


class EnvMaker(Protocol):
    """Travels to workers."""

    @property
    def backend(self) -> str: ...

    def make(self) -> gym.Env[Any, Any]: ...

    def is_stock(self, env: gym.Env[Any, Any]) -> bool:
        """Whether it is Gymnasium's or evorun's own, unchanged, and so known to behave."""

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
        bare = self._bare()
        env = self._wrapped(bare)
        if not (self.max_steps and (self.wrappers or (bare.spec and bare.spec.additional_wrappers))):
            return env
        return CountingPolicySteps(env, next(layer for layer in layers(bare) if isinstance(layer, TimeLimit)))

    def _bare(self) -> gym.Env[Any, Any]:
        module, _, name = self.id.rpartition(":")
        is_class = module and isinstance(getattr(importlib.import_module(module), name, None), type)
        unregistered = is_class and not any(spec.name == name for spec in gym.registry.values())
        found = gym.envs.registration.EnvSpec(name, self.id) if unregistered else self.id
        env = gym.make(found, max_episode_steps=self.max_steps, disable_env_checker=True, **self.kwargs)
        if isinstance(inner := env.unwrapped, TaskEnv):  # another limit replaces its own
            inner.task = inner.task._replace(max_steps=own_step_limit(env))
        return env

    def _wrapped(self, env: gym.Env[Any, Any]) -> gym.Env[Any, Any]:
        for wrapper in self.wrappers:
            options = dict(wrapper)
            env = pkgutil.resolve_name(options.pop("_target_"))(env, **options)
            if not isinstance(env, gym.Env):
                raise gym.error.Error(f"{wrapper['_target_']} must return an environment, but returned {env!r}.")
        return env

    def probe(self) -> gym.Env[Any, Any]:
        """As `make`, but for the first time: a failure is put as the user's input's fault."""
        try:
            env = self.make()
        except Exception as error:
            for library, extra in _EXTRAS.items():
                if isinstance(error, gym.error.DependencyNotInstalled | ImportError) and library in str(error):
                    raise UsageError(f"{self.id} needs {library}. {install_hint(extra)}") from error
            with_wrappers = " with its wrappers" * bool(self.wrappers)
            raise UsageError(f"Cannot make env.id={self.id}{with_wrappers}: {_explained(error)}") from error
        for name in ("observation_space", "action_space"):
            if not isinstance(space := getattr(env, name, None), gym.Space):
                env.close()
                raise UsageError(f"{self.id} needs a gymnasium.spaces space as its {name}, but has {space!r}.")
        return env

    def is_stock(self, env: gym.Env[Any, Any]) -> bool:
        spec = None if self.wrappers else env.spec  # which does not list every kind of wrapper
        return bool(spec and str(spec.entry_point).startswith(STOCK) and not spec.additional_wrappers)

    def is_reusable(self, env: gym.Env[Any, Any]) -> bool:
        if self.reuse is not None:
            return self.reuse
        return self.is_stock(env) and type(env.unwrapped).__module__.startswith(_FORGET_ON_RESET)


def _explained(error: Exception) -> str:
    reason, place = " ".join(str(error).split()), traceback.extract_tb(error.__traceback__)[-1]
    if isinstance(error, gym.error.NameNotFound | gym.error.NamespaceNotFound):
        old_gym = " Those made for the old gym package must be ported to Gymnasium." * bool(find_spec("gym"))
        return f"{reason} For one that a module registers, write env.id=module:ID; for a class, module:Class.{old_gym}"
    if isinstance(error, gym.error.Error | ImportError):
        return reason
    return f"{type(error).__name__}: {reason} ({Path(place.filename).name}, line {place.lineno})"


def _silence_mujoco() -> None:
    """It would write MUJOCO_LOG.TXT into the user's folder, about blow-ups that the metrics count anyway."""
    with contextlib.suppress(ImportError):  # Gymnasium reports that better
        import mujoco

        mujoco.set_mju_user_warning(logging.getLogger("evorun.mujoco").debug)


def is_mujoco(env: gym.Env[Any, Any]) -> bool:
    return any(kind.__name__ == "MujocoEnv" for kind in type(env.unwrapped).__mro__)


def guarded(env: gym.Env[Any, Any]) -> gym.Env[Any, Any]:
    if not is_mujoco(env):
        return env
    from evorun.environments.mujoco_guard import EndWhenUnstable

    _silence_mujoco()
    return EndWhenUnstable(env)


def own_step_limit(env: gym.Env[Any, Any]) -> int | None:
    """ALE keeps its limit to itself, in frames, of which a step takes at least one."""
    spec, own = env.spec, env.unwrapped.task.max_steps if isinstance(env.unwrapped, TaskEnv) else None
    return (spec.max_episode_steps or spec.kwargs.get("max_num_frames_per_episode") or own) if spec else None


def step_limit(env: gym.Env[Any, Any]) -> int:
    return own_step_limit(env) or DEFAULT_STEP_CAP
