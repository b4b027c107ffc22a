"""Making Gymnasium environments, the same way in every process."""

import contextlib
import dataclasses
import functools
import importlib
import logging
import pkgutil
import traceback
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Protocol

import gymnasium as gym
from gymnasium.envs.registration import EnvSpec as Registration
from gymnasium.envs.registration import _find_spec
from gymnasium.vector import VectorEnv
from gymnasium.wrappers import TimeLimit

from evorun.environments.gait import ReportingGait
from evorun.environments.seeding import layers
from evorun.environments.time_limit import CountingPolicySteps
from evorun.environments.variation import Variation, Varied
from evorun.environments.vector_form import OneOfVector, make_vector
from evorun.physics.scales import SCALES
from evorun.support.errors import UsageError, install_hint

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

    @property
    def is_stock(self) -> bool:
        """Whether it is Gymnasium's or evorun's own, unchanged, and so known to behave."""

    def is_reusable(self, env: gym.Env[Any, Any]) -> bool: ...


@dataclass(frozen=True)
class EnvSpec:
    id: str
    kwargs: dict[str, Any] = field(default_factory=dict)
    max_steps: int | None = None
    reuse: bool | None = None
    wrappers: list[dict[str, Any]] = field(default_factory=list)  # each a `_target_` and its options
    variation: Variation = field(default_factory=Variation)
    backend: str = "gymnasium"  # or "vector", to make one of its vector form
    reports_gait: bool = False  # if it is a robot

    def make(self) -> gym.Env[Any, Any]:
        if not self.variation:
            return self._unvaried()
        return Varied(self._unvaried, self.variation, self._is_mujoco)

    def make_vector(self, count: int) -> VectorEnv[Any, Any, Any]:
        return make_vector(self.registration, count, self.kwargs, self.max_steps)

    @functools.cached_property
    def registration(self) -> Registration:
        module, _, name = self.id.rpartition(":")
        found = module and getattr(importlib.import_module(module), name, None)
        if isinstance(found, type) and not any(spec.name == name for spec in gym.registry.values()):
            form = "vector_entry_point" if issubclass(found, VectorEnv) else "entry_point"
            registration = Registration(name, **{form: self.id})  # type: ignore[arg-type]
        else:
            registration = _find_spec(self.id)
        if "mujoco" in str(registration.entry_point):
            _silence_mujoco()
        return registration

    def __getstate__(self) -> dict[str, Any]:
        """A worker finds the registration itself, by an import that may do more."""
        return {name: getattr(self, name) for name in self.__dataclass_fields__}

    @functools.cached_property
    def _is_mujoco(self) -> bool:
        """For other environments, a scale's name is a keyword like any other."""
        if not set(self.variation.names) & set(SCALES):
            return False
        keywords = {name: low for name, low, _ in self.variation.ranges if name not in SCALES}
        with contextlib.closing(self._unvaried(**keywords)) as env:
            return is_mujoco(env)

    def _unvaried(self, **keywords: Any) -> gym.Env[Any, Any]:
        bare = self._bare(self.kwargs | keywords)
        env = self._wrapped(bare)
        if self.max_steps and (self.wrappers or (bare.spec and bare.spec.additional_wrappers)):
            env = CountingPolicySteps(env, next(layer for layer in layers(bare) if isinstance(layer, TimeLimit)))
        return ReportingGait(env) if self.reports_gait and is_mujoco(env) else env

    def _bare(self, keywords: dict[str, Any]) -> gym.Env[Any, Any]:
        registration = self.registration
        if self.backend == "vector" or not registration.entry_point:
            registration = dataclasses.replace(
                registration,
                entry_point=lambda **given: OneOfVector(make_vector(self.registration, 1, given, self.max_steps)),
            )
        return gym.make(registration, max_episode_steps=self.max_steps, disable_env_checker=True, **keywords)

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

    @property
    def is_stock(self) -> bool:
        spec, is_as_registered = self.registration, self.backend != "vector" and not self.wrappers
        return is_as_registered and str(spec.entry_point).startswith(STOCK) and not spec.additional_wrappers

    def is_reusable(self, env: gym.Env[Any, Any]) -> bool:
        if isinstance(env, Varied) and env.keywords:  # it makes itself anew
            return True
        if self.reuse is not None:
            return self.reuse
        return self.is_stock and type(env.unwrapped).__module__.startswith(_FORGET_ON_RESET)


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
    spec = env.spec
    return (spec.max_episode_steps or spec.kwargs.get("max_num_frames_per_episode")) if spec else None


def step_limit(env: gym.Env[Any, Any]) -> int:
    return own_step_limit(env) or DEFAULT_STEP_CAP
