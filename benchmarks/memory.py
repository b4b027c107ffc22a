"""Peak resident memory of all of a run's processes together, sampled every 10 ms."""

import contextlib
import subprocess
import tempfile
import time

import psutil

from benchmarks.harness import EVORUN, header, row

# 1,008,002 parameters. Episodes are cut short, because their length has no bearing on memory.
LARGE = ("policy.hidden=[1000,1000]", "strategy.population=1000", "env.max_steps=2", "checkpoint.every_seconds=0")
BRIEF = ("eval.episodes=2", "eval.every=1")


def peak_megabytes(*arguments: str) -> float:
    with tempfile.TemporaryDirectory() as scratch:
        process = psutil.Popen([*EVORUN, "train", *arguments], cwd=scratch, stderr=subprocess.DEVNULL)
        peak = 0
        while process.poll() is None:
            with contextlib.suppress(psutil.NoSuchProcess):
                peak = max(peak, sum(p.memory_info().rss for p in [process, *process.children(recursive=True)]))
            time.sleep(0.01)
    assert process.returncode == 0
    return peak / 1e6


def main() -> None:
    header("Run", "Short", "Ten times as long")
    large = (*LARGE, *BRIEF)
    cases = {
        "ES, a million parameters, population 1,000: 2 and 20 generations": (large, "stop.generations={}"),
        "the same on the Gymnasium back end": ((*large, "backend=gymnasium"), "stop.generations={}"),
        "Pendulum: 2,000 and 20,000 generations": (("env=pendulum", "rollout.episodes=1"), "stop.generations={}000"),
        "a CartPole sweep: 2 and 20 jobs": (("-m",), "seed=range({})"),
    }
    for name, (settings, length) in cases.items():
        peak_megabytes(*settings, "stop.generations=1")  # so that no compiler is running in the others
        row(name, *(f"{peak_megabytes(*settings, length.format(count)):,.0f} MB" for count in (2, 20)))
