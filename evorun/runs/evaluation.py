"""Loading a run's policy, and playing it."""

import contextlib
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evorun.compute.arrays import HOST
from evorun.compute.threads import usable_cores
from evorun.compute.workers import WorkerPool
from evorun.config.build import opponent_of
from evorun.config.checks import check_config
from evorun.config.imports import locate_modules
from evorun.config.models import CHANGED_MODEL, same_model, with_model_found, with_model_identified
from evorun.config.resuming import as_written, refuse_changes
from evorun.config.schema import Config, Env
from evorun.environments.checks import env_spec
from evorun.environments.making import EnvSpec
from evorun.games.matches import Match, Referee, cohorts, play_match
from evorun.games.players import BUILT_IN, Player, SearchPlayer
from evorun.games.rules import load_game
from evorun.games.saved import unpack_player
from evorun.policies.building import policy_spec
from evorun.policies.policy import Policy
from evorun.policies.saved import unpack_policy
from evorun.populations import DensePopulation
from evorun.rollouts.choice import evaluation_rollouts
from evorun.rollouts.interface import Episodes, Seeds
from evorun.runs import checkpoints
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

    def player(self, simulations: int | None = None, device: str = HOST) -> Player:
        env = self.config.env
        if not env.is_game:
            raise UsageError(f"{env.id} is not a two-player game. Train one, such as env=tic_tac_toe.")
        player = unpack_player(load_game(env.id, env.kwargs), self.saved_policy, device)
        if device != HOST and not isinstance(player, SearchPlayer):
            raise UsageError("In a game, only a self-play run has batches for a GPU. Leave out --device.")
        if simulations:
            if not isinstance(player, SearchPlayer):
                raise UsageError("--simulations is for self-play runs; an evolved policy does not search.")
            player.simulations = simulations
        return player

    def match(self, games: int, seed: int, opponent: str | None, simulations: int | None, device: str = HOST) -> Match:
        """By default against the run's own opponent."""
        player, env, trained = self.player(simulations, device), self.config.env, self._checkpoint["opponent"]
        if opponent:
            env = env.model_copy(update={"opponent": opponent})
            trained = trained_opponent(env, self._trust)
        referees = WorkerPool(min(usable_cores(), len(cohorts(0, games))), Referee, opponent_of(env, trained))
        try:
            return play_match(referees, player, seed, games)
        finally:
            referees.close()

    def env_spec(self) -> EnvSpec:
        env = self.config.env
        if env.xml_checksum and not same_model(env, with_model_identified(env)):
            raise UsageError(CHANGED_MODEL)
        return env_spec(env)

    def episodes(self, count: int, seed: int, backend: str, device: str = HOST) -> Episodes:
        """Episode i starts from `reset(seed=seed + i)` on either back end."""
        config, policy, workers = self.config, self.policy(), min(usable_cores(), count)
        with self.env_spec().probe() as env:
            now, then = policy_spec(config, env).architecture, policy.spec.architecture
            if (now.inputs, now.outputs) != (then.inputs, then.outputs):
                raise UsageError(f"The spaces of {config.env.id} have changed since this policy was trained.")
            rollouts = evaluation_rollouts(config, env, policy.spec, backend, device, workers)
            with contextlib.closing(rollouts):
                played = rollouts.play(DensePopulation(policy.parameters[None]), Seeds(seed, count), policy.normalizer)
        return played.to(HOST)


def mean_and_stderr(returns: NDArray[np.float64]) -> tuple[float, float | None]:
    """One episode says nothing of its own error."""
    with np.errstate(invalid="ignore", over="ignore"):
        return float(returns.mean()), float(returns.std(ddof=1) / len(returns) ** 0.5) if len(returns) > 1 else None


def trained_opponent(env: Env, trust: bool) -> dict[str, Any] | None:
    """The saved policy of the run that `env.opponent` names, if it names one."""
    if env.opponent is None or BUILT_IN.fullmatch(env.opponent):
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
