import contextlib
import json
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import gymnasium
import psutil
import pytest
from helpers import (
    ROOT,
    SMALL,
    TOY,
    all_gone,
    evorun,
    finish,
    hang_after_three_rows,
    hanging_workers,
    launch,
    outcome,
    refused,
    rows,
    summary,
    wait_for_rows,
    wait_until,
)
from loopback import loopback_bytes

from evorun.compute.cluster import pool
from evorun.config.compose import compose
from evorun.runs.assembly import build_learner
from evorun.support.errors import RunError

GAME = "env=tic_tac_toe env.opponent=random policy.hidden=[8] eval.episodes=20 eval.score_episodes=2"


@pytest.mark.parametrize(
    "settings",
    [
        "strategy.population=600 eval.episodes=300 eval.score_episodes=1",
        f"{SMALL} strategy=ga workers=1",
        f"{SMALL} strategy=pgpe policy=lstm env.max_steps=10 backend=gymnasium",
        f"{GAME} strategy.games=8 strategy.lockstep=2 strategy.simulations=4 strategy.match_simulations=2",
        f"{SMALL} strategy=erl strategy.population=3 env.max_steps=10 strategy.warm_up_steps=100 policy.hidden=[8]",
    ],
    ids=["compiled", "dense", "gymnasium", "self-play", "erl"],
)
def test_results_equal_a_local_runs_bit_for_bit(ray_at, settings):
    assert "Joined the Ray cluster" in evorun(f"train {settings} stop.generations=5 {ray_at} --out far").stderr
    evorun(f"train {settings} stop.generations=5 --out near")
    assert outcome("far") == outcome("near")
    assert len(evorun("compare far near --json").stdout.split('"runs"')) == 2  # one group


@pytest.mark.parametrize(
    ("env_id", "backend", "more"),
    [
        ("quadrotor:Quadrotor-v0", "compiled", "+env.vary.mass=[0.8,1.2] env.action_noise=0.1"),
        ("quadrotor_gym:GymQuadrotor-v0", "vector", "rollout.batch=2"),
        ("quadrotor:Quadrotor-v0", "compiled", "strategy=map_elites strategy.measures=distance strategy.climbers=4"),
    ],
)
def test_an_own_compiled_or_vector_task_reaches_the_workers(ray_at, env_id, backend, more):
    shutil.copy(ROOT / "docs/examples" / f"{env_id.partition(':')[0]}.py", ".")
    train = f"train {TOY} env.id={env_id} {more} env.max_steps=20 stop.generations=3"
    evorun(f"{train} {ray_at} --out far")
    evorun(f"{train} --out near")
    assert summary("far")["backend"] == backend
    assert outcome("far") == outcome("near")


def test_a_slow_generation_is_abandoned_on_time_and_the_cluster_still_scores(ray_at):
    shutil.copy(ROOT / "tests/data/ailing_envs.py", ".")
    slow = "env.id=ailing_envs:Corridor-v0 +env.kwargs.pause=0.1 env.max_steps=2 strategy.population=2000"
    said = evorun(f"train {TOY} {slow} stop.seconds=1 {ray_at} --out run").stderr
    assert 0 < int(re.search(r"Generation 1 was cut short by stop.seconds, after (\d+) of 2000", said)[1]) < 2000
    assert (summary("run")["status"], summary("run")["score"]) == ("finished", -2)


def test_an_own_model_reaches_the_workers(ray_at):
    model = Path(gymnasium.__file__).parent / "envs/mujoco/assets/inverted_pendulum.xml"
    Path("own.xml").write_text(model.read_text().replace("0 0 -9.81", "0 0 -3"))
    train = f"train {TOY} env.id=InvertedPendulum-v5 env.kwargs.xml_file=own.xml env.max_steps=20 stop.generations=2"
    evorun(f"{train} --out near")
    process = launch(f"{train} {ray_at} --out far")
    wait_until(Path("far/config.yaml").exists)
    Path("own.xml").unlink()  # as on a node with a disk of its own
    finish(process)
    assert outcome("far") == outcome("near")


def test_es_sends_the_centre_once_a_node_whatever_the_population(ray_at):
    sent = {}
    for population in (8, 256):
        line = f"env=pendulum env.max_steps=2 policy.hidden=[500,500] strategy.population={population} {ray_at}"
        config = compose(f"{line} rollout.episodes=1 backend=gymnasium".split())
        with contextlib.closing(build_learner(config, workers=1)) as learner:
            learner.start()
            before = loopback_bytes()
            for _ in range(5):
                learner.step()
            sent[population] = (loopback_bytes() - before) / 5
    centre = 4 * 253_001
    assert 0 < sent[8] < 1.3 * centre
    assert 0.5 * centre < sent[256] < 1.3 * centre  # the driver's own node reads it from shared memory


