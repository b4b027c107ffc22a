"""One job of a sweep, in whichever process the launcher has put it."""

import contextlib
import functools
import logging
import os
import signal
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from multiprocessing import resource_tracker
from pathlib import Path

import psutil

from evorun.compute import interrupts
from evorun.compute.streams import survive_closed_output
from evorun.compute.threads import usable_cores
from evorun.config.compose import Draft
from evorun.config.multirun import JobRecipe
from evorun.config.resuming import as_written
from evorun.config.showing import to_yaml
from evorun.runs import training
from evorun.runs.folder import RunFolder
from evorun.runs.progress import Reporter
from evorun.runs.trust import remember_own
from evorun.support.errors import RunError, UsageError

MakeReporter = Callable[[str, bool], Reporter]  # from a job's title, and whether others run beside it
SAVING_SECONDS = 30
_in_a_job = threading.Lock()
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Jobs:
    path: Path
    make_reporter: MakeReporter
    trust: bool
    recipe: JobRecipe | None = None  # for jobs that the user has just launched
    folder_names: tuple[str, ...] = ()  # of a grid, by number
    swept_keys: tuple[str, ...] = ()
    simultaneous: int = 1
    launcher_pid: int | None = None  # if that is on the jobs' machine

    def title(self, overrides: list[str]) -> str:
        return " ".join(line for line in overrides if line.partition("=")[0] in self.swept_keys)

    def __call__(self, number: int, overrides: list[str]) -> float | None:
        assert self.recipe
        if self.folder_names:
            return self.run(RunFolder(self.path / self.folder_names[number]))
        trial = self.recipe.draft(number, overrides)  # of a search, whose settings are new
        folder = RunFolder(self.path / self.recipe.folder_name(number, trial))
        return self.run(folder, self.title(overrides), trial)

    def run(self, folder: RunFolder, title: str = "", trial: Draft | None = None) -> float | None:
        """Run the job to its end, and return its score. A failure is reported, and does not stop the others."""
        title = folder.read_title() or title
        name = f"job {folder.path.relative_to(self.path)}" + f" ({title})" * bool(title)
        reporter = self.make_reporter(name, self.simultaneous > 1)
        with self._signals():
            try:
                with _in_a_job:
                    if trial and not folder.is_run():
                        folder.write_title(title)
                        folder.claim(to_yaml(trial.checked()), trial.chosen())
                    if self.recipe:  # this may be a machine without the user's record of trust
                        remember_own(as_written(folder.read_config()))
                    training.resume(folder.path, [], reporter, self.trust, max(1, usable_cores() // self.simultaneous))
            except Exception as error:
                expected = isinstance(error, UsageError | RunError)
                _log.error("%s failed: %s", name, error if expected else traceback.format_exc())
                if folder.path.is_dir() and folder.read_summary()["status"] == "pending":
                    folder.write_summary({"status": "failed", "score": None, "error": str(error)})
        return folder.read_summary().get("score")

    @contextlib.contextmanager
    def _signals(self) -> Iterator[None]:
        # submitit answers SIGUSR2, Slurm's notice of a time limit or preemption, by requeuing and exiting.
        requeue = signal.getsignal(signal.SIGUSR2)
        if callable(requeue):
            interrupts.listen(numbers=(signal.SIGINT, signal.SIGUSR2))
        if self.launcher_pid and self.launcher_pid != os.getpid():
            _stop_with(self.launcher_pid)
        try:
            with interrupts.allowed():
                yield
        except interrupts.Interrupted as interruption:
            if callable(requeue) and interruption.args[0] == signal.SIGUSR2:
                requeue(signal.SIGUSR2, None)  # now that the run is saved
            raise


def tie_joblib_to_this_process() -> None:
    """Its workers that have had no job yet would outlive a killed launcher by minutes."""
    import joblib  # type: ignore[import-untyped]
    from joblib.externals.loky.backend import resource_tracker as loky_tracker  # type: ignore[import-untyped]

    with interrupts.shielding_children():  # these clean up after all others have ended, and then end too
        resource_tracker.ensure_running()
        loky_tracker.ensure_running()

    class Backend(joblib.parallel.LokyBackend):
        def submit(self, *arguments: object, **keywords: object) -> object:
            with interrupts.shielding_children():  # it starts the workers, which import for seconds before they listen
                return super().submit(*arguments, **keywords)

    joblib.register_parallel_backend("loky", functools.partial(Backend, initializer=_serve, initargs=(os.getpid(),)))


def _serve(launcher_pid: int) -> None:
    interrupts.listen()
    survive_closed_output()
    _stop_with(launcher_pid)


@functools.cache
def _stop_with(launcher_pid: int) -> None:
    """If the launcher is killed, save and exit instead of living on as an orphan."""

    def watch() -> None:
        with contextlib.suppress(psutil.NoSuchProcess):
            launcher = psutil.Process(launcher_pid)
            while launcher.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.1)
        os.kill(os.getpid(), signal.SIGINT)
        _in_a_job.acquire(timeout=SAVING_SECONDS)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
