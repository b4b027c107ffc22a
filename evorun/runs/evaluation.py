"""Loading a run's policy, and playing it."""

import contextlib
from os import PathLike
from pathlib import Path
from typing import Any

from evorun.config.backends import env_spec, evaluation_rollouts
from evorun.config.build import opponent_of
from evorun.config.checks import check_config
from evorun.config.compose import with_modules_located
from evorun.config.models import CHANGED_MODEL, same_model, with_model_identified
from evorun.config.policies import policy_spec
from evorun.config.schema import Config, Env
from evorun.games.matches import Match, Referee, cohorts, play_match
from evorun.games.players import BUILT_IN, Player, SearchPlayer
from evorun.games.rules import load_game
from evorun.games.saved import unpack_player
from evorun.policies.policy import Policy
from evorun.policies.saved import unpack_policy
from evorun.populations import DensePopulation
from evorun.rollouts.interface import Episodes, Seeds
from evorun.runs import checkpoints
from evorun.runs.folder import RunFolder
from evorun.support.arrays import HOST
from evorun.support.errors import UsageError
from evorun.support.threads import usable_cores
from evorun.support.workers import WorkerPool


class Trained:
    """One checkpoint of a run. `run` is a folder or a checkpoint file; `which` is "best", "last" or a file."""

    def __init__(self, run: str | PathLike[str], which: str | PathLike[str] = "best") -> None:
        self._checkpoint = _open_checkpoint(Path(run), which)
        self.config: Config = with_modules_located(check_config(self._checkpoint["config"]))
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
            trained = trained_opponent(env)
        referees = WorkerPool(min(usable_cores(), len(cohorts(0, games))), Referee, opponent_of(env, trained))
        try:
            return play_match(referees, player, seed, games)
        finally:
            referees.close()

    def episodes(self, count: int, seed: int, backend: str, device: str = HOST) -> Episodes:
        """Episode i starts from `reset(seed=seed + i)` on either back end."""
        config, policy, workers = self.config, self.policy(), min(usable_cores(), count)
        if not same_model(config.env, with_model_identified(config.env)):
            raise UsageError(CHANGED_MODEL)
        with env_spec(config.env).probe() as env:
            now, then = policy_spec(config, env).architecture, policy.spec.architecture
            if (now.inputs, now.outputs) != (then.inputs, then.outputs):
                raise UsageError(f"The spaces of {config.env.id} have changed since this policy was trained.")
            rollouts = evaluation_rollouts(config, env, policy.spec, backend, device, workers)
            with contextlib.closing(rollouts):
                played = rollouts.play(DensePopulation(policy.parameters[None]), Seeds(seed, count), policy.normalizer)
        return played.to(HOST)


def trained_opponent(env: Env) -> dict[str, Any] | None:
    """The saved policy of the run that `env.opponent` names, if it names one."""
    if env.opponent is None or BUILT_IN.fullmatch(env.opponent):
        return None
    if not Path(env.opponent).exists():
        raise UsageError(f"There is no opponent {env.opponent}. Use random, mcts:N, minimax, or a run's folder.")
    other = Trained(env.opponent)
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