class Far:
    """A run of the user's own environment."""

    def __init__(self, folder, ray_at):
        for name in ("toy_envs.py", "far_envs.py"):
            shutil.copy(ROOT / "tests/data" / name, folder)
        for name, text in {"late_helper.py": "", "bonus.txt": "2", "secrets.py": "", ".env": "KEY=1"}.items():
            Path(folder, name).write_text(text)
        self.signs = folder / "signs"
        self.signs.mkdir()
        self.train = f"train {TOY} env.id=far_envs:Far-v0 env.kwargs.signs={self.signs}"
        self.on_ray = f"{ray_at} cluster.files=[bonus.txt]"

    def launch(self, line):
        variables = {name: value for name, value in os.environ.items() if name not in pool.OFFLINE}  # evorun's to set
        return launch(line, env=variables)

    def start(self, more=""):
        process = self.launch(f"{self.train} {self.on_ray} stop.generations=1e9 {more} --out run")
        wait_for_rows("run", 3)
        return process

    def start_and_hang(self, more=""):
        hang_after_three_rows("run", self.signs)
        return self.start(more), hanging_workers(2, self.signs)

    def go_on_for_a_while(self, process):
        (self.signs / "hang").unlink()
        wait_for_rows("run", len(rows("run")) + 3)
        process.send_signal(signal.SIGTERM)
        finish(process, 143)

    def assert_resumes_as_if_undisturbed(self, *places):
        for place in places:
            generations = len(rows("run")) + 2
            finish(self.launch(f"resume run {place} stop.generations={generations}"))
        finish(self.launch(f"{self.train} stop.generations={generations} --out whole"))
        assert outcome("run") == outcome("whole")


@pytest.fixture
def far(tmp_path, ray_at):
    return Far(tmp_path, ray_at)


def test_own_code_and_nothing_else_reaches_workers_and_a_dead_one_changes_no_bit(far, tmp_path):
    process, workers = far.start_and_hang()
    for worker in workers:
        folder = Path((far.signs / f"folder-{worker.pid}").read_text())
        assert folder != tmp_path
        arrived = {path.name for path in folder.iterdir()} - {"__pycache__"}
        assert arrived == {"far_envs.py", "toy_envs.py", "late_helper.py", "bonus.txt"}
    workers[0].kill()
    far.go_on_for_a_while(process)
    far.assert_resumes_as_if_undisturbed("cluster=local")


@pytest.mark.parametrize(
    ("parent", "variables"),
    [
        ("uv", {}),
        ("sh", {"RAY_RUNTIME_ENV_HOOK": "hooks.upload_all"}),
        ("sh", {"RAY_JOB_CONFIG_JSON_ENV_VAR": json.dumps({"runtime_env": {"working_dir": "."}})}),
    ],
    ids=["uv run", "hook", "job"],
)
def test_rays_own_ways_to_upload_the_folder_are_off(cluster, parent, variables):
    Path(".env").write_text("KEY=1")
    Path("hooks.py").write_text("def upload_all(runtime_env): return {**runtime_env, 'working_dir': '.'}")
    Path("ask.py").write_text(f"""
import os, functools
from evorun.compute.cluster.pool import Destination, RayPool
workers = RayPool(Destination({cluster.address!r}, 30, dict(), 1), functools.partial, os.listdir)
print(workers.map("__call__", [()])[0])
workers.close()
""")
    Path("run").write_text(f"{sys.executable} ask.py; exit")
    # Ray knows uv by the command line of a parent process, so a shell of that name stands for it.
    seen = subprocess.check_output([parent, "run"], executable="sh", env={**os.environ, **variables}, timeout=60)
    assert b"ray_bootstrap_config.yaml" in seen  # the worker is still in its node's own folder
    assert b".env" not in seen


def test_a_dead_node_changes_no_bit(far, cluster):
    process, workers = far.start_and_hang()
    cluster.remove_node(next(iter(cluster.worker_nodes)), allow_graceful=False)
    try:
        wait_until(lambda: any(all_gone([worker]) for worker in workers))
        far.go_on_for_a_while(process)
    finally:
        cluster.add_node()
    far.assert_resumes_as_if_undisturbed("cluster=local")


