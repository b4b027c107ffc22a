"""A game against a fixed opponent as a Gymnasium environment, so that evolution can play it."""

import random
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

from evorun.games.matches import opening
from evorun.games.players import Player, legal_moves
from evorun.games.positions import Encoder
from evorun.games.rules import resolve_chance


class GameEnv(gym.Env[Any, Any]):
    """Seats and openings follow the seed as in matches. `info` masks the illegal actions."""

    def __init__(self, opponent: Player) -> None:
        self._game, self._opponent, self._encoder = opponent.game, opponent, Encoder(opponent.game)
        self.observation_space = gym.spaces.Box(-np.inf, np.inf, self._encoder.shape)
        self.action_space = gym.spaces.Discrete(self._game.num_distinct_actions())
        self._ended = np.zeros(self._encoder.shape, np.float32), legal_moves(self._game, [0])

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        assert seed is not None
        self._state = opening(self._game, seed, self._opponent.deterministic)
        self._generator, self._seat = random.Random(seed), seed % 2
        return self._until_our_turn()

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        if not self._state.is_terminal():  # the opponent may have won before our first move
            self._state.apply_action(int(action))
        observation, info = self._until_our_turn()
        ended = self._state.is_terminal()
        return observation, self._state.player_return(self._seat) if ended else 0.0, ended, False, info

    def _until_our_turn(self) -> tuple[Any, dict[str, Any]]:
        state = self._state
        resolve_chance(state, self._generator)
        while not state.is_terminal():
            if state.current_player() == self._seat:
                return self._encoder.inputs(state), legal_moves(self._game, state.legal_actions())
            state.apply_action(self._opponent.move(state, self._generator))
            resolve_chance(state, self._generator)
        return self._ended


class GameEnvMaker(NamedTuple):
    opponent: Player
    backend: str = "openspiel"

    def make(self) -> gym.Env[Any, Any]:
        return GameEnv(self.opponent)

    @property
    def is_stock(self) -> bool:
        return True

    def is_reusable(self, env: gym.Env[Any, Any]) -> bool:
        return True
