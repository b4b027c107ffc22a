"""Whole-training steps a second on a GPU: Pendulum-v1 at population 16,384 beside evosax, then beside the CPU.

Then the presets' scores, on one fresh seed.
"""

import torch

from benchmarks import classic_speed
from benchmarks.harness import FRESH_SEEDS, header, row, trained, training_speed
from evorun.compute.devices import usable_device

CASES = (
    "env=hopper policy.hidden=[] strategy.population=16384",
    "env=half_cheetah policy.hidden=[] strategy.population=65536",
    "env=pendulum policy.hidden=[256,256] strategy.population=4096",
    "env=ant strategy.population=65536 env.max_steps=50",
    "env=humanoid strategy.population=65536 env.max_steps=20",
)
PRESETS = ("env=pendulum", "env=hopper", "env=half_cheetah stop.seconds=15", "env=walker2d stop.seconds=15")


def main() -> None:
    print(f"{torch.cuda.get_device_name(usable_device('cuda'))}\n")
    classic_speed.compare("cuda", population=16_384, generations=(6000, 4000, 1000), rounds=1)
    print()
    header("Settings, for 5 seconds", "GPU", "CPU", "Ratio")
    for case in CASES:
        gpu, cpu = (training_speed(*case.split(), f"device={device}", "stop.seconds=5") for device in ("cuda", "cpu"))
        row(f"`{case}`", f"{gpu:,.0f}", f"{cpu:,.0f}", f"{gpu / cpu:.1f}×")
    print()
    header("With `device=cuda`", "Score", "Steps", "Loop seconds", "Whole process")
    for preset in PRESETS:
        with trained(*preset.split(), "device=cuda", f"seed={FRESH_SEEDS[0]}") as run:
            score, steps, seconds = (run.summary[key] for key in ("score", "env_steps", "seconds"))
            row(f"`{preset}`", f"{score:,.0f}", f"{steps / 1e6:,.0f} M", f"{seconds:.1f}", f"{run.process_seconds:.1f}")
