"""Whole-training steps a second on a GPU: Pendulum-v1 at population 16,384 beside evosax, then beside the CPU."""

import torch

from benchmarks import classic_speed
from benchmarks.harness import header, row, training_speed
from evorun.compute.devices import usable_device

CASES = (
    "env=hopper policy.hidden=[] strategy.population=16384",
    "env=hopper policy.hidden=[] strategy.population=65536",
    "env=walker2d policy.hidden=[] strategy.population=16384",
    "env=humanoid policy.hidden=[256,256] strategy.population=256",
    "env=humanoid policy.hidden=[1024,1024] strategy.population=256",
)


def main() -> None:
    print(f"{torch.cuda.get_device_name(usable_device('cuda'))}\n")
    classic_speed.main("cuda", population=16_384)
    print()
    header("Settings, for 30 seconds", "GPU", "CPU", "Ratio")
    for case in CASES:
        gpu, cpu = (training_speed(*case.split(), f"device={device}", "stop.seconds=30") for device in ("cuda", "cpu"))
        row(f"`{case}`", f"{gpu:,.0f}", f"{cpu:,.0f}", f"{gpu / cpu:.1f}×")
