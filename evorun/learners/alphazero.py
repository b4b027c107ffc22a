"""AlphaZero (Silver et al. 2018): self-play with search, a replay buffer, and gradient steps on it."""

import logging
import math
from collections import Counter
from typing import Annotated, Any, Literal

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn

from evorun.compute import interrupts, watching
from evorun.compute.arrays import HOST, placed
from evorun.compute.memory import require_memory
from evorun.compute.threads import usable_cores
from evorun.config.options import Count, Decay, Fraction, NonNegative, Positive, Size, Whole, sized
from evorun.games.evaluator import Statistics
from evorun.games.matches import cohorts, play_match
from evorun.games.players import SearchPlayer
from evorun.games.saved import unpack_player
from evorun.games.search import Settings
from evorun.games.self_play import Plan, Played, SelfPlayer
from evorun.games.symmetries import symmetries_of
from evorun.learners.base import Learner, Setup, Step
from evorun.learners.replay import SHARD, Replay, set_gradient
from evorun.networks.layout import Layout
from evorun.optim.ranger import keeps_average, with_average_if_kept
from evorun.policies.normalizer import Normalizer
from evorun.policies.policy import Policy
from evorun.policies.saved import describe_spec, pack_policy
from evorun.problems.game import GameProblem
from evorun.support.errors import Diverged, UsageError
from evorun.support.keys import derive_key

_GPU_CONTEXT_BYTES = 600e6  # about what CUDA takes for each process
_GAMES_A_PLACE = 2  # in a cohort: more keep its batches fuller, and fewer make work for more cores
_REQUESTS_A_WORKER = 8  # more even out the work, and fewer send the network less often
_USUAL_MOST_MOVES = 128  # that are legal at once
_WARM_UP = 10  # the average spans at most one in that many of the steps so far
_PUCT_NOISE = 0.25  # AlphaZero's. Gumbel search has a noise of its own.
_log = logging.getLogger(__name__)


