"""A run's progress: a live panel on a terminal, occasional plain lines elsewhere."""

import contextlib
import time
from collections import Counter, deque
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rich.console import Group, RenderableType
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table

from evorun.cli import console
from evorun.cli.chart import Chart
from evorun.cli.console import count, duration, literal, score
from evorun.compute.watching import Watch, watched
from evorun.config.schema import Config
from evorun.runs.progress import Progress, Reporter

_LINE_SECONDS = 10
_RATE_WINDOW_SECONDS = 10
_SLOW_SECONDS = 1  # after which a stage gets a bar of its own
_BAR_WIDTH = 70
_ODDITIES = {
    "non_finite": ("members' returns were NaN or infinite", "such members rank last"),
    "non_finite_inputs": ("of the policy's inputs were NaN or infinite", "a NaN counts as that input's mean"),
}


def for_run() -> Reporter:
    return Display("", live=console.stderr.is_terminal)


def for_job(title: str, beside_others: bool) -> Reporter:
    console.show_log()  # the job may be in a new process
    return Display(f"{title}: ", live=console.stderr.is_terminal and not beside_others)


@contextlib.contextmanager
def episodes_bar(total: int) -> Iterator[None]:
    """For playing that is no part of training."""
    watch = Watch()
    watch.begin("Playing", total=total)
    if console.stderr.is_terminal:
        with watched(watch), Live(console=console.stderr, transient=True, get_renderable=lambda: _stage_bar(watch)):
            yield
    else:
        lines = _Occasionally(time.monotonic() + _LINE_SECONDS)
        watch.on_tick = lambda: console.say(_stage_in_words(watch)) if lines.is_due() else None
        with watched(watch):
            yield


@dataclass
class _Occasionally:
    next_at: float = 0.0

    def is_due(self) -> bool:
        if is_due := time.monotonic() >= self.next_at:
            self.next_at = time.monotonic() + _LINE_SECONDS
        return is_due


def _stage_in_words(watch: Watch) -> str:
    done, total, spent = watch.done, watch.total, time.perf_counter() - watch.since
    left = f", {duration(spent * (total - done) / done)} left" if 0 < done < total else ""
    return f"{watch.stage}: {done:,} of {total:,} episodes in {duration(spent)}{left}"


def _stage_bar(watch: Watch) -> RenderableType:
    bar = Table.grid(padding=(0, 1))
    bar.add_row(ProgressBar(max(watch.total, 1), watch.done, width=16), literal(_stage_in_words(watch)))
    return bar


def _archive_line(summary: dict[str, Any]) -> str:
    trained, replayed = (
        f"{summary[f'{prefix}coverage']:.1%} coverage, QD score {score(summary[f'{prefix}qd_score'])}"
        for prefix in ("", "replayed_")
    )
    return f"Archive: {trained}. After one real episode of each elite on a fresh seed: {replayed}"


