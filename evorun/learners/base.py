"""What a learner is made from, and all that the run loop knows of one."""

import logging
from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from torch import nn
from torch.optim import Optimizer

from evorun.compute.placement import Compute
from evorun.config.checks import component_class
from evorun.config.schema import Config
from evorun.optim.foreign import try_out
from evorun.policies.building import initial_model
from evorun.policies.policy import Policy, PolicySpec
from evorun.problems.base import Begun, Problem

_log = logging.getLogger(__name__)


class Setup(NamedTuple):
    config: Config
    problem: Problem
    compute: Compute
    initial: Policy | None  # from `init_from`
    begun: Begun | None  # for a run that goes on

    def model(self, spec: PolicySpec, device: str) -> nn.Module:
        return initial_model(self.config, spec, self.initial).to(device)

    def optimizer(self, model: nn.Module) -> Any:
        """None for a method that takes none."""
        if not (chosen := self.config.optimizer):
            _log.info("strategy=%s uses no optimizer, so optimizer settings have no effect.", self.config.strategy.name)
            return None
        kind = component_class("optimizer", chosen)
        if not chosen.target.startswith("evorun."):
            try_out(kind, model, chosen.options)
        return kind(model.parameters(), **chosen.options)

    def follow_lr_schedule(self, optimizer: Optimizer, generations_done: int) -> float:
        lr: float = optimizer.defaults["lr"] * self.config.schedule.lr.factor(generations_done)
        for group in optimizer.param_groups:
            group["lr"] = lr
        return lr


class Step(NamedTuple):
    env_steps: int
    metrics: dict[str, Any]  # at least `return_mean` and `return_max`


class Learner(ABC):
    """Made as `Class(run: Setup, **options)`. That refuses what cannot work or fit, before a folder is made."""

    backend: str
    description: str
    half_updated = False  # true while `step` changes the state: if that fails, the state must not be saved
    uses_optimizer = False
    ignores: tuple[str, ...] = ()  # the beginnings of settings that it does not read, which the user is told

    @abstractmethod
    def start(self) -> None:
        """Do the slow preparation, such as compiling, that the run's clock leaves out."""

    @abstractmethod
    def step(self) -> Step:
        """Train for one generation."""

    @abstractmethod
    def validate(self) -> float:
        """How good the current policy is, for picking the best. It changes nothing in training."""

    @abstractmethod
    def score(self, policy: dict[str, Any], episodes: range) -> NDArray[np.float64]:
        """A saved policy's returns in the real environment, in those of the episodes that serve nothing else."""

    def final_figures(self) -> dict[str, Any]:
        """What a finished run's summary has besides the score."""
        return {}

    @abstractmethod
    def state_dict(self) -> dict[str, Any]:
        """All that shapes the future, with `pack_policy`'s result as `policy`. It may share the live state's memory."""

    @abstractmethod
    def load_state_dict(self, state: dict[str, Any]) -> None: ...

    @abstractmethod
    def close(self) -> None: ...
