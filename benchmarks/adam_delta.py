"""One optimizer step on 10 million float32 values, as the median of 50 in alternation."""

import time
from statistics import median

import torch

from benchmarks.harness import header, row
from evorun.optim import AdamDelta


def parameters() -> list[torch.Tensor]:
    parameter = torch.randn(10_000_000, requires_grad=True)
    parameter.grad = torch.randn_like(parameter)
    return [parameter]


def step_seconds(optimizer: torch.optim.Optimizer) -> float:
    time.sleep(0.02)  # lets the other's threads stop spinning
    started = time.perf_counter()
    optimizer.step()
    return time.perf_counter() - started


def main() -> None:
    optimizers = (AdamDelta(parameters()), torch.optim.Adam(parameters(), fused=True))
    ours, theirs = map(median, zip(*([step_seconds(o) for o in optimizers] for _ in range(50)), strict=True))
    header("AdamDelta", "torch.optim.Adam(fused=True)", "Ratio of times")
    row(f"{ours * 1e3:.1f} ms", f"{theirs * 1e3:.1f} ms", f"{ours / theirs:.2f}×")
