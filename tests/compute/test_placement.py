"""What devices and clusters need that shows without either. tests/gpu and tests/cluster have the rest."""

import os
import shutil
import sys
from pathlib import Path

import pytest
import torch
from helpers import ROOT, SMALL, evorun, finish, launch, refused, summary

from evorun.compute.cluster import shipping
from evorun.compute.placement import Compute
from evorun.config.compose import compose
from evorun.config.overrides import single_run_settings
from evorun.config.resuming import as_written, with_overrides
from evorun.config.showing import to_yaml
from evorun.config.yaml_files import read_yaml
from evorun.support.errors import UsageError

RAY = "cluster=ray cluster.address"


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ("device=gpu", "cpu, cuda or cuda:N"),
        ("device=0", "cpu, cuda or cuda:N"),
        ("device=cuda:999", "device=cuda:999"),
        ("cluster=rey", "Did you mean ray?"),
        ("cluster=ray", "needs cluster.address"),
        ("cluster.address=head:6379", "Add cluster=ray"),
        (f"{RAY}=local", "HOST:PORT"),
        (f"{RAY}=ray://head:10001", "HOST:PORT"),
        (f"{RAY}=head", "HOST:PORT"),
        (f"{RAY}=head:99999", "HOST:PORT"),
        (f"{RAY}=a..b:6379", "HOST:PORT"),
        (f"{RAY}=auto cluster.timeout=1e10", "cluster.timeout"),
        *((f"cluster.files=['{name}']", "relative paths") for name in ("", ".", "../x", "a/../..", "/etc", "~/x")),
        (f"{RAY}=auto", "RAY_ADDRESS cannot be 'local'"),
        (f"{RAY}=auto cluster.files=[gone.txt]", "gone.txt, which does not exist"),
    ],
)
def test_what_cannot_work_is_refused(settings, words, monkeypatch):
    monkeypatch.setenv("RAY_ADDRESS", "local")
    assert words in refused(f"train {settings}")


@pytest.mark.skipif(torch.cuda.is_available(), reason="there is a GPU")
def test_cuda_without_a_gpu_is_refused_everywhere():
    assert "or use device=cpu" in refused("train device=cuda")
    assert "or use device=cpu" in refused("train -m device=cuda seed=0,1")
    evorun(f"train {SMALL} stop.generations=1 --out run")
    before = Path("run/config.yaml").read_text()
    assert "or use device=cpu" in refused("resume run device=cuda stop.generations=2")
    assert "or use --device cpu" in refused("eval run --device cuda")
    assert Path("run/config.yaml").read_text() == before


def test_moving_a_finished_sweep_loses_no_score():
    evorun(f"train -m {SMALL} seed=0,1 stop.generations=1 --out sweep")
    before = [Path("sweep/1", name).read_text() for name in ("summary.json", "config.yaml")]
    assert "cuda:999" in refused("resume sweep device=cuda:999")
    assert "gone.txt" in refused(f"resume sweep {RAY}=auto cluster.files=[gone.txt]")
    assert [Path("sweep/1", name).read_text() for name in ("summary.json", "config.yaml")] == before
    evorun("resume sweep workers=1")
    assert Path("sweep/1/summary.json").read_text() == before[0]


SLURM = {
    "sbatch": """
        cp "$1" submitted
        last=$(sed -n 's/^#SBATCH --array=0-\\([0-9]*\\).*/\\1/p' "$1")
        for task in $(seq 0 "$last"); do
            export SLURM_ARRAY_JOB_ID=7 SLURM_ARRAY_TASK_ID=$task SLURM_JOB_ID=7$task
            (bash submitted; echo "7_$task|COMPLETED|node" >> accounts) > "node-$task.log" 2>&1 &
        done
        echo Submitted batch job 7""",
    "srun": 'while [ "${1#-}" != "$1" ]; do [ "$1" = --unbuffered ] || shift; shift; done; exec "$@"',
    "sacct": "echo 'JobID|State|NodeList'; touch accounts; cat accounts",
    "scancel": "",
}


def test_a_slurm_sweep_for_gpus_is_submitted_from_a_machine_without_one(monkeypatch):
    Path("bin").mkdir()
    for name, script in SLURM.items():
        Path("bin", name).write_text(f"#!/bin/sh\n{script}\n")
        Path("bin", name).chmod(0o755)
    monkeypatch.setenv("PATH", str(Path("bin").absolute()), prepend=os.pathsep)
    launcher = "hydra/launcher=submitit_slurm hydra.launcher.gpus_per_node=1"
    finish(launch(f"train -m {SMALL} seed=0,1 device=cuda:999 {launcher} --out sweep"), code=1)
    assert "#SBATCH --gpus-per-node=1" in Path("submitted").read_text()
    for job in (0, 1):  # only the node finds that it lacks the GPU
        assert f"job {job} (seed={job}) failed" in Path(f"node-{job}.log").read_text()
        assert "cuda:999" in summary(f"sweep/{job}")["error"]


def test_listed_files_keep_their_places_through_a_local_resume_and_from_another_folder(monkeypatch):
    for name in ("x", "y"):
        Path("data", name).mkdir(parents=True)
        Path("data", name, "level.txt").touch()
    line = f"{RAY}=head:6379 cluster.files=[data/x/level.txt,data/y] cluster.timeout=5"
    file, here = Path("config.yaml").absolute(), Path.cwd()
    file.write_text(to_yaml(compose(line.split())))
    monkeypatch.chdir("data")
    for overrides in ("cluster=local", f"{RAY}=other:6379"):
        config = with_overrides(as_written(read_yaml(file)), single_run_settings(overrides.split()))
        file.write_text(to_yaml(config))
    files = {Path(name): here / name for name in ("data/x/level.txt", "data/y")}
    assert Compute(config, 1)._destination(3) == ("other:6379", 5, files, 3)


@pytest.fixture
def project(tmp_path, monkeypatch):
    files = {
        "my_pack/__init__.py": "import numpy, by_statement",
        "my_pack/levels/one.txt": "",
        "my_pack/.token": "",
        "my_pack/inner.py": "def late():\n    from late_one import thing",
        "by_statement.py": "",
        "late_one.py": "",
        "by_name.py": "",
        "unrelated.py": "",
        "numpy/notes.txt": "",
    }
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)
    Path("my_pack/loop").symlink_to("..")
    monkeypatch.syspath_prepend(tmp_path)
    __import__("by_name")
    yield {Path(path.name): path for path in shipping.own_modules(["my_pack.inner:Env-v0", "gymnasium.wrappers.X"])}
    del sys.modules["by_name"]


def test_only_the_users_imported_code_is_shipped(project):
    shipping.stage(project, Path("staged"))
    assert {str(file.relative_to("staged")) for file in Path("staged").rglob("*") if file.is_file()} == {
        *("my_pack/__init__.py", "my_pack/inner.py", "my_pack/levels/one.txt"),
        *("by_statement.py", "late_one.py", "by_name.py"),
    }


def test_too_much_to_ship_names_the_largest_file(project, monkeypatch):
    shutil.copy(ROOT / "README.md", "my_pack/large.bin")
    monkeypatch.setattr(shipping, "MAX_BYTES", 1000)
    with pytest.raises(UsageError, match=r"large\.bin"):
        shipping.stage(project, Path("staged"))
