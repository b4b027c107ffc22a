"""Seconds for a whole process to solve CartPole-v1, as the median of five seeds."""

import tempfile
import time
from statistics import median

from benchmarks.harness import EVORUN, FRESH_SEEDS, header, output, peer, row, trained


def evorun_seconds(seed: int) -> float:
    with trained(f"seed={seed}") as run:
        assert run.summary["stopped_by"] == "score"
        return run.process_seconds


def quick_seconds(*arguments: object) -> float:
    started = time.perf_counter()
    output([*EVORUN, *arguments])
    return time.perf_counter() - started


def main() -> None:
    with tempfile.TemporaryDirectory() as cache:
        caching = {"JAX_COMPILATION_CACHE_DIR": cache, "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0"}
        evorun_seconds(0)
        peer("evosax_es.py", "solve", 0, **caching)
        ours = median(map(evorun_seconds, FRESH_SEEDS))
        header("Program", "Seconds", "evorun's share")
        row("evorun, kernels cached", f"{ours:.2f}", "")
        for name, variables in (("evosax + gymnax", {}), ("the same, with JAX's compilation cache on", caching)):
            theirs = median(peer("evosax_es.py", "solve", seed, **variables)["process_seconds"] for seed in FRESH_SEEDS)
            row(name, f"{theirs:.2f}", f"{ours / theirs:.0%}")
    print()
    header("Command", "Seconds")
    with trained() as run:
        for title, arguments in {"list": [run.folder], "compare": [run.folder], "train --cfg job": []}.items():
            row(f"`{title}`", f"{median(quick_seconds(*title.split(), *arguments) for _ in FRESH_SEEDS):.2f}")
