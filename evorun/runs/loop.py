"""The one training loop: step, validate, log, save."""

import contextlib
import time
from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

from evorun.compute import interrupts
from evorun.compute.versions import version_record
from evorun.config.schema import Config
from evorun.learners.base import Learner
from evorun.learners.states import snapshot, storable
from evorun.runs import checkpoints
from evorun.runs.evaluation import mean_and_stderr
from evorun.runs.folder import RunFolder
from evorun.runs.metrics import MetricsLog
from evorun.runs.progress import Progress, Reporter
from evorun.runs.tensorboard import TensorBoardLog
from evorun.support.errors import Diverged, RunError, UsageError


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
        self._progress, self._best = Progress(), None
        if saved:
            self._progress, self._best = Progress(**saved["progress"]), saved["best"]
            learner.load_state_dict(snapshot(saved["learner"]))
        self._versions = version_record(folder.read_summary(), self._progress.generation)

    def run(self, reporter: Reporter, details: str) -> None:
        progress = self._progress
        outcome: dict[str, Any] = {"status": "failed"}
        with interrupts.deferred():
            reporter.started(self._folder.path, self._config, details, progress)
            try:
                with contextlib.ExitStack() as open_logs:
                    self._logs = [open_logs.enter_context(contextlib.closing(log)) for log in self._open_logs()]
                    self._train(reporter)
                outcome = {"status": "finished", **self._score(), "stopped_by": self._limit_reached()}
                self._folder.write_summary(self._summary(**outcome))
            except interrupts.Interrupted:
                outcome = {"status": "interrupted"}
                raise
            except Exception as error:
                outcome = {"status": "failed", "error": str(error)}
                if isinstance(error, OSError):
                    raise RunError(f"Cannot write the run's files: {error}. Its checkpoints are whole.") from error
                raise
            finally:
                if outcome["status"] != "finished":
                    with contextlib.suppress(OSError):  # a full disk must not hide the first error
                        self._folder.write_summary(self._summary(**outcome))
                reporter.ended(self._summary(**outcome))

    def _open_logs(self) -> Iterator[MetricsLog | TensorBoardLog]:
        logged = self._progress.generation - bool(self._progress.open_row)
        yield MetricsLog(self._folder.metrics_file, logged)
        if self._config.tensorboard:
            yield TensorBoardLog(self._folder.path / "tensorboard", logged)

    def _limit_reached(self) -> str | None:
        return self._progress.limit_reached(self._config.stop)

    def _train(self, reporter: Reporter) -> None:
        self._save()
        try:
            with interrupts.allowed():
                self._learner.start()
            self._clock_zero = time.perf_counter() - self._progress.seconds
            if not self._progress.generation:
                self._keep_if_best(self._learner.validate())
            while not self._limit_reached():
                reporter.advanced(self._generation())
                if time.perf_counter() - self._saved_at >= self._config.checkpoint.every_seconds:
                    self._save()
            if not self._validation_is_due() and self._progress.last_return is None:
                self._progress.last_return = self._learner.validate()
            self._save()
        except BaseException as ending:
            with contextlib.suppress(*[Exception] * isinstance(ending, Exception)):  # the first error matters
                self._save_what_is_whole()
            interrupts.check()  # a scheduler's signal may have reached a worker first
            raise

    def _validation_is_due(self) -> bool:
        """By the generation's number alone, so that where a run stops has no effect on later ones."""
        return self._progress.generation == 1 or self._progress.generation % self._config.eval.every == 0

    def _generation(self) -> dict[str, Any]:
        progress = self._progress
        if not progress.open_row:
            step = self._learner.step()
            progress.generation += 1
            progress.env_steps += step.env_steps
            progress.open_row, progress.last_return = step.metrics, None
            if progress.generation == 1:  # what a strategy has only now begun to keep
                storable(self._learner.state_dict())
        validated = {"eval_return": self._learner.validate()} if self._validation_is_due() else {}

        progress.seconds = time.perf_counter() - self._clock_zero
        counters = {
            "generation": progress.generation,
            "env_steps": progress.env_steps,
            "seconds": progress.seconds,
        }
        row = {**counters, **progress.open_row, **validated}
        for log in self._logs:
            log.append(row)
        progress.open_row = None
        if validated:
            self._keep_if_best(validated["eval_return"])
        return row

    def _keep_if_best(self, result: float) -> None:
        progress = self._progress
        if progress.is_beaten_by(result):
            state = snapshot(self._learner.state_dict())
            progress.best_return, progress.best_generation = result, progress.generation
            self._best = {"progress": asdict(progress), "learner": state}

    def _score(self) -> dict[str, float | None]:
        if not (self._best or self._progress.last_is_best):
            return {}
        state = self._best["learner"] if self._best and not self._progress.last_is_best else self._learner.state_dict()
        with interrupts.allowed():
            mean, stderr = mean_and_stderr(self._learner.score(state))
        return {"score": mean, "score_stderr": stderr}

    def _save_what_is_whole(self) -> None:
        """If the present state is ruined, that is still the best one so far."""
        try:
            if self._learner.half_updated:
                raise Diverged
            self._save()
        except (Diverged, UsageError):
            if self._best:
                checkpoints.write(self._folder.checkpoints / checkpoints.BEST, self._checkpoint(**self._best))
            raise

    def _checkpoint(self, progress: dict[str, Any], learner: dict[str, Any]) -> checkpoints.Checkpoint:
        fixed = {"config": self._config.plain(), "backend": self._learner.backend, "opponent": self._opponent}
        return {**fixed, "progress": progress, "learner": learner, "best": self._best}

    def _save(self) -> None:
        for log in self._logs:
            log.sync()  # a checkpoint must never be ahead of its rows
        checkpoint = self._checkpoint(asdict(self._progress), self._learner.state_dict())
        checkpoints.save(self._folder.checkpoints, checkpoint, self._config.checkpoint.keep)
        self._folder.write_summary(self._summary("running"))
        self._saved_at = time.perf_counter()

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
