"""A real Ray cluster of two nodes with one CPU each, which contacts nothing beyond loopback."""

import contextlib
import os
import sys
import tempfile
from pathlib import Path
from unittest import mock

import psutil
from isolated import is_isolated

from evorun.compute.cluster.pool import OFFLINE

assert "ray" not in sys.modules, "Ray reads its switches when it is imported"
os.environ.update(OFFLINE)


@contextlib.contextmanager
def two_nodes():
    assert is_isolated(), "start this through tests/cluster/isolated.py, as make test-cluster does"
    with tempfile.TemporaryDirectory(prefix="ray", dir="/tmp") as home:  # short, for the paths of sockets
        Path(home, "ray_bootstrap_config.yaml").write_text("{}")  # or Ray asks for cloud metadata
        # With usage statistics off, a head still reports that they are off. This address is none, so that fails.
        with mock.patch.dict(os.environ, HOME=home, RAY_TMPDIR=home, RAY_USAGE_STATS_REPORT_URL="nowhere"):
            from ray.cluster_utils import Cluster

            with contextlib.chdir(home):
                cluster = Cluster(initialize_head=True, head_node_args={"include_dashboard": False})
                cluster.add_node()
            try:
                yield cluster
            finally:
                cluster.shutdown()


def loopback_bytes():
    return psutil.net_io_counters(pernic=True)["lo"].bytes_sent


def attempts_to_leave():
    """The kernel counts each connection or packet for which it has no route."""
    names, values = (line.split() for line in Path("/proc/net/snmp").read_text().splitlines()[:2])
    return int(values[names.index("OutNoRoutes")])
