"""Joining a Ray cluster as a driver. As a program, it tries the address on stdin and exits."""

import logging
import os
import re
import signal
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from evorun.cluster.shipping import stage
from evorun.support.errors import UsageError
from evorun.support.imports import require_extra
from evorun.support.processes import ONE_THREAD, start_module

_HOST_AND_PORT = re.compile(r"(?:\[([\da-fA-F:]+)\]|([\w.-]+)):(\d{1,5})")
# Else a driver connects to a public address to learn its own, which it has from its node anyway.
_OFFLINE = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_USAGE_STATS_ENABLED": "0"}
_ADVICE = "Check it with ray status, on a node of the cluster; evorun must run on one too."


def endpoint(address: str) -> tuple[str, int] | None:
    match = _HOST_AND_PORT.fullmatch(address)
    return (match[1] or match[2], int(match[3])) if match and int(match[3]) < 2**16 else None


def connect(address: str, timeout: float, files: dict[Path, Path]) -> None:
    """The workers' folder will hold `files`, as `stage` takes them."""
    require_extra("ray", "ray")
    os.environ.update(_OFFLINE)
    if address == "auto":
        address = os.environ.get("RAY_ADDRESS") or address
    if address != "auto" and not endpoint(address):  # given "local", Ray would start a cluster
        raise UsageError(f"cluster.address=auto found RAY_ADDRESS={address}, which is not HOST:PORT. Set either.")
    with tempfile.TemporaryDirectory() as folder:
        stage(files, Path(folder))
        _require_reachable(address, timeout)
        handler = signal.getsignal(signal.SIGTERM)
        try:
            _join(address, runtime_env={"env_vars": ONE_THREAD, **({"working_dir": folder} if files else {})})
        finally:
            signal.signal(signal.SIGTERM, handler)  # Ray's would exit without saving


def _join(address: str, **options: Any) -> None:
    import ray

    ray.shutdown()  # a job of a sweep may have been refused after it had connected
    ray.init(address, log_to_driver=False, logging_level=logging.ERROR, **options)


def _require_reachable(address: str, timeout: float) -> None:
    """In a process that can be ended: Ray would keep trying for many minutes, and cannot be interrupted."""
    deadline, failure = time.monotonic() + timeout, f"Cannot join a Ray cluster at {address}"
    if target := endpoint(address):
        try:
            socket.create_connection(target, timeout).close()
        except OSError as error:
            raise UsageError(f"{failure}: {error.strerror or f'no answer in {timeout:g} s'}. {_ADVICE}") from error
    with start_module(__name__) as trial:
        try:
            reason, _ = trial.communicate(address.encode(), max(0, deadline - time.monotonic()))
        except subprocess.TimeoutExpired:
            raise UsageError(f"{failure} within cluster.timeout={timeout:g} s. {_ADVICE}") from None
        finally:
            trial.kill()
    if trial.returncode:
        raise UsageError(f"{failure}: {' '.join(reason.decode().split()).rstrip('.') or 'Ray crashed'}. {_ADVICE}")


if __name__ == "__main__":
    report = os.fdopen(os.dup(1), "w")
    for output in (1, 2):
        os.dup2(os.open(os.devnull, os.O_WRONLY), output)
    try:
        _join(sys.stdin.read())
    except Exception as error:
        print(error, file=report, flush=True)
        sys.exit(1)
