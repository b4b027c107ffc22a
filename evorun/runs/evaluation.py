"""Loading a run's policy, and playing it."""

import copy
import logging
from dataclasses import dataclass, field
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evorun.compute.devices import usable_device
from evorun.config.checks import check_config
from evorun.config.conditions import differences, under_conditions
from evorun.config.files import Setting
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
from evorun.runs import checkpoints
from evorun.runs.assembly import require_kernels
from evorun.runs.cells import Cell, policy_of_cell
from evorun.runs.folder import RunFolder
from evorun.runs.listing import named
from evorun.runs.scoring import mean_and_stderr
from evorun.runs.trust import require_trusted
from evorun.support.errors import UsageError

Which = str | int | PathLike[str]  # "best", "last", a generation or a file
_log = logging.getLogger(__name__)


class NoCheckpoint(UsageError):
    """A run has not got so far, or has not kept it."""


@dataclass(frozen=True)
class Evaluation:
    """Episodes of one policy. `changes` has each setting that differs from training: its value there, and here."""

    mean: float
    stderr: float | None
    std: float
    returns: NDArray[np.float64] = field(repr=False)
    lengths: NDArray[np.int64] = field(repr=False)
    generation: int  # of the policy
    measures: dict[str, float]
    changes: dict[str, tuple[Any, Any]]
    tally: dict[str, float] = field(repr=False)  # of a game's wins, draws, losses and points


class Trained:
    """One checkpoint of a run. `run` is a folder or a checkpoint file. A `cell`'s best is in the last one."""

    def __init__(
        self, run: str | PathLike[str], which: Which = "best", trust: bool = False, cell: Cell | None = None
    ) -> None:
        which = "last" if cell is not None and which == "best" else which
        self.path, self._trust, self.changes = named(run), trust, dict[str, tuple[Any, Any]]()
        checkpoint, folder = _open_checkpoint(self.path, str(which)), RunFolder(self.path)
        config, networks = check_config(checkpoint["config"]), checkpoints.networks_in(checkpoint)
        require_trusted(self.path, config, trust, networks)
        file = Path(str(which))
        is_its_own = not file.is_file() or file.resolve().is_relative_to(folder.path.resolve())
        if is_its_own and folder.config_file.is_file():  # an edit there would have no effect
            refuse_changes(config.plain(), as_written(folder.read_config()))
        locate_modules([*config.named_code(), *networks], config.import_from)
        self.config: Config = config.model_copy(
            update={"env": with_model_found(config.env) if config.env.xml_checksum else config.env}
        )
        self.saved_policy = checkpoint["learner"]["policy"] if cell is None else policy_of_cell(checkpoint, cell)
        self._opponent, self.generation = checkpoint["opponent"], checkpoint["progress"]["generation"]

    def under(self, overrides: list[Setting]) -> "Trained":
        """The same policy in a changed task. One that it cannot play is refused."""
        changed = copy.copy(self)
        if overrides:
            changed.config = under_conditions(self.config, overrides)
            changed.changes = differences(self.config, changed.config)
            if any(key == "env.opponent" for key, *_ in overrides):
                changed._opponent = trained_opponent(changed.config.env, self._trust)
            changed.problem = problem_of(changed.config, changed._opponent)
        changed.problem.require_playable(self.saved_policy)
        return changed

    def policy(self) -> Policy:
        return unpack_policy(self.saved_policy)

    @cached_property
    def problem(self) -> Problem:
        return problem_of(self.config, self._opponent)

    def player(self, simulations: int | None = None) -> Player:
        if not isinstance(self.problem, GameProblem):
            raise UsageError(f"{self.config.env.id} is not a two-player game. Train one, such as env=tic_tac_toe.")
        return self.problem.agent(self.saved_policy, simulations)

    def evaluate(self, request: Request) -> Evaluation:
        request = request._replace(device=usable_device(request.device, "--device "))
        require_kernels(request.device)
        if request.simulations:
            self.player()  # refuses all but games
        played = self.problem.evaluate(self.saved_policy, request)
        measures, tally = {}, {}
        if isinstance(played, Match):
            tally = played.tally()
        else:
            measures = {name: float(mean) for name, mean in played.measure_means().items()}
            if non_finite_inputs := played.non_finite_inputs.sum():
                _log.warning("%s of the policy's inputs were NaN or infinite.", f"{non_finite_inputs:,}")
        with np.errstate(invalid="ignore", over="ignore"):
            figures = *mean_and_stderr(played.returns), float(played.returns.std())
        return Evaluation(*figures, played.returns, played.lengths, self.generation, measures, self.changes, tally)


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


def _open_checkpoint(run: Path, which: str) -> checkpoints.Checkpoint:
    if run.is_file():
        return checkpoints.read(run)
    folder = RunFolder.existing(run)
    if which in ("best", "last"):
        found = (checkpoints.best if which == "best" else checkpoints.latest)(folder.checkpoints)
        if found is None:
            fix = "Try again in a few seconds" if folder.is_being_written() else "Train it with evorun resume"
            raise NoCheckpoint(f"{run} has no {which} checkpoint yet. {fix}.")
        return found
    if which.isdecimal() and len(which) < 200:
        kept = checkpoints.numbered(folder.checkpoints, checkpoints.SNAPSHOT) | checkpoints.numbered(folder.checkpoints)
        if int(which) in kept:
            return checkpoints.read(kept[int(which)])
        nearest = sorted(sorted(kept, key=lambda generation: abs(generation - int(which)))[:4])
        raise NoCheckpoint(
            f"{run} has no checkpoint of generation {which}. Nearest: {', '.join(map(str, nearest)) or 'none'}. "
            "To keep more, train with checkpoint.every_generations=N."
        )
    for file in (folder.checkpoints / which, folder.path / which, Path(which)):
        if file.is_file():
            return checkpoints.read(file)
    raise UsageError(
        f"There is no checkpoint {which}. Use best, last, a generation, or a file in {folder.checkpoints}."
    )
