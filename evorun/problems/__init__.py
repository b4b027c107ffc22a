"""What a run is trained on: a Gymnasium environment, or a game against an opponent."""

from typing import Any

from evorun.config.schema import Config
from evorun.problems.base import Problem
from evorun.problems.environment import EnvironmentProblem
from evorun.problems.game import GameProblem


def problem_of(config: Config, trained_opponent: dict[str, Any] | None) -> Problem:
    return GameProblem(config, trained_opponent) if config.env.is_game else EnvironmentProblem(config)
