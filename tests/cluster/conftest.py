import pytest
from loopback import attempts_to_leave, two_nodes


@pytest.fixture(scope="session")
def cluster():
    before = attempts_to_leave()
    with two_nodes() as nodes:
        yield nodes
    assert attempts_to_leave() == before, "something tried to reach an outside address"


@pytest.fixture
def ray_at(cluster):
    return f"cluster=ray cluster.address={cluster.address}"
