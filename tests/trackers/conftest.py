"""MLflow and W&B call home by default, so these tests run only where there is nowhere to call."""

import psutil
import pytest


def pytest_sessionstart():
    if {name for name, status in psutil.net_if_stats().items() if status.isup} - {"lo"}:
        pytest.exit("Run these with make test-trackers, which isolates them from the network.", returncode=2)


@pytest.fixture(autouse=True)
def _offline(monkeypatch, tmp_path):
    for name in ("MLFLOW_TRACKING_URI", "MLFLOW_EXPERIMENT_NAME", "WANDB_DIR", "WANDB_PROJECT"):
        monkeypatch.delenv(name, raising=False)
    for name in ("CONFIG", "CACHE", "DATA"):
        monkeypatch.setenv(f"WANDB_{name}_DIR", str(tmp_path / "wandb-home"))
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    monkeypatch.setenv("WANDB_ERROR_REPORTING", "false")
    monkeypatch.setenv("WANDB_MODE", "offline")
