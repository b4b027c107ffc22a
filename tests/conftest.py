import os
import shutil
import signal
import sys
from pathlib import Path

import gymnasium as gym
import pytest
from hypothesis import settings

HERE = Path(__file__).parent
os.environ["EVORUN_CACHE"] = str(HERE.parent / ".pytest_cache" / "kernels")

settings.register_profile("quick", max_examples=30, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, tmp_path_factory, monkeypatch):
    """Also gives pytest its signal handlers back after a command that ran in this process."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path_factory.mktemp("data")))  # where trust is recorded
    handlers = {number: signal.getsignal(number) for number in signal.valid_signals()}
    yield
    for number, handler in handlers.items():
        if handler != signal.getsignal(number):
            signal.signal(number, handler)


@pytest.fixture(autouse=True)
def forgetting_own_modules(tmp_path, monkeypatch):
    """A command that ran in this process leaves a test's modules loaded, and the next test would get those."""
    monkeypatch.setattr(sys, "path", [*sys.path])
    before = set(sys.modules)
    yield
    files = {name: getattr(sys.modules[name], "__dict__", {}).get("__file__") for name in sys.modules.keys() - before}
    own = {name for name, file in files.items() if str(file).startswith((str(tmp_path), str(HERE / "data")))}
    for name in own:
        del sys.modules[name]
    for name, spec in list(gym.registry.items()):
        if {getattr(form, "__module__", "") for form in (spec.entry_point, spec.vector_entry_point)} & own:
            del gym.registry[name]


@pytest.fixture(autouse=True)
def leaving_no_process():
    from helpers import end_launched  # late: evorun must be imported after the variables that conftest files set

    yield
    end_launched()


@pytest.fixture
def own_envs(tmp_path):
    """Puts the module `toy_envs` in the current folder, as a user would have theirs."""
    shutil.copy(HERE / "data" / "toy_envs.py", tmp_path)