class Display:
    def __init__(self, prefix: str, live: bool) -> None:
        self._prefix = prefix
        self._live = Live(self, console=console.stderr, transient=True, refresh_per_second=4) if live else None
        self._row: dict[str, Any] = {}
        self._oddities = Counter[str]()
        self._lines, self._chart = _Occasionally(), Chart()

    def started(self, folder: Path, config: Config, details: str, progress: Progress, watch: Watch) -> None:
        self._folder, self._config, self._progress, self._watch = folder, config, progress, watch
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
        else:
            watch.on_tick = self._show_life

    def _show_life(self) -> None:
        if time.perf_counter() - self._watch.since > _LINE_SECONDS / 2 and self._lines.is_due():
            self._say(_stage_in_words(self._watch))

    def advanced(self, row: dict[str, Any]) -> bool:
        self._row = {**self._row, **row}
        if self._live:  # in self-play, both sides improve
            self._chart.add(row.get("eval_return" if "draw_share" in row else "return_mean"))
        for key, (what, treatment) in _ODDITIES.items():
            if row.get(key) and not self._oddities[key]:
                self._say(f"{row[key]:,} {what}; {treatment}.", "yellow")
            self._oddities[key] += row.get(key, 0)
        if row["seconds"] - self._history[-1][0] >= 1:
            self._history.append(self._sample())
        if not self._live and self._lines.is_due():
            self._say(", ".join(f"{name} {value}" for name, value in self._figures().items()))
        return False

    def warned(self, message: str) -> None:
        self._say(message, "yellow")

    def ended(self, summary: dict[str, Any]) -> None:
        if self._live:
            self._live.stop()
        status, steps, seconds = summary["status"], summary["env_steps"], summary["seconds"]
        rate = f" ({count(steps / seconds)} steps/s)" if seconds else ""
        done = f"{summary['generations']:,} generations, {count(steps)} steps, {duration(seconds)}{rate}"
        if status == "finished":
            self._say(f"Finished on stop.{summary['stopped_by']}: {done}", "green")
            self._say(self._score_line(summary), "bold")
            if "coverage" in summary:
                self._say(_archive_line(summary), "bold")
        else:
            self._say(f"{'Interrupted and saved' if status == 'interrupted' else 'Failed'} after {done}", "yellow")
        for key, total in (+self._oddities).items():
            self._say(f"In all, {total:,} {_ODDITIES[key][0]}.", "yellow")
        if not self._prefix:
            self._say(f"Run folder: {self._folder}")
            self._say(f"Next: {console.command('eval' if status == 'finished' else 'resume', self._folder)}")
            if "coverage" in summary:
                self._say(f"  or: {console.command('compare', self._folder)} --plot archive.png --metric archive")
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
        if summary["best_eval_return"] is None:
            which = "the last policy, since there was no time to validate any"
        line = f"Score {score(summary['score'])}{error} over {summary['score_episodes']} {where} ({which})"
        if summary["score_episodes"] < (wanted := self._config.eval.score_episodes):
            line += f". There was no time for all {wanted}; evorun eval plays them."
        return line

    def _say(self, message: str, style: str = "") -> None:
        console.say(self._prefix + message, style)

    def _sample(self) -> tuple[float, int, float]:
        progress = self._progress
        return progress.seconds, progress.env_steps, progress.share_done(self._config.stop) or 0.0

    def _seconds(self) -> float:
        """With those of a slow stage that is under way."""
        return self._progress.seconds + (time.perf_counter() - self._watch.since if self._is_slow() else 0)

    def _is_slow(self) -> bool:
        return bool(self._watch.total) and time.perf_counter() - self._watch.since > _SLOW_SECONDS

    def _figures(self) -> dict[str, str]:
        row, now, then = self._row, self._sample(), self._history[0]
        seconds, steps, share = (new - old for new, old in zip(now, then, strict=True))
        return {
            "generation": f"{row['generation']:,}",
            "mean": score(row["return_mean"]),
            # Both would not fit 80 columns.
            **({"coverage": f"{row['coverage']:.1%}"} if "coverage" in row else {"max": score(row["return_max"])}),
            "eval": score(row.get("eval_return")),
            "best": score(self._progress.best_return),
            "steps": count(row["env_steps"]),
            "steps/s": count(steps / seconds) if seconds else "-",
            "time": duration(self._seconds()),
            "left": duration(max(0, 1 - now[2]) * seconds / share) if share else "-",
        }

    def __rich__(self) -> RenderableType:
        stage = [_stage_bar(self._watch)] * self._is_slow()
        if self._watch.stage.startswith("Scoring"):
            return _stage_bar(self._watch)
        if not self._row:
            return Group(*stage or [literal("Starting…")])
        share, figures = self._progress.share_done(self._config.stop), self._figures()
        table = Table(*figures, box=None, header_style="dim", pad_edge=False)
        for column in table.columns:
            column.justify, column.min_width = "right", 6
        table.add_row(*map(literal, figures.values()))
        bar = Table.grid(padding=(0, 1))
        percent = "" if share is None else f"{min(share, 1):.0%}"
        bar.add_row(ProgressBar(None if share is None else 1, share or 0, width=_BAR_WIDTH), percent)
        return Group(*self._chart.lines(min(_BAR_WIDTH + 4, console.stderr.width)), bar, table, *stage)
