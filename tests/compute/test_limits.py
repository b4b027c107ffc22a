"""The memory and the cores that control groups leave, read from files laid out as the kernel's."""

from pathlib import Path

import pytest
from helpers import refused

from evorun.compute import cgroups
from evorun.compute.memory import require_memory
from evorun.compute.threads import usable_cores
from evorun.support.errors import UsageError

MB = 10**6
JOB = "slurm/job_7"
STEP = f"{JOB}/step_0/task_0"


def version_2(limit=None, used=0, cached=0, quota=None):
    return {
        "memory.max": limit or "max",
        "memory.current": used,
        "memory.stat": f"file {cached + MB}\nshmem {MB}\nactive_file {cached // 2}\ninactive_file {cached // 2}",
        "cpu.max": f"{quota or 'max'} 100000",
    }


def version_1(limit=None, used=0, cached=0, quota=None):
    return {
        "memory.limit_in_bytes": limit or 9223372036854771712,
        "memory.usage_in_bytes": used,
        "memory.stat": f"inactive_file 0\ntotal_active_file {cached // 2}\ntotal_inactive_file {cached // 2}",
        "cpu.cfs_quota_us": quota or -1,
        "cpu.cfs_period_us": 100000,
    }


@pytest.fixture(params=[version_1, version_2])
def join_groups(request, monkeypatch):
    """`groups` are by their paths below the mount, which shows the hierarchy from `root` down."""
    monkeypatch.setattr(cgroups, "_PROCESS", Path("proc"))
    monkeypatch.setattr("os.sched_getaffinity", lambda _: range(8), raising=False)

    def join(own, groups, root="/"):
        mount, old = f"{Path.cwd()}/c\\040g", request.param is version_1
        files = {
            "proc/cgroup": f"5:pids:/other\n4:cpu,memory:{own}\n0::/" if old else f"0::{own}",
            "proc/mountinfo": "22 1 8:1 / / rw shared:1 - ext4 /dev/sda1 rw\n"
            + f"30 22 0:26 {root} {mount} rw shared:4 - {'cgroup cgroup rw,cpu,memory' if old else 'cgroup2 none rw'}",
        }
        for group, settings in groups.items():
            files |= {f"c g/{group}/{name}": text for name, text in request.param(**settings).items()}
        for name, text in files.items():
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            Path(name).write_text(f"{text}\n")

    return join


def assert_room(size):
    require_memory([("it", size)])
    with pytest.raises(UsageError, match="Shrink it"):
        require_memory([("it", size + 1)])


def test_the_tightest_ancestor_counts_less_its_use_but_not_its_cache(join_groups):
    groups = {
        STEP: {"limit": 80 * MB, "used": 10 * MB},
        f"{JOB}/step_0": {},
        JOB: {"limit": 100 * MB, "used": 90 * MB, "cached": 40 * MB, "quota": 250000},
        "slurm": {"limit": 500 * MB, "used": 100 * MB, "quota": 600000},
        "slurm/job_8": {"limit": MB, "quota": 1000},
    }
    join_groups(f"/{STEP}", groups)
    assert_room(50 * MB)
    assert usable_cores() == 3


@pytest.mark.parametrize(("own", "root"), [("/", "/"), ("/docker/abc", "/docker/abc")])
def test_a_container_sees_its_group_at_the_top(join_groups, own, root):
    join_groups(own, {".": {"limit": 70 * MB, "used": 10 * MB, "quota": 50000}}, root)
    assert_room(60 * MB)
    assert usable_cores() == 1


@pytest.mark.parametrize(("own", "root"), [("/../host", "/"), ("/host", "/docker/abc")])
def test_the_limits_of_a_group_that_the_process_is_not_in_do_not_count(join_groups, own, root):
    join_groups(own, {".": {"limit": MB, "quota": 50000}}, root)
    require_memory([("it", 2 * MB)])
    assert usable_cores() == 8


def test_a_run_too_large_for_its_job_is_refused(join_groups):
    join_groups(f"/{STEP}", {JOB: {"limit": 300 * MB}})
    assert "0.3 GB is available" in refused("train strategy.population=1e6 stop.generations=1")


def test_a_system_without_control_groups_has_no_such_limit(monkeypatch):
    monkeypatch.setattr(cgroups, "_PROCESS", Path("none"))
    assert [*cgroups.free_bytes(), *cgroups.core_quotas()] == []
