"""These tests run on a real GPU with EVORUN_TEST_GPU=real, and else on a pretended one."""

import os

import pytest

from evorun.compute.devices import usable_device

REAL = os.environ.get("EVORUN_TEST_GPU") == "real"
if not REAL:
    import pretend_gpu


def pytest_sessionstart():
    if REAL:
        try:
            usable_device("cuda")
        except ValueError as reason:
            pytest.exit(str(reason), returncode=2)


@pytest.fixture(autouse=True)
def gpu():
    if REAL:
        yield "cuda:0"
    else:
        with pretend_gpu.pretending():
            yield "cuda:0"


@pytest.fixture
def real_gpu():
    return REAL


@pytest.fixture
def transfers():
    if REAL:
        pytest.skip("only the pretended GPU counts transfers")
    pretend_gpu.transfers.clear()
    return pretend_gpu.transfers
