"""All that the run loop knows of a learning method."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray
from torch.optim import Optimizer

from evorun.optim.schedules import Schedule


@dataclass(frozen=True)
class Settings:
    seed: int
    training_episodes: int
    validation_episodes: int
    score_episodes: int
    survival_weight: float
    lr_schedule: Schedule
    sigma_schedule: Schedule


def follow_lr_schedule(optimizer: Optimizer, schedule: Schedule, generations_done: int) -> float:
    lr: float = optimizer.defaults["lr"] * schedule.factor(generations_done)
    for group in optimizer.param_groups:
        group["lr"] = lr
    return lr


class Step(NamedTuple):
    env_steps: int
    metrics: dict[str, Any]  # at least `return_mean` and `return_max`


class Learner(Protocol):
    backend: str
    description: str
    half_updated: bool  # true while `step` changes the state: if that fails, the state must not be saved

    def start(self) -> None:
        """Do the slow preparation, such as compiling, that the run's clock leaves out."""

    def step(self) -> Step:
        """Train for one generation."""

    def validate(self) -> float:
        """How good the current policy is, for picking the best. It changes nothing in training."""

    def score(self, state: dict[str, Any]) -> NDArray[np.float64]:
        """The returns of a saved state's policy in the real environment, on seeds used for nothing else."""

    def state_dict(self) -> dict[str, Any]:
        """Tensors, arrays and plain data, with all that shapes the future. It may share memory with the live state."""

    def load_state_dict(self, state: dict[str, Any]) -> None: ...

    def close(self) -> None: ...