class AlphaZero(Learner):
    """The learner of `strategy=alphazero`. docs/games.md describes its options."""

    backend = "openspiel"
    uses_optimizer = True
    ignores = ("rollout.", "schedule.sigma.")

    def __init__(
        self,
        run: Setup,
        games: Count,
        lockstep: Size,
        search: Literal["gumbel", "puct"],
        simulations: Size,
        match_simulations: Size,
        candidates: Size,
        value_scale: Annotated[Positive, sized(1e3)],
        exploration: Positive,
        root_noise: Fraction | None,
        temperature: NonNegative,
        sampled_moves: Whole,
        search_value_share: Fraction,
        result_decay: Fraction,
        symmetries: list[Literal["left_right", "up_down", "half_turn", "diagonal"]],
        replay_size: Count,
        batch_size: Size,
        reuse: Annotated[Positive, sized(1e4)],
        averaging: Decay,
        cache_size: Whole,
    ) -> None:
        if not isinstance(run.problem, GameProblem):
            raise UsageError(f"strategy={run.config.strategy.name} is for games, such as env=tic_tac_toe.")
        self._run, self._config, self._game, self._spec = run, run.config, run.problem.game, run.problem.policy_spec(1)
        if self._spec.normalize:
            raise UsageError("Self-play does not normalise observations. Set policy.normalize=false.")
        groups, compute = -(-games // (_GAMES_A_PLACE * lockstep)), run.compute
        self._pool = compute.pools(groups)(SelfPlayer, run.problem.opponent)
        if (workers := compute.workers) > groups and not compute.on_cluster:
            _log.info("Self-play has work for %d of the %d workers. Raise strategy.games to use all.", groups, workers)
        self._device, self._search_device = compute.device, compute.episode_device
        self._games, self._in_matches = games, {"simulations": match_simulations, "exploration": exploration}
        candidates, usual_noise = (candidates, 0.0) if search == "gumbel" else (0, _PUCT_NOISE)
        noise = usual_noise if root_noise is None else root_noise
        self._plan = Plan(
            search=Settings(simulations, exploration, candidates, value_scale, temperature, noise),
            lockstep=min(lockstep, games),
            cache_size=cache_size,
            sampled_moves=sampled_moves,
            search_value_share=search_value_share,
            result_decay=result_decay,
            most_examples=-(-replay_size // groups),
        )
        self._replay = Replay(replay_size, symmetries_of(self._game, symmetries), self._device)
        self._batch_size, self._reuse, self._averaging = batch_size, reuse, averaging
        self._threads = min(workers, usable_cores())
        self._require_memory()
        self._model = run.model(self._spec, self._device)
        self._optimizer, self._layout, self._generation = run.optimizer(self._model), Layout(self._model), 0
        self._average, self._steps = self._layout.read(), 0  # the weights that play
        self._no_normalizer = Normalizer.empty(self._spec.network.inputs)
        self.description = f"{games:,} games of {simulations:,} simulations a move, {self._layout.size:,} parameters"

    def _require_memory(self) -> None:
        network, plan = self._spec.network, self._plan
        example, moves = 4 * network.inputs + 2 * network.outputs, min(network.outputs, _USUAL_MOST_MOVES)
        anywhere = [
            ("strategy.replay_size", 3 * self._replay.size * example),  # while it grows, or is saved
            ("strategy.batch_size", 4 * self._batch_size * (example + network.size // SHARD)),
            ("the policy", 128 * network.size),
        ]
        examples = 3 * _GAMES_A_PLACE * min(self._game.max_game_length(), 500) * example
        tree = plan.search.simulations * 40 * moves + plan.search.leaves_at_once * 4 * example
        each = plan.lockstep * (examples + tree) + plan.cache_size * (40 + 8 * moves) + 32 * network.size
        workers = ("workers, strategy.lockstep, simulations or cache_size", self._pool.memory_needed(each))
        require_memory([*anywhere, ("strategy.games", 1000 * self._games), workers])
        if self._device != HOST:
            contexts = self._pool.count * _GPU_CONTEXT_BYTES * (self._search_device == self._device)
            require_memory([*anywhere, ("workers", contexts)], self._device)

    def start(self) -> None:
        SelfPlayer(player := self._player()).self_play(player, self._plan, [])  # which compiles the kernels once
        self._pool.map("self_play", [(self._pool.share(player), self._plan, [])] * self._pool.count)

    def step(self) -> Step:
        played = self._self_play()
        self.half_updated = True
        self._replay.add([part.examples for part in played])
        moves = sum(part.moves for part in played)
        lr = self._run.follow_lr_schedule(self._optimizer, self._generation)
        losses = self._train(math.ceil(self._reuse * min(moves, self._replay.size) / self._batch_size))
        self._generation += 1

        returns = np.concatenate([part.returns for part in played])
        metrics = {
            "return_mean": float(returns.mean()),
            "return_max": float(returns.max()),
            "return_std": float(returns.std()),
            "length_mean": moves / len(returns),
            "draw_share": float((returns == 0).mean()),
            **losses,
            "lr": lr,
            "simulations": sum(part.simulations for part in played),
            **_evaluator_metrics([part.statistics for part in played]),
        }
        self.half_updated = False
        return Step(moves, metrics)

    def _player(self) -> SearchPlayer:
        policy, search = Policy(self._spec, placed(self._average, HOST), self._no_normalizer), self._plan.search
        return SearchPlayer(self._game, policy, search.simulations, search.exploration, self._search_device)

    def _self_play(self) -> list[Played]:
        first_seed = derive_key(self._config.seed, "self-play", self._generation)
        groups = cohorts(first_seed, self._games, _GAMES_A_PLACE * self._plan.lockstep)
        size = max(1, len(groups) // (_REQUESTS_A_WORKER * self._pool.count))
        bundles = [groups[start : start + size] for start in range(0, len(groups), size)]
        watching.expect(self._games)
        with interrupts.allowed():
            player = self._pool.share(self._player())
            requests, games = ((player, self._plan, bundle) for bundle in bundles), [sum(map(len, b)) for b in bundles]
            return [part for parts in self._pool.map("self_play", requests, games) for part in parts]

    def _train(self, steps: int) -> dict[str, float]:
        key = derive_key(self._config.seed, "batches", self._generation)
        shard = SHARD if self._device == HOST else self._batch_size
        totals, before = torch.zeros(2, device=self._device), self._layout.read()
        for batch in self._replay.batches(steps, self._batch_size, shard, key):
            totals += set_gradient(self._model, self._layout.parameters, self._replay, batch, self._threads)
            self._optimizer.step()
            self._steps += 1
            self._average.lerp_(self._layout.read(), max(1 - self._averaging, _WARM_UP / (_WARM_UP + self._steps)))
        if not (totals.isfinite().all() and self._layout.read().isfinite().all()):
            raise Diverged(f"The network diverged in generation {self._generation + 1}. Lower optimizer.lr.")
        gradient = nn.utils.get_total_norm([p.grad for p in self._layout.parameters if p.grad is not None])
        figures = torch.stack([*totals / steps, gradient, (self._layout.read() - before).norm()]).tolist()
        return dict(zip(("policy_loss", "value_loss", "gradient_norm", "update_norm"), figures, strict=True))

    def validate(self) -> float:
        policy = self._policy_state()  # which may swap weights in and out, and so must not be interrupted
        watching.expect(games := self._config.eval.episodes)
        with interrupts.allowed():
            return float(self._match(policy, "validation", range(games), self._search_device).mean())

    def score(self, policy: dict[str, Any], episodes: range) -> NDArray[np.float64]:
        return self._match(policy, "score", episodes, HOST)

    def _match(self, policy: dict[str, Any], purpose: str, games: range, device: str) -> NDArray[np.float64]:
        first_seed, player = derive_key(self._config.seed, purpose), unpack_player(self._game, policy, device)
        return play_match(self._pool, player, first_seed + games.start, len(games)).returns

    def _policy_state(self) -> dict[str, Any]:
        with with_average_if_kept(self._optimizer):
            parameters = self._layout.read() if keeps_average(self._optimizer) else self._average.clone()
        return {**pack_policy(describe_spec(self._spec), parameters, self._no_normalizer), "search": self._in_matches}

    def state_dict(self) -> dict[str, Any]:
        return {
            "policy": self._policy_state(),
            "generation": self._generation,
            "model": dict(self._model.state_dict()),
            "optimizer": self._optimizer.state_dict(),
            "replay": self._replay.columns,
            "average": (self._average, self._steps),
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._generation, self._replay.columns = state["generation"], [c.to(self._device) for c in state["replay"]]
        self._model.load_state_dict(state["model"])
        average, self._steps = state.get("average", (self._layout.read(), 0))  # format 1 has none
        self._average = average.to(self._device)
        self._optimizer.load_state_dict(state["optimizer"])

    def close(self) -> None:
        self._pool.close()


def _evaluator_metrics(parts: list[Statistics]) -> dict[str, Any]:
    hits, misses, sizes, histograms = zip(*parts, strict=True)
    total = Statistics(sum(hits), sum(misses), max(sizes), sum(histograms, Counter()))
    return {
        "cache_hits": total.cache_hits,
        "cache_misses": total.cache_misses,
        "cache_size": total.cache_size,
        "batch_size_mean": total.mean_batch_size,
        "batch_size_histogram": [total.batch_sizes[size] for size in range(1, max(total.batch_sizes) + 1)],
    }
