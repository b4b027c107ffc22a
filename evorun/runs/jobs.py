"""One job of a sweep, in whichever process the launcher has put it."""

import contextlib
import logging
import os
import signal
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from evorun.config.compose import compose
from evorun.config.files import to_yaml
from evorun.config.overrides import Setting, single_run_settings
from evorun.runs import training
from evorun.runs.folder import RunFolder
from evorun.runs.progress import Reporter
from evorun.support import interrupts
from evorun.support.errors import RunError, UsageError
from evorun.support.threads import usable_cores

MakeReporter = Callable[[str, bool], Reporter]  # from a job's title, and whether others run beside it
SAVING_SECONDS = 30
_in_a_job = threading.Lock()
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Jobs:
    path: Path
    make_reporter: MakeReporter
    from_file: list[Setting] = field(default_factory=list)
    swept_keys: tuple[str, ...] = ()
    simultaneous: int = 1
    launcher_pid: int = 0

    def folder(self, number: int) -> RunFolder:
        return RunFolder(self.path / str(number))

    def title(self, overrides: list[str]) -> str:
        return " ".join(line for line in overrides if line.partition("=")[0] in self.swept_keys)

    def __call__(self, number: int, overrides: list[str]) -> float | None:
        """Run the job to its end, and return its score. A failure is reported, and does not stop the others."""
        folder = self.folder(number)
        settings = folder.read_title() or self.title(overrides)
        name = f"job {number} ({settings})" if settings else f"job {number}"
        reporter = self.make_reporter(name, self.simultaneous > 1)
        with self._signals():
            try:
                with _in_a_job:
                    if overrides and not folder.is_run():  # a search's trial, whose settings are new
                        folder.write_title(settings)
                        folder.claim(to_yaml(compose(self.from_file, single_run_settings(overrides))))
                    training.resume(folder.path, [], reporter, max(1, usable_cores() // self.simultaneous))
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
        elif self.launcher_pid == os.getppid():
            interrupts.listen()
            _stop_with(self.launcher_pid)
        try:
            interrupts.check()
            yield
        except interrupts.Interrupted as interruption:
            if callable(requeue) and interruption.args[0] == signal.SIGUSR2:
                requeue(signal.SIGUSR2, None)  # now that the run is saved
            raise


def _stop_with(launcher_pid: int) -> None:
    """If the launcher is killed, save and exit instead of living on as an orphan."""

    def watch() -> None:
        while os.getppid() == launcher_pid:
            time.sleep(0.2)
        os.kill(os.getpid(), signal.SIGTERM)
        _in_a_job.acquire(timeout=SAVING_SECONDS)
        os._exit(1)

    if not any(thread.name == "launcher watch" for thread in threading.enumerate()):
        threading.Thread(target=watch, name="launcher watch", daemon=True).start()
