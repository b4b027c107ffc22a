"""Launching a sweep's jobs through Hydra's multirun, and so through its launcher and sweeper plugins."""

import math
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import hydra
from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.types import Override
from hydra.errors import HydraException
from omegaconf import OmegaConf

from evorun.config.compose import GROUPS, PACKAGE
from evorun.config.overrides import is_for_hydra, parse_override
from evorun.support.errors import UsageError
from evorun.support.imports import require_extra

_FOLDER_VARIABLE = "EVORUN_SWEEP_FOLDER"  # a path inside an override would have to fit Hydra's grammar
_FIXED = (
    "hydra.sweep.dir=${oc.env:" + _FOLDER_VARIABLE + "}",
    "hydra.output_subdir=null",
    "hydra/job_logging=none",
    "hydra/hydra_logging=none",
)
# The plugins' own defaults would seek the lowest score, and give up at the first time limit.
_BETTER_DEFAULTS = {
    "optuna": ("hydra.sweeper.direction=maximize",),
    "submitit_slurm": ("hydra.launcher.max_num_timeout=10",),
}
_PLUGINS = {
    "joblib": ("joblib", "hydra_joblib_launcher"),
    "optuna": ("optuna", "hydra_optuna_sweeper"),
    "submitit_local": ("slurm", "hydra_submitit_launcher"),
    "submitit_slurm": ("slurm", "hydra_submitit_launcher"),
}


class Multirun:
    """A sweep's command line. Making one refuses the launcher and sweeper settings that Hydra would."""

    def __init__(self, texts: list[str]) -> None:
        overrides = [parse_override(text, sweeping=True) for text in texts]
        # As in a single run, the last value given for a key is the one that counts.
        self.for_jobs = list({o.key_or_group: o for o in overrides if not is_for_hydra(o)}.values())
        self._for_hydra = _hydra_lines([override for override in overrides if is_for_hydra(override)])
        try:
            with hydra.initialize_config_module(PACKAGE, version_base="1.3"):
                self._tree = hydra.compose("config", self._for_hydra, return_hydra_config=True)
        except HydraException as error:
            raise UsageError(str(error).splitlines()[0]) from error
        self._launcher, self._sweeper = self._tree.hydra.launcher, self._tree.hydra.sweeper
        if dict(self._sweeper.get("sampler") or {}).get("seed", 0) is None:  # so that a search repeats
            self._for_hydra.append("hydra.sweeper.sampler.seed=0")
        if self._launcher.get("backend") not in (None, "loky") or self._launcher.get("prefer") == "threads":
            raise UsageError("Jobs need processes of their own: keep hydra.launcher.backend at loky.")
        if self._launcher.get("n_jobs") == 0:
            raise UsageError("hydra.launcher.n_jobs cannot be 0. Use a count, or -1 for all cores.")

    @property
    def is_search(self) -> bool:
        """Whether the sweeper picks each job's settings as it goes, unlike a grid's, which are known at once."""
        return bool(self._tree.hydra.runtime.choices["hydra/sweeper"] != "basic")

    @property
    def runs_elsewhere(self) -> bool:
        return bool(self._tree.hydra.runtime.choices["hydra/launcher"] == "submitit_slurm")

    def simultaneous_jobs(self, jobs: int, cores: int) -> int:
        """How many share this machine."""
        batch = self._sweeper.get("n_jobs", 1) if self.is_search else self._sweeper.get("max_batch_size") or jobs
        if self._tree.hydra.runtime.choices["hydra/launcher"] == "submitit_local":
            return int(batch)
        asked: int = self._launcher.get("n_jobs", 1)
        return int(min(batch, asked if asked > 0 else max(1, cores + 1 + asked)))

    def launch(self, folder: Path, job: Callable[[int, list[str]], float | None]) -> None:
        """Call `job(number, overrides)` for each job, wherever the launcher puts it. It returns its score."""

        def task(_config: Any) -> float:
            running = HydraConfig.get()
            score = job(running.job.num, [line.lstrip("+") for line in running.overrides.task])
            return -math.inf if score is None or math.isnan(score) else score  # a search learns to avoid failures

        os.environ[_FOLDER_VARIABLE] = str(folder.absolute())
        own_arguments = sys.argv
        sys.argv = ["evorun", "--multirun", *_FIXED, *self._for_hydra, *map(self._job_line, self.for_jobs)]
        try:
            hydra.main(config_path=f"pkg://{PACKAGE}", config_name="config", version_base="1.3")(task)()
        finally:
            sys.argv = own_arguments

    def _job_line(self, override: Override) -> str:
        """Our own checks have passed, so `++` makes Hydra take a key that its groups may lack."""
        key, line = override.key_or_group, str(override.input_line).lstrip("+")
        regrouped = any(other.key_or_group == key.partition(".")[0] for other in self.for_jobs)
        known = key in GROUPS or (
            not regrouped and OmegaConf.select(self._tree, key, throw_on_resolution_failure=False)
        )
        return line if known else f"++{line}"


def _hydra_lines(overrides: list[Override]) -> list[str]:
    defaults: list[str] = []
    for override in overrides:
        key = override.key_or_group
        if not key.replace("/", ".").startswith(("hydra.launcher", "hydra.sweeper")) or ".params" in key:
            raise UsageError(f"{key} is not supported. Give values to sweep as overrides, and the folder with --out.")
        if "/" in key and (plugin := str(override.value())) in _PLUGINS:
            extra, module = _PLUGINS[plugin]
            require_extra(extra, f"hydra_plugins.{module}")
            defaults += _BETTER_DEFAULTS.get(plugin, ())
    return [*defaults, *(str(override.input_line) for override in overrides)]
