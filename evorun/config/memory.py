"""How much memory an evolution run needs."""

from collections import Counter

from evorun.compute.arrays import HOST
from evorun.compute.memory import require_memory
from evorun.config.schema import Config
from evorun.policies.policy import PolicySpec
from evorun.populations.kinds import GPU_BLOCK_FLOATS
from evorun.rollouts.batched import BatchedRollouts
from evorun.rollouts.gpu import GpuRollouts
from evorun.rollouts.interface import Rollouts


def require_evolution_memory(
    config: Config, device: str, spec: PolicySpec, rollouts: Rollouts, population: int, vectors: int
) -> None:
    architecture = spec.architecture
    bytes_per_episode = 256 + 48 * architecture.inputs * spec.normalize
    size = "policy.hidden" if "hidden" in config.policy.options else "the policy"
    anywhere = {
        size + " or strategy.population" * (vectors >= population): 4 * vectors * architecture.size,
        "strategy.population or rollout.episodes": population * config.rollout.episodes * bytes_per_episode,
        "eval.episodes": config.eval.episodes * bytes_per_episode,
    }
    scoring = {"eval.score_episodes": config.eval.score_episodes * bytes_per_episode}
    require_memory({**anywhere, **scoring, f"workers or {size}": rollouts.memory_needed()})
    if device != HOST:
        on_gpu = Counter(anywhere)
        if isinstance(rollouts, GpuRollouts | BatchedRollouts):  # the members, rearranged, and padded
            on_gpu[f"strategy.population or {size}"] += 12 * min(population * architecture.size, GPU_BLOCK_FLOATS)
        if isinstance(rollouts, GpuRollouts):
            on_gpu[size] += rollouts.stack_bytes()
        require_memory(dict(on_gpu), device)
