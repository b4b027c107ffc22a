"""Self-play simulations a second on one core: Connect Four, 100 simulations a move, after brief training."""

import time
from typing import Any

import numpy as np
import torch
from open_spiel.python.algorithms import mcts

from benchmarks.harness import header, row, trained
from evorun import load_policy
from evorun.compute.processes import collect_garbage_rarely
from evorun.games.players import SearchPlayer
from evorun.games.rules import Encoder
from evorun.games.self_play import Exploration, SelfPlayer
from evorun.networks.modules import build_module

EXPLORATION = Exploration(root_noise=0.25, temperature=1.0, sampled_moves=12, search_value_share=0.5)
CACHE, LOCKSTEP = 16384, 32  # the defaults


class OneAtATime(mcts.Evaluator):
    """One network call a position, which gives both the value and, later, the prior."""

    def __init__(self, player: SearchPlayer) -> None:
        self.network = build_module(player.policy.spec.network, parameters=player.policy.parameters)
        self.encoder = Encoder(player.game)
        self.priors: dict[str, Any] = {}

    @torch.inference_mode()
    def evaluate(self, state: Any) -> list[float]:
        position = self.encoder.position(state)
        outputs = self.network(torch.from_numpy(self.encoder.inputs([position])))[0].numpy()
        odds, value = np.exp(outputs[list(position.actions)]), float(np.tanh(outputs[-1]))
        self.priors[state.history_str()] = list(zip(position.actions, (odds / odds.sum()).tolist(), strict=True))
        return [-value, value] if position.player else [value, -value]

    def prior(self, state: Any) -> Any:
        return self.priors.pop(state.history_str())


def openspiel_speed(player: SearchPlayer) -> float:
    options = {"solve": False, "child_selection_fn": mcts.SearchNode.puct_value, "dirichlet_noise": (1.4, 0.25)}
    bot = mcts.MCTSBot(player.game, 1.5, player.simulations, OneAtATime(player), **options)
    moves, started = 0, time.perf_counter()
    while time.perf_counter() - started < 4:
        state = player.game.new_initial_state()
        while not state.is_terminal():
            state.apply_action(bot.step(state))
            moves += 1
    return moves * player.simulations / (time.perf_counter() - started)


def evorun_speed(player: SearchPlayer, batch_size: int, cache_size: int) -> float:
    games, started = range(LOCKSTEP if cache_size or batch_size > 1 else 6), time.perf_counter()
    played = SelfPlayer(player).self_play(player, EXPLORATION, cache_size, games, batch_size)
    return len(played.examples.values) * player.simulations / (time.perf_counter() - started)


def main() -> None:
    torch.set_num_threads(1)
    collect_garbage_rarely()  # as in a worker, and for both
    header("Network", "OpenSpiel's `MCTSBot`", "Neither", "Cache alone", "Batches alone", "Both (the default)")
    for policy, games in (("mlp", 256), ("resnet", 32)):
        brief = (f"strategy.games={games}", "stop.generations=2", "eval.episodes=1", "eval.score_episodes=1")
        with trained("env=connect_four", f"policy={policy}", *brief) as run:
            player = load_policy(run.folder, "last")
        assert isinstance(player, SearchPlayer)
        theirs = openspiel_speed(player)
        ours = (evorun_speed(player, batch, cache) for batch in (1, LOCKSTEP) for cache in (0, CACHE))
        row(policy, f"{theirs:,.0f}", *(f"{speed:,.0f} ({speed / theirs:.1f}×)" for speed in ours))
