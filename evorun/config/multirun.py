"""Launching a sweep's jobs through Hydra's multirun, and so through its launcher and sweeper plugins."""

import math
import os
import re
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import hydra
from hydra.core.config_store import ConfigStore
from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.types import Override
from hydra.errors import HydraException
from omegaconf import OmegaConf

from evorun.config.compose import PACKAGE
from evorun.config.overrides import GROUPS, Setting, is_for_hydra, parse_override, refuse_unsupported
from evorun.config.search import for_optuna, with_whole_intervals
from evorun.support.errors import RunError, UsageError, require_extra

_FOLDER_VARIABLE = "EVORUN_SWEEP_FOLDER"  # a path inside an override would have to fit Hydra's grammar
_GPUS_VARIABLE = "CUDA_VISIBLE_DEVICES"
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

    def __init__(self, texts: list[str], from_file: Sequence[Setting] = ()) -> None:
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
        for name in ("n_trials", "n_jobs", "max_batch_size"):
            if (count := self._sweeper.get(name)) is not None and count < 1:
                raise UsageError(f"hydra.sweeper.{name} cannot be {count}: it should be at least 1.")
        self._job_lines = [str(override.input_line).lstrip("+") for override in self.for_jobs]
        if self.is_search:
            on_grid = self._tree.hydra.runtime.choices.get("hydra/sweeper/sampler") == "grid"
            self.for_jobs = with_whole_intervals(self.for_jobs, list(from_file))
            self._job_lines = [for_optuna(override, on_grid) for override in self.for_jobs]

    @property
    def is_search(self) -> bool:
        """Whether the sweeper picks each job's settings as it goes, unlike a grid's, which are known at once."""
        return bool(self._tree.hydra.runtime.choices["hydra/sweeper"] != "basic")

    @property
    def launcher(self) -> str:
        return str(self._tree.hydra.runtime.choices["hydra/launcher"])

    @property
    def runs_elsewhere(self) -> bool:
        return self.launcher == "submitit_slurm"

    def simultaneous_jobs(self, jobs: int, cores: int) -> int:
        """How many share this machine."""
        batch = self._sweeper.get("n_jobs", 1) if self.is_search else self._sweeper.get("max_batch_size") or jobs
        if self.launcher == "submitit_local":
            return int(batch)
        asked: int = self._launcher.get("n_jobs", 1)
        return int(min(batch, asked if asked > 0 else max(1, cores + 1 + asked)))

    def launch(self, folder: Path, job: Callable[[int, list[str]], float | None]) -> None:
        """Call `job(number, overrides)` for each job, wherever the launcher puts it. It returns its score."""

        is_local = self.launcher == "submitit_local"
        written = [str(override.input_line).lstrip("+").partition("=")[0] for override in self.for_jobs]
        gpus = os.environ.get(_GPUS_VARIABLE)

        def task(_config: Any) -> float:
            if is_local:  # which hides the GPUs that the sweep was checked with
                os.environ.pop(_GPUS_VARIABLE, None)
                os.environ.update({} if gpus is None else {_GPUS_VARIABLE: gpus})
            running = HydraConfig.get()
            lines = (line.lstrip("+") for line in running.overrides.task)
            # Optuna puts fixed values last, where a whole list would undo the item that is searched.
            score = job(running.job.num, sorted(lines, key=lambda line: written.index(line.partition("=")[0])))
            return -math.inf if score is None or math.isnan(score) else score  # a search learns to avoid failures

        os.environ[_FOLDER_VARIABLE] = str(folder.absolute())
        os.environ["HYDRA_FULL_ERROR"] = "1"  # or it prints and exits, even for an error that a signal has caused
        own_arguments = sys.argv
        sys.argv = ["evorun", "--multirun", *_FIXED, *self._for_hydra, *self._declared_lines()]
        try:
            hydra.main(config_path=f"pkg://{PACKAGE}", config_name="sweep", version_base="1.3")(task)()
        except HydraException as error:
            raise RunError(f"Hydra cannot run this sweep: {error}") from error
        finally:
            sys.argv = own_arguments

    def _declared_lines(self) -> list[str]:
        """Our own checks have passed, so Hydra must take keys that its groups lack.

        `++` would do for all, but ends up in a search's results. So the swept keys are declared in a root of their own.
        """
        root, lines = OmegaConf.create({"defaults": ["config", "_self_"]}), []
        for override, line in zip(self.for_jobs, self._job_lines, strict=True):
            key = override.key_or_group
            is_swept = key not in GROUPS and override.is_sweep_override()
            if is_swept and not re.search(r"\.[0-9]|\[", key):  # a list's item cannot be declared
                OmegaConf.update(root, key, None)
            lines.append(line if is_swept or key in GROUPS else f"++{line}")
        ConfigStore.instance().store("sweep", root)
        return lines


def _hydra_lines(overrides: list[Override]) -> list[str]:
    defaults: list[str] = []
    for override in overrides:
        key = override.key_or_group
        refuse_unsupported(override)
        if "/" in key and (plugin := str(override.value())) in _PLUGINS:
            extra, module = _PLUGINS[plugin]
            require_extra(extra, f"hydra_plugins.{module}")
            defaults += _BETTER_DEFAULTS.get(plugin, ())
    return [*defaults, *(str(override.input_line) for override in overrides)]
