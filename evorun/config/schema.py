"""The types and ranges of a resolved configuration. The defaults are in the YAML files."""

import math
import re
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, model_validator

from evorun.config.options import (
    Count,
    Device,
    Flag,
    Fraction,
    Limit,
    NonNegative,
    Number,
    Positive,
    Range,
    Size,
    Whole,
    Word,
    Words,
    sized,
)

LIMITS = ("generations", "steps", "seconds")
MAX_WORKERS = 1024
ERL, MAP_ELITES = "evorun.learners.erl.ERL", "evorun.learners.map_elites.MapElites"
BUILT_IN_LOGGERS = ("mlflow", "tensorboard", "wandb")
BUILT_IN_OPPONENT = re.compile(r"random|minimax|mcts(:.*)?")


class Section(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, defer_build=True, arbitrary_types_allowed=True, serialize_by_alias=True
    )


class Wrapper(Section):
    """A Gymnasium wrapper and its options, or only its name."""

    model_config = ConfigDict(extra="allow")
    target: str = Field(alias="_target_")

    @model_validator(mode="before")
    @classmethod
    def _from_name(cls, value: Any) -> Any:
        return {"_target_": value} if isinstance(value, str) else value


class Env(Section):
    name: str
    id: str
    kwargs: dict[str, Any]
    max_steps: Annotated[Limit, sized(1e15)] | None
    reuse: Flag | None
    wrappers: list[Wrapper]
    vary: dict[str, Range] = {}
    observation_noise: NonNegative = 0.0
    action_noise: NonNegative = 0.0
    xml_checksum: str | None
    model_checksum: str | None
    opponent: str | None  # games have one, and other environments have none

    @property
    def is_game(self) -> bool:
        return self.opponent is not None


class Component(Section):
    """A class and its options, which are checked against that class's own signature."""

    model_config = ConfigDict(extra="allow")
    name: str
    target: str = Field(alias="_target_")

    @property
    def options(self) -> dict[str, Any]:
        return self.model_extra or {}


class Policy(Component):
    normalize: Flag
    whiten: Flag = False
    reads: Annotated[list[Whole | str], Field(min_length=1)] | None = None


class Rollout(Section):
    episodes: Count
    max_steps: Annotated[Limit, sized(1e15)] | None = None
    batch: Size = 512
    survival_weight: Fraction
    precision: Literal["float32", "float64"]


class Schedule(Section):
    """A factor that goes from 1 to `final` over `generations`, and stays there."""

    shape: Literal["constant", "linear", "cosine", "exponential"]
    generations: Limit
    final: Positive

    def factor(self, generations_done: int) -> float:
        progress = min(generations_done / self.generations, 1.0)
        if self.shape == "exponential":
            return float(self.final**progress)
        share = {"constant": 0.0, "linear": progress, "cosine": (1 - math.cos(math.pi * progress)) / 2}[self.shape]
        return 1 + (self.final - 1) * share


class Schedules(Section):
    lr: Schedule
    sigma: Schedule


class Eval(Section):
    every: Limit
    episodes: Count
    score_episodes: Count
    score_seconds: Annotated[Number, Field(ge=0)] | None = None


class Stop(Section):
    generations: Limit | None
    steps: Limit | None
    seconds: Annotated[Number, Field(gt=0)] | None
    score: Number | None


class Checkpoint(Section):
    every_seconds: Annotated[Number, Field(ge=0)]
    every_generations: Limit | None = None
    keep: Annotated[Limit, Field(ge=2)]  # so that there is one to fall back on


class Cluster(Section):
    name: Literal["local", "ray"]
    address: str | None
    timeout: Annotated[Positive, Field(le=86_400)]
    files: list[str]


class Config(Section):
    env: Env
    strategy: Component
    optimizer: Component | None
    policy: Policy
    rollout: Rollout
    schedule: Schedules
    eval: Eval
    stop: Stop
    checkpoint: Checkpoint
    cluster: Cluster
    name: Word | None = None
    tags: Words = []
    seed: Whole
    backend: Literal["auto", "compiled", "vector", "gymnasium"]
    device: Device
    workers: Annotated[Count, Field(le=MAX_WORKERS)] | None
    init_from: str | None
    import_from: str | None
    loggers: Words = []
    tensorboard: Flag
    format_version: Literal[2]

    @property
    def measures(self) -> list[str]:
        """Those that the strategy needs from each episode."""
        return self.strategy.options["measures"] if self.strategy.target == MAP_ELITES else []

    def named_code(self) -> list[str]:
        """The dotted names that a run imports."""
        names = [part.target for part in (self.strategy, self.policy, *self.env.wrappers, self.optimizer) if part]
        task = self.env.id.partition("(")[0] if self.env.is_game else self.env.id  # less a game's parameters
        return [*names, task] if ":" in task else names

    def all_loggers(self) -> list[str]:
        return list(dict.fromkeys([*self.loggers, *["tensorboard"] * self.tensorboard]))

    def own_loggers(self) -> list[str]:
        """The dotted names that only training imports."""
        return [name for name in self.loggers if name not in BUILT_IN_LOGGERS]

    def plain(self) -> dict[str, Any]:
        return self.model_dump()
