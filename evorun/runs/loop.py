"""The one training loop: step, validate, log, save."""

import contextlib
import logging
import math
import time
from dataclasses import asdict
from typing import Any

from evorun.compute import interrupts
from evorun.compute.versions import version_record
from evorun.compute.watching import OutOfTime, Watch, watched
from evorun.config.schema import Config
from evorun.learners.base import Learner
from evorun.learners.states import snapshot, storable
from evorun.loggers.trackers import Trackers
from evorun.runs import checkpoints
from evorun.runs.diagnosis import Doctor
from evorun.runs.folder import RunFolder
from evorun.runs.metrics import MetricsLog
from evorun.runs.progress import Progress, Reporter
from evorun.runs.scoring import score_of
from evorun.support.errors import Diverged, RunError, UsageError

_GRACE_SECONDS = 2  # past `stop.seconds`, for the generation under way to finish
_BEST_SECONDS = 3  # between writes of a new best policy, so that a live run can be evaluated
_SLOW_SAVE_SECONDS, _SHARE_FOR_SAVING = 0.9, 0.03  # saves that take longer are spaced to take that share of the time
_log = logging.getLogger(__name__)


class Loop:
    """The caller holds the folder's lock, and closes the learner."""

    def __init__(
        self,
        folder: RunFolder,
        config: Config,
        learner: Learner,
        opponent: dict[str, Any] | None,
        saved: checkpoints.Checkpoint | None,
    ) -> None:
        self._folder, self._config, self._learner, self._opponent = folder, config, learner, opponent
        self._progress, self._best, self._watch = Progress(), None, Watch()
        self._was_called_off = self._is_reporting = False
        if saved:
            self._progress, self._best = Progress(**saved["progress"]), saved["best"]
            learner.load_state_dict(snapshot(saved["learner"]))
        self._versions = version_record(folder.read_summary(), self._progress.generation)

    def run(self, reporter: Reporter, details: str, workers: int) -> None:
        progress, folder = self._progress, self._folder
        outcome: dict[str, Any] = {"status": "failed"}
        with interrupts.deferred(), watched(self._watch), Trackers(folder.path, self._config) as trackers:
            reporter.started(folder.path, self._config, details, progress, self._watch)
            try:
                logged = progress.generation - bool(progress.open_row and not self._limit_reached())
                with contextlib.closing(MetricsLog(folder.metrics_file, logged)) as self._metrics:
                    trackers.start()
                    self._train(reporter)
                outcome = {"status": "finished", **self._score(workers), "stopped_by": self._limit_reached()}
                folder.write_summary(self._summary(**outcome))
            except (interrupts.Interrupted, KeyboardInterrupt):
                outcome = {"status": "interrupted"}
                raise
            except Exception as error:
                outcome = {"status": "failed", "error": str(error)}
                if isinstance(error, OSError) and not self._is_reporting:  # a callback's own stays as it is
                    raise RunError(f"Cannot write the run's files: {error}. Its checkpoints are whole.") from error
                raise
            finally:
                if outcome["status"] != "finished":
                    with contextlib.suppress(OSError):  # a full disk must not hide the first error
                        folder.write_summary(self._summary(**outcome))
                reporter.ended(self._summary(**outcome))

    def _limit_reached(self) -> str | None:
        return self._progress.limit_reached(self._config.stop) or ("callback" if self._was_called_off else None)

    def _train(self, reporter: Reporter) -> None:
        progress = self._progress
        self._save()
        try:
            with interrupts.allowed():
                self._learner.start()
            self._clock_zero = time.perf_counter() - progress.seconds
            self._deadline = self._clock_zero + (self._config.stop.seconds or math.inf) + _GRACE_SECONDS
            try:
                self._generations(reporter)
            except OutOfTime:
                self._give_up()
            if not self._validation_is_due() and progress.last_return is None:
                with contextlib.suppress(OutOfTime):
                    progress.last_return = self._validate()
            self._save()
        except BaseException as ending:
            with contextlib.suppress(*[Exception] * isinstance(ending, Exception)):  # the first error matters
                self._save_what_is_whole()
            interrupts.check()  # a scheduler's signal may have reached a worker first
            raise

    def _generations(self, reporter: Reporter) -> None:
        progress, doctor = self._progress, Doctor(self._config, self._metrics.first_row)
        if not self._limit_reached():
            progress.abandoned = False
            if not progress.generation:
                self._snapshot_if_due()
                self._keep_if_best(self._validate())
        while not self._limit_reached():
            for finding in doctor.findings(row := self._generation()):
                reporter.warned(finding)
            self._is_reporting = True
            self._was_called_off, self._is_reporting = reporter.advanced(row), False
            if time.perf_counter() >= self._next_save:
                self._save()
            elif self._best is not self._best_on_disk and time.perf_counter() - self._best_saved_at > _BEST_SECONDS:
                self._save_best()

    def _validation_is_due(self) -> bool:
        """By the generation's number alone, so that where a run stops has no effect on later ones."""
        return self._progress.generation == 1 or self._progress.generation % self._config.eval.every == 0

    def _validate(self) -> float:
        """One that begins late gets a tenth of the run's time, since training that is not validated does not count."""
        allowance = max(_GRACE_SECONDS, (self._config.stop.seconds or 0) / 10)
        self._watch.begin("Validating", max(self._deadline, time.perf_counter() + allowance))
        return self._learner.validate()

    def _generation(self) -> dict[str, Any]:
        progress = self._progress
        if not progress.open_row:
            self._watch.begin(f"Generation {progress.generation + 1}", self._deadline)
            step = self._learner.step()
            progress.generation += 1
            progress.env_steps += step.env_steps
            progress.open_row, progress.last_return = step.metrics, None
            if progress.generation == 1:  # what a strategy has only now begun to keep
                storable(self._learner.state_dict())
            self._snapshot_if_due()
        validated = {"eval_return": self._validate()} if self._validation_is_due() else {}
        row = self._logged_row(validated)
        progress.open_row = None
        if validated:
            self._keep_if_best(validated["eval_return"])
        return row

    def _logged_row(self, validated: dict[str, float]) -> dict[str, Any]:
        progress = self._progress
        progress.seconds = time.perf_counter() - self._clock_zero
        counters = {"generation": progress.generation, "env_steps": progress.env_steps, "seconds": progress.seconds}
        self._metrics.append(row := {**counters, **(progress.open_row or {}), **validated})
        return row

    def _give_up(self) -> None:
        """Going on does the abandoned work again, and replaces a row that lacks its validation."""
        progress, watch = self._progress, self._watch
        progress.seconds, progress.abandoned = time.perf_counter() - self._clock_zero, True
        if progress.open_row:
            self._logged_row({})
        hint = " Allow more time, or lower env.max_steps, eval.episodes or strategy.population."
        _log.log(
            logging.INFO if progress.generation else logging.WARNING,
            "%s was cut short by stop.seconds, after %d of %d episodes.%s",
            *(watch.stage, watch.done, watch.total, "" if progress.generation else f" Nothing was learned.{hint}"),
        )

    def _keep_if_best(self, result: float) -> None:
        progress = self._progress
        if progress.is_beaten_by(result):
            policy = snapshot(self._learner.state_dict()["policy"])
            progress.best_return, progress.best_generation = result, progress.generation
            self._best = {"progress": asdict(progress), "learner": {"policy": policy}}

    def _snapshot_if_due(self) -> None:
        if (every := self._config.checkpoint.every_generations) and self._progress.generation % every == 0:
            checkpoint = self._checkpoint(asdict(self._progress), self._learner.state_dict())
            checkpoints.save_snapshot(self._folder.checkpoints, checkpoint)

    def _score(self, workers: int) -> dict[str, Any]:
        if not (self._best or self._progress.last_is_best):
            return {}
        state = self._best["learner"] if self._best and not self._progress.last_is_best else self._learner.state_dict()
        self._watch.begin("Scoring", total=self._config.eval.score_episodes)
        with interrupts.allowed():
            score = score_of(self._learner, state["policy"], self._config.eval, workers)
            self._watch.begin("Scoring the archive")
            return score | self._learner.final_figures()

    def _save_what_is_whole(self) -> None:
        """If the present state is ruined, that is still the best one so far."""
        try:
            if self._learner.half_updated:
                raise Diverged
            self._save()
        except (Diverged, UsageError):
            self._save_best()
            raise

    def _save_best(self) -> None:
        if self._best:
            checkpoints.save_best(self._folder.checkpoints, self._checkpoint(**self._best))
        self._best_on_disk, self._best_saved_at = self._best, time.perf_counter()

    def _checkpoint(self, progress: dict[str, Any], learner: dict[str, Any]) -> checkpoints.Checkpoint:
        fixed = {"config": self._config.plain(), "backend": self._learner.backend, "opponent": self._opponent}
        return {**fixed, "progress": progress, "learner": learner, "best": self._best}

    def _save(self) -> None:
        began = time.perf_counter()
        self._metrics.sync()  # a checkpoint must never be ahead of its rows
        checkpoint = self._checkpoint(asdict(self._progress), self._learner.state_dict())
        checkpoints.save(self._folder.checkpoints, checkpoint, self._config.checkpoint.keep)
        self._folder.write_summary(self._summary("running"))
        now = self._best_saved_at = time.perf_counter()
        rest = (now - began) / _SHARE_FOR_SAVING if now - began > _SLOW_SAVE_SECONDS else 0
        self._next_save = now + max(self._config.checkpoint.every_seconds, rest)
        self._best_on_disk = self._best

    def _summary(self, status: str, **details: Any) -> dict[str, Any]:
        progress = self._progress
        return {
            "status": status,
            "generations": progress.generation,
            "env_steps": progress.env_steps,
            "seconds": progress.seconds,
            "backend": self._learner.backend,
            "score": None,
            "score_stderr": None,
            "best_eval_return": progress.last_return if progress.last_is_best else progress.best_return,
            "best_generation": progress.generation if progress.last_is_best else progress.best_generation,
            **details,
            **self._versions,
        }
