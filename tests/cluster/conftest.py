import pytest
from loopback import attempts_to_leave, two_nodes

from evorun.compute.cluster import pool


@pytest.fixture(scope="session")
def cluster():
    before = attempts_to_leave()
    with two_nodes() as nodes:
        yield nodes
    assert attempts_to_leave() == before, "something tried to reach an outside address"


@pytest.fixture(autouse=True)
def with_both_workers(monkeypatch):
    """On a slow machine, a pool in this process would else start before its second worker."""
    monkeypatch.setattr(pool, "_PATIENCE_SECONDS", 60)


@pytest.fixture
def ray_at(cluster):
    return f"cluster=ray cluster.address={cluster.address}"
