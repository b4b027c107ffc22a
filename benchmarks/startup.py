"""Seconds for a whole process to solve CartPole-v1, as the median of five seeds."""

import tempfile
from statistics import median

from benchmarks.harness import FRESH_SEEDS, header, peer, row, trained


def evorun_seconds(seed: int) -> float:
    with trained(f"seed={seed}") as run:
        assert run.summary["stopped_by"] == "score"
        return run.process_seconds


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
