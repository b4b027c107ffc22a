"""A two-player game against `env.opponent`."""

import contextlib
import dataclasses
from functools import cached_property
from typing import Any

from evorun.compute.arrays import HOST
from evorun.compute.placement import Compute
from evorun.compute.threads import usable_cores
from evorun.compute.workers import WorkerPool
from evorun.config.schema import Config
from evorun.environments.checks import refuse_misleading
from evorun.environments.inspection import Traits
from evorun.environments.making import EnvSpec
from evorun.games.environment import GameEnv, GameEnvMaker
from evorun.games.matches import Match, Referee, cohorts, play_match
from evorun.games.players import Player, SearchPlayer, built_in_player
from evorun.games.rules import load_game
from evorun.games.saved import unpack_player
from evorun.policies.building import policy_spec
from evorun.policies.policy import PolicySpec
from evorun.problems.base import Begun, Request
from evorun.rollouts.choice import Backends, worker_backends
from evorun.support.errors import UsageError


class GameProblem:
    """`trained_opponent` is the saved policy of the run that `env.opponent` names, if it names one."""

    mask_name = "legal"

    def __init__(self, config: Config, trained_opponent: dict[str, Any] | None) -> None:
        if config.backend in ("compiled", "vector"):
            raise UsageError(f"Games have no {config.backend} back end. Leave backend at auto.")
        if config.env.vary or config.env.observation_noise or config.env.action_noise:
            raise UsageError("env.vary and noise do not apply to games. Leave them out.")
        self._config, self._trained, self.game = config, trained_opponent, load_game(config.env.id, config.env.kwargs)

    @cached_property
    def opponent(self) -> Player:
        name = str(self._config.env.opponent)
        return unpack_player(self.game, self._trained) if self._trained else built_in_player(name, self.game)

    def policy_spec(self, more_outputs: int = 0) -> PolicySpec:
        spec = policy_spec(self._config, GameEnv(self.opponent), more_outputs)
        if spec.network.state_size:
            raise UsageError("A game's position shows everything, so its policy cannot be recurrent. Use policy=mlp.")
        return dataclasses.replace(spec, masked=True)

    def backends(self, compute: Compute, begun: Begun | None) -> Backends:
        if not begun:
            traits = Traits(masks_actions=True, reports_survival_bonus=False)
            refuse_misleading(self._config, GameEnv(self.opponent), traits)
        return worker_backends(self._config, GameEnvMaker(self.opponent), self.policy_spec(), compute)

    def agent(self, saved: dict[str, Any], simulations: int | None = None, device: str = HOST) -> Player:
        player = unpack_player(self.game, saved, device)
        if isinstance(player, SearchPlayer):
            player.simulations = simulations or player.simulations
        elif device != HOST:
            raise UsageError("In a game, only a self-play run has batches for a GPU. Leave out --device.")
        elif simulations:
            raise UsageError("--simulations is for self-play runs; an evolved policy does not search.")
        return player

    def require_playable(self, saved: dict[str, Any]) -> None:
        self.opponent  # noqa: B018 (it is built)

    def filmable(self) -> EnvSpec:
        raise UsageError("Games have no pictures to film. evorun play shows the board.")

    def evaluate(self, saved: dict[str, Any], request: Request) -> Match:
        if request.backend == "compiled":
            raise UsageError("Games have no compiled back end. Leave out --backend.")
        player, groups = self.agent(saved, request.simulations, request.device), len(cohorts(0, request.episodes))
        with contextlib.closing(WorkerPool(min(usable_cores(), groups), Referee, self.opponent)) as referees:
            return play_match(referees, player, request.seed, request.episodes)