def test_workers_that_died_idle_cost_a_request_one_retry(cluster, monkeypatch):
    monkeypatch.setattr(pool, "RETRIES", 1)
    with contextlib.closing(pool.RayPool(pool.Destination(cluster.address, 30, {}, 2), psutil.Process)) as workers:
        workers.start()
        victims = [psutil.Process(about["pid"]) for about in workers.map("as_dict", [(["pid"],)] * 2)]
        for victim in victims:
            victim.kill()
        wait_until(lambda: all_gone(victims))
        assert workers.map("is_running", [()]) == [True]


def test_a_killed_driver_frees_the_cluster_and_resumes_here_or_there(far):
    process, workers = far.start_and_hang("checkpoint.every_seconds=0")
    process.kill()
    finish(process, -9)
    wait_until(lambda: all_gone(workers))
    (far.signs / "hang").unlink()
    far.assert_resumes_as_if_undisturbed("", "cluster=local", far.on_ray)


def test_losing_the_connection_saves_and_says_how_to_go_on(far):
    process, _ = far.start_and_hang()
    (driver,) = process.children()
    driver.kill()  # as Ray does to a driver whose own node has died
    assert "Lost the Ray cluster" in finish(process, 1)
    assert summary("run")["generations"] == len(rows("run"))
    (far.signs / "hang").unlink()
    far.assert_resumes_as_if_undisturbed("cluster=local")


def test_ctrl_c_saves_and_ends_stuck_workers(far):
    process, workers = far.start_and_hang()
    process.send_signal(signal.SIGINT)
    assert not re.search(r"Traceback|\.cc:\d", finish(process, 130))  # nor a line of Ray's own log
    assert (summary("run")["status"], summary("run")["generations"]) == ("interrupted", len(rows("run")))
    wait_until(lambda: all_gone(workers))


@pytest.mark.parametrize(("sign", "words"), [("raise", "ZeroDivisionError: the toy broke"), ("crash", "5 times")])
def test_an_environment_that_always_fails_ends_the_run(far, sign, words):
    process = far.start()
    (far.signs / sign).touch()
    assert words in finish(process, 1)
    assert (summary("run")["status"], summary("run")["generations"]) == ("failed", len(rows("run")))


def test_a_node_with_other_versions_is_named(ray_at, monkeypatch):
    monkeypatch.setattr(pool, "installed_versions", lambda: {"gymnasium": "0.1"})
    assert "but the run has 0.1" in evorun(f"train {SMALL} {ray_at} --out run", code=1).stderr


def test_a_node_without_evorun_is_reported_in_plain_text(cluster):
    Path("broken.py").write_text("raise ImportError('not here')")
    destination = pool.Destination(cluster.address, 30, {Path("evorun.py"): Path("broken.py")}, 1)
    with contextlib.closing(pool.RayPool(destination, dict)) as workers, pytest.raises(RunError) as failure:
        workers.start()
    assert re.fullmatch("A node cannot load evorun[^\x1b]*not here[^\x1b]*", str(failure.value))


def test_a_run_waits_for_a_full_cluster_and_takes_the_cpus_that_come_free(far):
    first = far.start()
    second = far.launch(f"{far.train} {far.on_ray} stop.generations=3 --out second")
    assert any("Waiting for a free CPU" in line for line in second.stderr)
    first.send_signal(signal.SIGTERM)
    finish(first, 143)
    finish(second)
    assert [row["return_mean"] for row in rows("second")] == [row["return_mean"] for row in rows("run")[:3]]


def test_a_sweep_finds_the_cluster_by_itself(cluster):
    finish(launch(f"train -m {SMALL} seed=0,1 stop.generations=2 cluster=ray cluster.address=auto --out sweep"))
    evorun(f"train {SMALL} seed=1 stop.generations=2 --out near")
    assert outcome("sweep/1") == outcome("near")


def test_an_address_that_is_no_cluster_is_refused_in_time(cluster):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        address, started = f"127.0.0.1:{silent.getsockname()[1]}", time.monotonic()
        message = refused(f"train cluster=ray cluster.address={address} cluster.timeout=3")
        assert f"{address}: no success within cluster.timeout=3 s" in message
        assert time.monotonic() - started < 30  # Ray alone would go on for minutes
    assert "Connection refused" in refused(f"train cluster=ray cluster.address={address}")
    assert not helpers_left()


def test_a_run_refused_after_joining_leaves_the_cluster(ray_at):
    assert "memory" in refused(f"train strategy.population=1e8 rollout.episodes=1e4 {ray_at}")
    assert not helpers_left()


def helpers_left():
    alive = (child for child in psutil.Process().children() if child.status() != psutil.STATUS_ZOMBIE)
    return [child for child in alive if "evorun.compute.worker_main" in child.cmdline()]
