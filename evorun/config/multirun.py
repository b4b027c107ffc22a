"""Launching a sweep's jobs through Hydra's multirun, and so through its launcher plugins."""

import importlib.util
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import hydra
from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.types import Override
from hydra.errors import HydraException

from evorun.config.compose import GROUPS, PACKAGE
from evorun.support.errors import UsageError, install_hint

_FOLDER_VARIABLE = "EVORUN_SWEEP_FOLDER"  # a path inside an override would have to fit Hydra's grammar
_FIXED = (
    "hydra.sweep.dir=${oc.env:" + _FOLDER_VARIABLE + "}",
    "hydra.output_subdir=null",
    "hydra/job_logging=none",
    "hydra/hydra_logging=none",
)


def simultaneous_jobs(for_hydra: list[Override], cores: int) -> int:
    """How many jobs the chosen launcher runs at once. Refuses launcher settings that Hydra would."""
    for override in for_hydra:
        if not override.key_or_group.startswith(("hydra/launcher", "hydra.launcher.")):
            raise UsageError(
                f"{override.key_or_group} is not supported; only the launcher can be set. --out names the folder."
            )
        if override.value() == "joblib" and not importlib.util.find_spec("joblib"):
            raise UsageError(f"The joblib launcher is not installed. {install_hint('joblib')}")
    try:
        with hydra.initialize_config_module(PACKAGE, version_base="1.3"):
            tree = hydra.compose("config", [str(o.input_line) for o in for_hydra], return_hydra_config=True)
    except HydraException as error:
        raise UsageError(str(error).splitlines()[0]) from error
    launcher = tree.hydra.launcher
    if launcher.get("backend") not in (None, "loky") or launcher.get("require") or launcher.get("prefer") == "threads":
        raise UsageError("Jobs need processes of their own: keep hydra.launcher.backend at loky.")
    jobs: int = launcher.get("n_jobs", 1)
    if jobs == 0:
        raise UsageError("hydra.launcher.n_jobs cannot be 0. Use a count, or -1 for all cores.")
    return jobs if jobs > 0 else max(1, cores + 1 + jobs)


def launch(for_jobs: list[Override], for_hydra: list[Override], folder: Path, job: Callable[[int], None]) -> None:
    """Call `job(number)` for each job of the sweep, wherever the launcher puts it."""

    def task(_config: Any) -> None:
        job(HydraConfig.get().job.num)

    # Our own checks have passed, so Hydra need not know a key already, as it would not one in `env.kwargs`.
    lines = [("" if o.key_or_group in GROUPS else "++") + str(o.input_line).lstrip("+") for o in for_jobs]
    os.environ[_FOLDER_VARIABLE] = str(folder.absolute())
    own_arguments = sys.argv
    sys.argv = ["evorun", "--multirun", *_FIXED, *(str(o.input_line) for o in for_hydra), *lines]
    try:
        hydra.main(config_path=f"pkg://{PACKAGE}", config_name="config", version_base="1.3")(task)()
    finally:
        sys.argv = own_arguments
