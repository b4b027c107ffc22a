"""The limits that Linux's control groups, of either version, put on this process: a container's, or a Slurm job's."""

import contextlib
import math
import os
import re
from collections.abc import Iterator
from pathlib import Path

_PROCESS = Path("/proc/self")
# The files with the limit and the use, and the prefix of the statistics that include a group's descendants.
_MEMORY_FILES = {
    1: ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_"),
    2: ("memory.max", "memory.current", ""),
}
_QUOTA_FILES = {1: ("cpu.cfs_quota_us", "cpu.cfs_period_us"), 2: ("cpu.max",)}


def free_bytes() -> Iterator[int]:
    """For each group with a limit. Cached files count as free, since the kernel drops them first."""
    for version, group in _own_groups("memory"):
        limit_file, use_file, prefix = _MEMORY_FILES[version]
        if (limit := _text(group / limit_file).strip()).isdigit():
            statistics = dict(line.split() for line in _text(group / "memory.stat").splitlines())
            cached = sum(int(statistics.get(prefix + name, 0)) for name in ("active_file", "inactive_file"))
            yield max(0, int(limit) - max(0, int(_text(group / use_file) or 0) - cached))


def core_quotas() -> Iterator[int]:
    """For each group with one, rounded up."""
    for version, group in _own_groups("cpu"):
        words = [word for name in _QUOTA_FILES[version] for word in _text(group / name).split()]
        if len(words) == 2 and words[0].isdigit():
            yield math.ceil(int(words[0]) / int(words[1]))


def _own_groups(controller: str) -> Iterator[tuple[int, Path]]:
    """The version and folder of this process's group, and of its ancestors as far as they are mounted."""
    memberships = [line.split(":", 2) for line in _text(_PROCESS / "cgroup").splitlines()]
    paths = {name: Path(path) for _, names, path in memberships for name in names.split(",")}
    for mount in _text(_PROCESS / "mountinfo").splitlines():
        fields = mount.split(" ")
        version = {"cgroup": 1, "cgroup2": 2}.get(fields[-3])
        if version == 2 or (version == 1 and controller in fields[-1].split(",")):
            path, (root, folder) = paths.get(controller if version == 1 else ""), map(_unescaped, fields[3:5])
            if path and path.is_relative_to(root) and ".." not in (own := path.relative_to(root)).parts:
                yield from ((version, Path(folder, group)) for group in (own, *own.parents))


def _unescaped(field: str) -> str:
    return re.sub(r"\\([0-7]{3})", lambda octal: chr(int(octal[1], 8)), field)


def _text(file: Path) -> str:
    """Empty where there is no such controller, or the system is not Linux."""
    with contextlib.suppress(OSError):
        return os.fsdecode(file.read_bytes())
    return ""
