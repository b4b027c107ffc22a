"""Loading a run's policy, and playing it."""

from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evorun.compute.devices import usable_device
from evorun.config.checks import check_config
from evorun.config.imports import locate_modules
from evorun.config.models import with_model_found
from evorun.config.resuming import as_written, refuse_changes
from evorun.config.schema import BUILT_IN_OPPONENT, Config, Env
from evorun.games.matches import Match
from evorun.games.players import Player
from evorun.games.rules import load_game
from evorun.policies.policy import Policy
from evorun.policies.saved import unpack_policy
from evorun.problems import GameProblem, problem_of
from evorun.problems.base import Problem, Request
from evorun.rollouts.interface import Episodes
from evorun.runs import checkpoints
from evorun.runs.assembly import require_kernels
from evorun.runs.folder import RunFolder
from evorun.runs.trust import require_trusted
from evorun.support.errors import UsageError


class Trained:
    """One checkpoint of a run. `run` is a folder or a checkpoint file; `which` is "best", "last" or a file."""

    def __init__(self, run: str | PathLike[str], which: str | PathLike[str] = "best", trust: bool = False) -> None:
        self._checkpoint, self._trust = _open_checkpoint(Path(run), which), trust
        config, networks = check_config(self._checkpoint["config"]), checkpoints.networks_in(self._checkpoint)
        require_trusted(Path(run), config, trust, networks)
        folder = RunFolder(Path(run))
        is_its_own = not Path(which).is_file() or Path(which).resolve().is_relative_to(folder.path.resolve())
        if is_its_own and folder.config_file.is_file():  # an edit there would have no effect
            refuse_changes(config.plain(), as_written(folder.read_config()))
        locate_modules([*config.named_code(), *networks], config.import_from)
        self.config: Config = config.model_copy(
            update={"env": with_model_found(config.env) if config.env.xml_checksum else config.env}
        )
        self.saved_policy: dict[str, Any] = self._checkpoint["learner"]["policy"]

    def policy(self) -> Policy:
        return unpack_policy(self.saved_policy)

    @cached_property
    def problem(self) -> Problem:
        return problem_of(self.config, self._checkpoint["opponent"])

    def player(self, simulations: int | None = None) -> Player:
        if not isinstance(self.problem, GameProblem):
            raise UsageError(f"{self.config.env.id} is not a two-player game. Train one, such as env=tic_tac_toe.")
        return self.problem.agent(self.saved_policy, simulations)

    def evaluate(self, request: Request) -> Episodes | Match:
        request, problem = request._replace(device=usable_device(request.device, "--device ")), self.problem
        require_kernels(request.device)
        if request.opponent or request.simulations:
            self.player()  # refuses all but games
        if request.opponent:
            env = self.config.env.model_copy(update={"opponent": request.opponent})
            problem = problem_of(self.config.model_copy(update={"env": env}), trained_opponent(env, self._trust))
        return problem.evaluate(self.saved_policy, request)


def mean_and_stderr(returns: NDArray[np.float64]) -> tuple[float, float | None]:
    """One episode says nothing of its own error."""
    with np.errstate(invalid="ignore", over="ignore"):
        return float(returns.mean()), float(returns.std(ddof=1) / len(returns) ** 0.5) if len(returns) > 1 else None


def trained_opponent(env: Env, trust: bool) -> dict[str, Any] | None:
    """The saved policy of the run that `env.opponent` names, if it names one."""
    if env.opponent is None or BUILT_IN_OPPONENT.fullmatch(env.opponent):
        return None
    if not Path(env.opponent).exists():
        raise UsageError(f"There is no opponent {env.opponent}. Use random, mcts:N, minimax, or a run's folder.")
    other = Trained(env.opponent, trust=trust)
    if other.player().game.get_parameters() != load_game(env.id, env.kwargs).get_parameters() or (
        other.config.env.id.partition("(")[0] != env.id.partition("(")[0]
    ):
        raise UsageError(f"The opponent {env.opponent} was trained on another game: {other.player().game}.")
    return other.saved_policy


def _open_checkpoint(run: Path, which: str | PathLike[str]) -> checkpoints.Checkpoint:
    if run.is_file():
        return checkpoints.read(run)
    folder = RunFolder.existing(run)
    if which in ("best", "last"):
        found = (checkpoints.best if which == "best" else checkpoints.latest)(folder.checkpoints)
        if found is None:
            raise UsageError(f"{run} has no {which} checkpoint yet. Train it with evorun resume.")
        return found
    for file in (folder.checkpoints / which, folder.path / which, Path(which)):
        if file.is_file():
            return checkpoints.read(file)
    raise UsageError(f"There is no checkpoint {which}. Use best, last, or a file in {folder.checkpoints}.")
