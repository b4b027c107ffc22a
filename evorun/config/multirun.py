"""Launching a sweep's jobs through Hydra's sweeper and launcher plugins."""

import copy
import json
import logging
import math
import os
from collections.abc import Callable
from pathlib import Path, PurePath
from typing import Any, NamedTuple

from hydra._internal.callbacks import Callbacks
from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.types import Glob, Override
from hydra.core.plugins import Plugins
from hydra.errors import HydraException
from hydra.types import HydraContext, RunMode
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from evorun.config.compose import Draft, draft
from evorun.config.files import choices, flat, is_standing_group
from evorun.config.interpolation import escaped
from evorun.config.overrides import expand_sweep, is_for_hydra, parse_override, sample_search, single_run_overrides
from evorun.config.search import for_optuna, with_whole_intervals
from evorun.config.sources import Sources
from evorun.support.errors import RunError, UsageError
from evorun.support.nested import leaves

_GPUS_VARIABLE = "CUDA_VISIBLE_DEVICES"
_PLUGIN_GROUPS = ("hydra/launcher", "hydra/sweeper")
_QUIET = ("hydra.output_subdir=null", "hydra/job_logging=none", "hydra/hydra_logging=none", "hydra.mode=MULTIRUN")
# The plugins' own defaults would seek the lowest score, and give up at the first time limit.
_BETTER_DEFAULTS: dict[str, Any] = {
    "OptunaSweeper": {"direction": "maximize"},
    "SlurmLauncher": {"max_num_timeout": 10},
}

_log = logging.getLogger(__name__)


class JobRecipe(NamedTuple):
    """What composes a job from its overrides, in any process."""

    sources: Sources
    keeping: set[str]  # the groups that a file sweeps, and whose sections there therefore stay
    for_hydra: list[Override]
    is_search: bool
    plugin_settings: dict[str, Any]  # of the whole sweep

    def draft(self, number: int, lines: list[str]) -> Draft:
        job = draft([*single_run_overrides(lines), *self.for_hydra], self.sources, number, self.keeping)
        if _plugin_settings(job) != self.plugin_settings:
            raise UsageError(
                f"{' '.join(lines)} brings its own launcher or sweeper settings. Give it a sweep of its own."
            )
        return job

    def folder_name(self, number: int, job: Draft) -> str:
        name = str(job.tree.resolved("hydra.sweep.subdir"))
        parts = PurePath(name).parts
        if not parts or any(part.startswith((".", "/")) or len(os.fsencode(part)) > 240 for part in parts):
            raise UsageError(f"hydra.sweep.subdir cannot be {name!r}. Give a short path inside the sweep's folder.")
        return str(PurePath(name)) + f"-{number}" * (self.is_search and name != str(number))  # trials may repeat


class _Uncomposed:
    """Stands in for Hydra's loader, which would compose each job again, twice."""

    def load_sweep_config(self, master_config: Any, sweep_overrides: list[str]) -> Any:
        config = copy.deepcopy(master_config)
        config.hydra.overrides.task = escaped(list(sweep_overrides))
        return config


class Multirun:
    """A sweep's command line. Making one refuses the launcher and sweeper settings that Hydra would."""

    def __init__(self, texts: list[str], sources: Sources) -> None:
        typed = [parse_override(text, sweeping=True) for text in texts]
        for_hydra = [override for override in typed if is_for_hydra(override.key_or_group)]
        if swept := next((override for override in for_hydra if override.is_sweep_override()), None):
            raise UsageError(f"{swept.input_line} cannot be swept. Give it one value, in quotes if that has commas.")
        common = draft([override for override in typed if not override.is_sweep_override()], sources, is_partial=True)
        self._config, params = _hydra_config(common, sources)
        self._launcher, self._sweeper = self._config.hydra.launcher, self._config.hydra.sweeper
        self._refuse_bad_settings()
        self.launcher, self.is_search = _kind(self._launcher), _kind(self._sweeper) != "BasicSweeper"
        self.runs_elsewhere = self.launcher == "SlurmLauncher"

        keeping = {override.key_or_group for override in params} - {override.key_or_group for override in typed}
        self.recipe = JobRecipe(sources, keeping, for_hydra, self.is_search, _plugin_settings(common))
        # As in a single run, the last value given for a key is the one that counts.
        last = {(o.key_or_group, o.package): o for o in [*params, *typed] if not is_for_hydra(o.key_or_group)}
        self.for_jobs = [_spelt_out(override, sources) for override in last.values()]
        self.lines = [str(override.input_line) for override in self.for_jobs]
        if self.is_search:
            self.for_jobs = with_whole_intervals(self.for_jobs, lambda lines: self.recipe.draft(0, lines).checked())
            on_grid = _kind(self._sweeper.get("sampler")) == "GridSampler"
            self.lines = [for_optuna(override, on_grid) for override in self.for_jobs]

    def _refuse_bad_settings(self) -> None:
        if self._launcher.get("backend") not in (None, "loky") or self._launcher.get("prefer") == "threads":
            raise UsageError("Jobs need processes of their own: keep hydra.launcher.backend at loky.")
        if self._launcher.get("n_jobs") == 0:
            raise UsageError("hydra.launcher.n_jobs cannot be 0. Use a count, or -1 for all cores.")
        for name in ("n_trials", "n_jobs", "max_batch_size"):
            if (count := self._sweeper.get(name)) is not None and count < 1:
                raise UsageError(f"hydra.sweeper.{name} cannot be {count}: it should be at least 1.")

    def known_jobs(self) -> list[list[str]]:
        """Each job's overrides. For a search, which picks them as it goes, those of a few that stand for all."""
        return (sample_search if self.is_search else expand_sweep)(self.for_jobs)

    def simultaneous_jobs(self, jobs: int, cores: int) -> int:
        """How many share this machine."""
        batch = self._sweeper.get("n_jobs", 1) if self.is_search else self._sweeper.get("max_batch_size") or jobs
        if self.launcher == "LocalLauncher":
            return int(batch)
        asked: int = self._launcher.get("n_jobs", 1)
        return int(min(batch, asked if asked > 0 else max(1, cores + 1 + asked)))

    def launch(self, folder: Path, job: Callable[[int, list[str]], float | None]) -> None:
        """Call `job(number, overrides)` for each job, wherever the launcher puts it. It returns its score."""
        is_local, gpus = self.launcher == "LocalLauncher", os.environ.get(_GPUS_VARIABLE)
        written = [line.partition("=")[0] for line in self.lines]

        def task(_config: Any) -> float:
            if is_local:  # which hides the GPUs that the sweep was checked with
                os.environ.pop(_GPUS_VARIABLE, None)
                os.environ.update({} if gpus is None else {_GPUS_VARIABLE: gpus})
            running = HydraConfig.get()
            # Optuna puts fixed values last, where a whole list would undo the item that is searched.
            lines = sorted(running.overrides.task, key=lambda line: written.index(line.partition("=")[0]))
            score = job(running.job.num, lines)
            return -math.inf if score is None or math.isnan(score) else score  # a search learns to avoid failures

        config, loader = self._config, _Uncomposed()
        config.hydra.sweep.dir, config.hydra.sweep.subdir = escaped(str(folder.absolute())), ""  # jobs make their own
        config.hydra.overrides.task = escaped(self.lines)
        context = HydraContext(loader, Callbacks(config))  # type: ignore[arg-type]
        try:
            sweeper = Plugins.instance().instantiate_sweeper(hydra_context=context, task_function=task, config=config)
            sweeper.sweep(self.lines)
        except (HydraException, OmegaConfBaseException) as error:
            raise RunError(f"Hydra cannot run this sweep: {error}") from error


