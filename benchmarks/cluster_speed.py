"""Two Ray nodes of one CPU each, on loopback: their speed, their traffic, and the driver's costs."""

import contextlib
import functools
import importlib
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from statistics import median

import platformdirs
import psutil

from benchmarks.harness import ROOT, header, row, trained
from evorun.compute.cluster.pool import Destination, RayPool
from evorun.config.compose import compose
from evorun.learners.base import Learner
from evorun.runs.assembly import build_learner

TESTS = ROOT / "tests/cluster"
CHEETAH = ("env=half_cheetah", "policy.hidden=[]", "eval.episodes=2", "eval.score_episodes=1")
POPULATIONS = {"compiled": 6144, "gymnasium": 32}  # whose generations take over a second


def speeds(on_ray: list[str]) -> None:
    header(
        "Back end",
        "Population",
        "Seconds a generation",
        "Local steps a second",
        "On Ray",
        "Median of ratios",
        "Their range",
    )
    for backend, population in POPULATIONS.items():
        settings = [*CHEETAH, f"backend={backend}", f"strategy.population={population}", "stop.generations=6"]
        rounds = []
        for _ in range(7):
            with trained(*settings, "workers=2") as near, trained(*settings, *on_ray) as far:
                assert near.summary["score"] == far.summary["score"]
                rounds.append((near.steps_per_second, far.steps_per_second, near.summary["seconds"] / 6))
        local, remote, seconds = map(median, zip(*rounds, strict=True))
        ratios = [on_cluster / here for here, on_cluster, _ in rounds]
        figures = (f"{seconds:.1f}", f"{local:,.0f}", f"{remote:,.0f}", f"{median(ratios):.0%}")
        row(backend, f"{population:,}", *figures, f"{min(ratios):.0%} to {max(ratios):.0%}")


@contextlib.contextmanager
def started(*settings: str) -> Iterator[Learner]:
    with contextlib.closing(build_learner(compose(settings), workers=1)) as learner:
        learner.start()
        learner.step()
        yield learner


def traffic(on_ray: list[str], bytes_so_far: Callable[[], int]) -> None:
    header("Hidden layers", "Bytes of the centre", "Population", "Population × centre", "Bytes a generation")
    for hidden, size in (("[16]", 81), ("[500,500]", 253_001)):
        for population in (64, 1024, 16_384)[: 3 if size < 1000 else 2]:
            settings = f"env=pendulum env.max_steps=20 policy.hidden={hidden} strategy.population={population}"
            with started(*settings.split(), "rollout.episodes=1", "backend=gymnasium", *on_ray) as learner:
                before = bytes_so_far()
                for _ in range(5):
                    learner.step()
                sent = (bytes_so_far() - before) / 5
            row(hidden, f"{4 * size:,}", f"{population:,}", f"{4 * size * population:,}", f"{sent:,.0f}")


def driver_seconds(work: Callable[[], object], repeats: int) -> tuple[float, float]:
    """For one call: the wall time, and the processor time of the run's process and its helper."""
    processes = [psutil.Process(), *(p for p in psutil.Process().children() if "worker_main" in str(p.cmdline()))]

    def clocks() -> tuple[float, float]:
        return time.perf_counter(), sum(sum(process.cpu_times()[:2]) for process in processes)

    before = clocks()
    for _ in range(repeats):
        work()
    wall, processor = ((end - start) / repeats for start, end in zip(before, clocks(), strict=True))
    return wall, processor


def costs(address: str, on_ray: list[str]) -> None:
    with contextlib.closing(RayPool(Destination(address, 30, {}, 2), dict)) as pool:
        pool.start()

        def empty_tasks(count: int) -> None:
            pool.map("get", [(pool.share(pool.count), pool.share(None))] * count)

        generation, _ = driver_seconds(functools.partial(empty_tasks, 2), 200)
        task = driver_seconds(functools.partial(empty_tasks, 4000), 3)[1] / 4000
    with started(*CHEETAH, "strategy.population=1e5", "env.max_steps=1", *on_ray) as learner:
        member = driver_seconds(learner.step, 10)[1] / 1e5
    header("Cost", "Measured")
    row("a generation of two empty tasks, in wall time", f"{generation * 1e3:.1f} ms")
    row("each task, in the driver's processor time", f"{task * 1e3:.2f} ms")
    row("each member, in the driver's processor time", f"{member * 1e6:.1f} µs")


def main() -> None:
    subprocess.run([sys.executable, TESTS / "isolated.py", sys.executable, "-m", __name__], cwd=ROOT, check=True)


if __name__ == "__main__":
    sys.path.append(str(TESTS))
    os.environ.setdefault("EVORUN_CACHE", platformdirs.user_cache_dir("evorun"))  # the cluster has a home of its own
    loopback = importlib.import_module("loopback")
    with loopback.two_nodes() as cluster:
        ray_at = ["cluster=ray", f"cluster.address={cluster.address}"]
        speeds(ray_at)
        print()
        traffic(ray_at, loopback.loopback_bytes)
        print()
        costs(cluster.address, ray_at)
