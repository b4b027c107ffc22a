"""Tables of runs."""

import sys
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.table import Column, Table

from evorun.cli import console
from evorun.cli.console import count, duration, literal, score
from evorun.runs.folder import DEFAULT_ROOT, RunFolder, job_titles
from evorun.runs.listing import describe_run, find_runs
from evorun.support.errors import UsageError

_STYLES = {"finished": "green", "running": "cyan", "failed": "red", "damaged": "red"}
_RESULTS = {
    "gens": ("generations", "{:,}".format),
    "steps": ("env_steps", count),
    "time": ("seconds", duration),
    "score": ("score", score),
}


def _print(to: Console, entries: list[dict[str, Any]], labels: dict[str, str]) -> None:
    numbers = (Column(title, justify="right") for title in _RESULTS)
    table = Table(*labels, "status", *numbers, box=None, pad_edge=False, header_style="bold")
    for entry in entries:
        results = ("-" if entry.get(key) is None else show(entry[key]) for key, show in _RESULTS.values())
        status = literal(entry["status"], _STYLES.get(entry["status"], "yellow"))
        table.add_row(*(literal(entry.get(key, "-")) for key in labels.values()), status, *results)
    # At its full width, whatever the terminal's: a cut or folded path could not be copied.
    table.width = to.measure(table, options=to.options.update_width(sys.maxsize)).maximum
    to.print(table, crop=False)


def show_runs(folder: Path | None) -> None:
    if folder and not folder.is_dir():
        raise UsageError(f"{folder} is not a folder.")
    root = folder or DEFAULT_ROOT
    entries = [describe_run(run) for run in find_runs(root)] if root.is_dir() else []
    if entries:
        _print(Console(), entries, {"run": "path", "env": "env", "method": "method", "seed": "seed"})
    else:
        console.say(f"No runs in {root}. Start one with: evorun train")


def show_sweep(path: Path) -> int:
    """Returns how many jobs are not finished."""
    entries = [
        {**describe_run(RunFolder(path / str(number))), "job": number, "settings": title}
        for number, title in enumerate(job_titles(path))
    ]
    _print(console.stderr, entries, {"job": "job", "settings": "settings"})
    unfinished = sum(entry["status"] != "finished" for entry in entries)
    scored = [entry for entry in entries if entry.get("score") is not None]
    console.say(f"Sweep folder: {path}")
    if unfinished:
        console.say(f"Next: {console.command('resume', path)}")
    elif scored:
        console.say(f"Next: {console.command('eval', max(scored, key=lambda entry: entry['score'])['path'])}")
    return unfinished