def single_run(texts: list[str], sources: Sources) -> Draft | None:
    """None where `hydra.mode` asks for a sweep."""
    fixed = [override for override in map(parse_override, texts) if not override.is_sweep_override()]
    common = draft(fixed, sources, is_partial=len(fixed) < len(texts))
    if (mode := common.tree.resolved("hydra.mode")) == "MULTIRUN":
        return None
    if mode not in (None, "RUN"):
        raise UsageError(f"hydra.mode cannot be {mode!r}. Use RUN or MULTIRUN.")
    single_run_overrides(texts)
    if common.tree.resolved("hydra.sweeper.params"):
        _log.info("This is one run. hydra.sweeper.params takes effect with -m.")
    return common


def _hydra_config(common: Draft, sources: Sources) -> tuple[Any, list[Override]]:
    """Hydra's own section with the user's settings in it, and apart from that the sweeper's `params`."""
    picks = [f"{group}={name}" for group, name in common.selection.chosen.items() if group.startswith(_PLUGIN_GROUPS)]
    config = sources.loader().load_configuration(None, [*picks, *_QUIET], RunMode.MULTIRUN)
    OmegaConf.set_struct(config, False)  # its dataclasses still refuse unknown keys
    given, params = common.tree.so_far()["hydra"], common.tree.resolved("hydra.sweeper.params") or {}
    try:
        for name in ("launcher", "sweeper"):
            better = _BETTER_DEFAULTS.get(_kind(config.hydra.get(name)), {})
            config.merge_with({"hydra": {name: {**better, **given.get(name, {})}}})
        lines = [f"{key}={value if isinstance(value, str) else json.dumps(value)}" for key, value in leaves(params)]
    except (OmegaConfBaseException, TypeError, AttributeError) as error:
        key = getattr(error, "full_key", None) or "hydra.launcher or hydra.sweeper"
        raise UsageError(f"Cannot set {key}: {str(error).splitlines()[0]}") from error
    if params:
        config.hydra.sweeper.params = None
    if dict(config.hydra.sweeper.get("sampler") or {}).get("seed", 0) is None:  # so that a search repeats
        config.hydra.sweeper.sampler.seed = 0
    return config, [parse_override(line, sweeping=True) for line in lines]


def _plugin_settings(job: Draft) -> dict[str, Any]:
    given = flat(job.yours) | job.selection.chosen
    return {key: value for key, value in given.items() if key.replace(".", "/").startswith(_PLUGIN_GROUPS)}


def _kind(plugin: Any) -> str:
    return str((plugin or {}).get("_target_")).rpartition(".")[2]


def _spelt_out(override: Override, sources: Sources) -> Override:
    """With a `glob` spelt out, and without a needless `+`, which would end up in a search's results."""
    key, (head, _, value) = override.key_or_group, str(override.input_line).partition("=")
    if isinstance(pattern := override.value(), Glob):
        if not (matching := pattern.filter(choices(key, sources.folders))):
            raise UsageError(f"{override.input_line} matches no option of a group. List the values, as in a,b,c.")
        value = f"choice({','.join(map(repr, matching))})"
    head = head if sources.is_group(key) and not is_standing_group(key) else head.lstrip("+")
    return parse_override(f"{head}={value}", sweeping=True)
