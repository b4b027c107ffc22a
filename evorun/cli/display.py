"""A run's progress: a live panel on a terminal, occasional plain lines elsewhere."""

import time
from collections import Counter, deque
from pathlib import Path
from typing import Any

from rich.console import Group, RenderableType
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table

from evorun.cli import console
from evorun.cli.console import count, duration, literal, score
from evorun.config.schema import Config
from evorun.runs.progress import Progress, Reporter

_LINE_SECONDS = 10
_RATE_WINDOW_SECONDS = 10
_ODDITIES = {
    "non_finite": ("members' returns were NaN or infinite", "such members rank last"),
    "non_finite_inputs": ("of the policy's inputs were NaN or infinite", "a NaN counts as that input's mean"),
}


def for_run() -> Reporter:
    return Display("", live=console.stderr.is_terminal)


def for_job(title: str, beside_others: bool) -> Reporter:
    console.show_log()  # the job may be in a new process
    return Display(f"{title}: ", live=console.stderr.is_terminal and not beside_others)


class Display:
    def __init__(self, prefix: str, live: bool) -> None:
        self._prefix = prefix
        self._live = Live(self, console=console.stderr, transient=True, refresh_per_second=4) if live else None
        self._row: dict[str, Any] = {}
        self._oddities = Counter[str]()
        self._next_line_at = 0.0

    def started(self, folder: Path, config: Config, details: str, progress: Progress) -> None:
        self._folder, self._config, self._progress = folder, config, progress
        # Recent (seconds, steps, share done), about one a second, from which rates are taken.
        self._history = deque([self._sample()], maxlen=_RATE_WINDOW_SECONDS)
        method = " with ".join(part.name for part in (config.strategy, config.optimizer) if part)
        verb = f"Resuming at generation {progress.generation:,}:" if progress.generation else "Training"
        self._say(f"{verb} {config.env.id} by {method}, seed {config.seed} ({details})", "bold")
        if not self._prefix:
            limits = [f"stop.{name}={limit:.10g}" for name, limit in config.stop if limit is not None]
            self._say(f"Saving to {folder}, until {' or '.join(limits) or 'Ctrl-C'}")
        if self._live:
            self._live.start()

    def advanced(self, row: dict[str, Any]) -> None:
        self._row = {**self._row, **row}
        for key, (what, treatment) in _ODDITIES.items():
            if row.get(key) and not self._oddities[key]:
                self._say(f"{row[key]:,} {what}; {treatment}.", "yellow")
            self._oddities[key] += row.get(key, 0)
        if row["seconds"] - self._history[-1][0] >= 1:
            self._history.append(self._sample())
        if not self._live and time.monotonic() >= self._next_line_at:
            self._next_line_at = time.monotonic() + _LINE_SECONDS
            self._say(", ".join(f"{name} {value}" for name, value in self._figures().items()))

    def ended(self, summary: dict[str, Any]) -> None:
        if self._live:
            self._live.stop()
        status, steps, seconds = summary["status"], summary["env_steps"], summary["seconds"]
        rate = f" ({count(steps / seconds)} steps/s)" if seconds else ""
        done = f"{summary['generations']:,} generations, {count(steps)} steps, {duration(seconds)}{rate}"
        if status == "finished":
            self._say(f"Finished on stop.{summary['stopped_by']}: {done}", "green")
            self._say(self._score_line(summary), "bold")
        else:
            self._say(f"{'Interrupted and saved' if status == 'interrupted' else 'Failed'} after {done}", "yellow")
        for key, total in (+self._oddities).items():
            self._say(f"In all, {total:,} {_ODDITIES[key][0]}.", "yellow")
        if not self._prefix:
            self._say(f"Run folder: {self._folder}")
            self._say(f"Next: {console.command('eval' if status == 'finished' else 'resume', self._folder)}")
            if status == "finished" and self._config.env.is_game:
                self._say(f"  or: {console.command('play', self._folder)}")

    def _score_line(self, summary: dict[str, Any]) -> str:
        if summary["best_generation"] is None:
            return "No score: no validation gave a finite return."
        env = self._config.env
        where = f"games against {env.opponent}" if env.is_game else f"episodes in the real {env.id}"
        error = "" if summary["score_stderr"] is None else f" ± {score(summary['score_stderr'])}"
        generation = summary["best_generation"]
        which = f"best policy, from generation {generation:,}" if generation else "the starting policy: none beat it"
        return f"Score {score(summary['score'])}{error} over {self._config.eval.score_episodes} {where} ({which})"

    def _say(self, message: str, style: str = "") -> None:
        console.say(self._prefix + message, style)

    def _sample(self) -> tuple[float, int, float]:
        progress = self._progress
        return progress.seconds, progress.env_steps, progress.share_done(self._config.stop) or 0.0

    def _figures(self) -> dict[str, str]:
        row, now, then = self._row, self._sample(), self._history[0]
        seconds, steps, share = (new - old for new, old in zip(now, then, strict=True))
        return {
            "generation": f"{row['generation']:,}",
            "mean": score(row["return_mean"]),
            "max": score(row["return_max"]),
            "eval": score(row.get("eval_return")),
            "best": score(self._progress.best_return),
            "steps": count(row["env_steps"]),
            "steps/s": count(steps / seconds) if seconds else "-",
            "time": duration(row["seconds"]),
            "left": duration(max(0, 1 - now[2]) * seconds / share) if share else "-",
        }

    def __rich__(self) -> RenderableType:
        if not self._row:
            return literal("Starting…")
        if self._progress.limit_reached(self._config.stop):
            return literal("Scoring the best policy…")
        share, figures = self._progress.share_done(self._config.stop), self._figures()
        table = Table(*figures, box=None, header_style="dim", pad_edge=False)
        for column in table.columns:
            column.justify, column.min_width = "right", 6
        table.add_row(*map(literal, figures.values()))
        bar = Table.grid(padding=(0, 1))
        percent = "" if share is None else f"{share:.0%}"
        bar.add_row(ProgressBar(None if share is None else 1, share or 0, width=70), percent)
        return Group(bar, table)
