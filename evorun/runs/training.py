"""Starting a run, and going on with one."""

import contextlib
import logging
import os
from pathlib import Path
from typing import Any

from evorun.compute.threads import usable_cores
from evorun.config.checks import check_config
from evorun.config.files import Setting
from evorun.config.imports import locate_modules
from evorun.config.resuming import REPORTING, as_written, refuse_changes, with_overrides
from evorun.config.schema import LIMITS, Config
from evorun.config.showing import to_yaml
from evorun.learners.base import Learner
from evorun.learners.states import storable
from evorun.loggers.trackers import Trackers, require_loggers
from evorun.problems.base import Begun
from evorun.runs import checkpoints
from evorun.runs.assembly import build_learner
from evorun.runs.evaluation import Trained, trained_opponent
from evorun.runs.folder import RunFolder, locked, new_folder, refuse_occupied
from evorun.runs.loop import Loop
from evorun.runs.progress import Progress, Reporter
from evorun.runs.trust import remember_destinations, remember_own, require_trusted
from evorun.support.errors import UsageError

_log = logging.getLogger(__name__)


def label(config: Config) -> str:
    task = config.env.id.rpartition(":")[2] if config.env.name in ("gym", "game") else config.env.name
    return config.name or f"{task}-{config.strategy.name}"


def was_requeued() -> bool:
    return os.environ.get("SLURM_RESTART_COUNT", "0") != "0"


def fresh_learner(config: Config, workers: int, trust: bool = False) -> tuple[Learner, dict[str, Any] | None]:
    """With the opponent's saved policy, which checkpoints keep: the other run may change or move.

    `trust` is for the runs that `init_from` and `env.opponent` name.
    """
    opponent = trained_opponent(config.env, trust)
    initial = Trained(config.init_from, trust=trust).policy() if config.init_from else None
    with contextlib.ExitStack() as on_refusal:
        learner = on_refusal.enter_context(contextlib.closing(build_learner(config, workers, initial, opponent)))
        storable(learner.state_dict())
        on_refusal.pop_all()
    return learner, opponent


def train(config: Config, chosen: dict[str, Any], out: Path | None, reporter: Reporter, trust: bool) -> Path:
    remember_own(config)
    if out and was_requeued() and RunFolder(out).is_run():
        refuse_changes(resumed_config(RunFolder(out), [], trust).plain(), config)
        resume(out, [], reporter, trust)
        return out
    if out:
        refuse_occupied(out)
    workers = config.workers or usable_cores()
    learner, opponent = fresh_learner(config, workers, trust)
    with contextlib.closing(learner):
        folder = RunFolder(new_folder(out, label(config)))
        with locked(folder.path):
            folder.claim(to_yaml(config), chosen)
            Loop(folder, config, learner, opponent, None).run(reporter, _details(config, learner, workers), workers)
    return folder.path


def resumed_config(
    folder: RunFolder, overrides: list[Setting], trust: bool, saved: checkpoints.Checkpoint | None = None
) -> Config:
    """Refuses a stranger's code, in the configuration or in `saved`, before any is imported."""
    before, given = as_written(folder.read_config()), {key: value for key, value, _ in overrides}
    import_from = given.get("import_from", before.import_from)
    networks = checkpoints.networks_in(saved) if saved else []
    names = [*networks, *(check_config(saved["config"]).named_code() if saved else ())]
    keeps_cluster = "cluster.address" not in given and given.get("cluster", "ray") == "ray"
    going_on = before.model_copy(update={"import_from": import_from, **({"loggers": []} if "loggers" in given else {})})
    require_trusted(folder.path, going_on, trust, names, keeps_cluster, starts_loggers=True)

    config = with_overrides(before, overrides)
    remember_destinations(config)
    locate_modules(networks, config.import_from)
    if overrides:
        refuse_changes(before.plain(), config)
        summary = folder.read_summary()
        for limit, counter in zip(LIMITS, ("generations", "env_steps", "seconds"), strict=True):
            wanted, done = getattr(config.stop, limit), summary.get(counter, 0)
            if wanted != getattr(before.stop, limit) and wanted is not None and wanted < done:
                raise UsageError(
                    f"{folder.path} is past stop.{limit}={wanted:.10g} already, at {done:.10g}. Give more."
                )
    return config


def resume(path: Path, overrides: list[Setting], reporter: Reporter, trust: bool, cores: int | None = None) -> None:
    """Go on from the last checkpoint, or from the start if there is none yet."""
    folder = RunFolder.existing(path)
    with locked(path):
        saved = checkpoints.resumable(folder.checkpoints)
        config = resumed_config(folder, overrides, trust, saved)
        workers = config.workers or cores or usable_cores()
        if saved:
            refuse_changes(saved["config"], config)  # config.yaml may have been edited
            if _is_complete(folder, config, saved, overrides):
                _report_again(folder, config, overrides)
                return
            opponent, begun = saved["opponent"], Begun(saved["backend"], saved["learner"]["policy"]["spec"]["masked"])
            learner = build_learner(config, workers, None, opponent, begun)
        elif folder.read_summary().get("generations"):
            raise UsageError(f"The checkpoints of {path} are gone. Its config.yaml can repeat the run.")
        else:
            learner, opponent = fresh_learner(config, workers, trust)
        with contextlib.closing(learner):
            loop = Loop(folder, config, learner, opponent, saved)
            folder.checkpoints.mkdir(exist_ok=True)
            folder.write_config(to_yaml(config))
            loop.run(reporter, _details(config, learner, workers), workers)


def _is_complete(folder: RunFolder, config: Config, saved: checkpoints.Checkpoint, overrides: list[Setting]) -> bool:
    progress = Progress(**saved["progress"])
    limit = progress.limit_reached(config.stop)
    if limit is None or folder.read_summary()["status"] != "finished":
        return False
    before = saved["config"]
    if config.eval != check_config(before).eval:
        return False
    reached = f"{folder.path} has already reached stop.{limit}={getattr(config.stop, limit):.10g}"
    if config.stop.model_dump() != before["stop"] and any(key.startswith("stop.") for key, *_ in overrides):
        raise UsageError(f"{reached}. To go on, give a higher stop.generations, stop.steps or stop.seconds.")
    higher = (
        f"stop.generations={2 * progress.generation}"
        if limit == "score"
        else f"stop.{limit}={2 * getattr(config.stop, limit):.10g}"
    )
    _log.info("%s. To go on, give a higher limit, such as %s.", reached, higher)
    return True


def _report_again(folder: RunFolder, config: Config, overrides: list[Setting]) -> None:
    """A finished run can still be named, and loggers get what they lack."""
    require_loggers(config)
    if reporting := [setting for setting in overrides if setting.key in REPORTING]:
        folder.write_config(to_yaml(with_overrides(as_written(folder.read_config()), reporting)))
    with Trackers(folder.path, config) as trackers:
        trackers.start()


def _details(config: Config, learner: Learner, workers: int) -> str:
    places = [config.device] if config.device != "cpu" else []
    if config.cluster.address:
        places.append(f"Ray at {config.cluster.address}")
    elif not (places and learner.backend == "compiled"):
        places.append(f"{workers} worker{'s' * (workers != 1)}")
    return ", ".join([learner.description, f"{learner.backend} back end", *places])
