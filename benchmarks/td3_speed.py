"""The time to save ERL's buffer; TD3's updates a second on HalfCheetah; and the optimizers' own steps."""

import tempfile
import time
from pathlib import Path
from statistics import median
from typing import Any

import torch
from torch import nn

from benchmarks.harness import header, peer, row, trained
from evorun.optim import AdamDelta, Ranger
from evorun.runs import checkpoints

UPDATES, ROUNDS = 1000, 3


def ours(hidden: list[int], batch: int, workers: int) -> float:
    """Of whole generations, so with 1,000 steps of episodes for each 1,000 updates."""
    sizes = str(hidden).replace(" ", "")
    networks = f"policy.hidden={sizes} strategy.critic_hidden={sizes} strategy.batch_size={batch}"
    rest = (
        f"strategy.updates_per_step=1 strategy.most_updates={UPDATES} strategy.warm_up_steps=0 strategy.actor_delay=2"
    )
    line = f"env=half_cheetah strategy=erl strategy.population=0 rollout.episodes=5 {networks} {rest} workers={workers}"
    with trained(*line.split(), "stop.generations=3", "eval.score_episodes=1") as run:
        first, *_, last = run.rows
    return float((last["updates"] - first["updates"]) / (last["seconds"] - first["seconds"]))


def step_seconds(make: Any, width: int) -> float:
    model = nn.Sequential(nn.Linear(23, width), nn.Linear(width, width), nn.Linear(width, 1))
    for parameter in model.parameters():
        parameter.grad = torch.randn_like(parameter)
    optimizer, times = make(model.parameters()), []
    for _ in range(20):
        started = time.perf_counter()
        for _ in range(6):  # one of which is Lookahead's
            optimizer.step()
        times.append((time.perf_counter() - started) / 6)
    return median(times)


def save_seconds(row_size: int) -> float:
    """Of a checkpoint with a full buffer of the default size."""
    with tempfile.TemporaryDirectory() as scratch:
        rows, started = torch.ones(1_000_000, row_size), time.perf_counter()
        checkpoints.write(Path(scratch, "full.pt"), {"rows": rows})
        return time.perf_counter() - started


def main() -> None:
    header("Task", "Seconds to save a full buffer")
    for task, row_size in (("HalfCheetah", 25), ("Humanoid", 367)):
        row(task, f"{save_seconds(row_size):.2f}")
    print()
    header("Hidden layers", "Batch", "evorun", "on one core", "Stable-Baselines3", "on one core", "Ratio of the best")
    for hidden, batch in (([64, 64], 256), ([128, 128], 256), ([256, 256], 256), ([400, 300], 100)):
        rates = [ours(hidden, batch, workers) for workers in (2, 1)]
        rates += [peer("sb3_td3.py", UPDATES, batch, threads, *hidden)["updates_per_second"] for threads in (2, 1)]
        row(hidden, batch, *(f"{rate:,.0f}" for rate in rates), f"{max(rates[:2]) / max(rates[2:]):.2f}×")
    print()
    torch.set_num_threads(1)
    header("Parameters", "Ranger", "AdamDelta", "torch.optim.Adam(fused=True)", "Ranger's ratio of times")
    makers = (Ranger, AdamDelta, lambda parameters: torch.optim.Adam(parameters, fused=True))
    for width in (64, 128, 256, 1024, 3072):
        seconds = [min(step_seconds(make, width) for _ in range(ROUNDS)) for make in makers]
        row(
            f"{width * (width + 26) + 1:,}", *(f"{s * 1e6:,.0f} µs" for s in seconds), f"{seconds[0] / seconds[2]:.2f}×"
        )
