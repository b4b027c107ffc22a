"""Tables of runs."""

import sys
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.table import Column, Table

from evorun.cli import console
from evorun.cli.console import count, duration, literal, score
from evorun.runs.folder import DEFAULT_ROOT, job_folders
from evorun.runs.listing import describe_run, find_runs
from evorun.support.errors import UsageError

_STYLES = {"finished": "green", "running": "cyan", "failed": "red", "damaged": "red"}
_RESULTS = {
    "gens": ("generations", "{:,}".format),
    "steps": ("env_steps", count),
    "time": ("seconds", duration),
}


def _score(entry: dict[str, Any]) -> str:
    mean, error = entry.get("score"), entry.get("score_stderr")
    return score(mean) + ("" if mean is None or error is None else f" ± {score(error)}")


def _print(to: Console, entries: list[dict[str, Any]], labels: dict[str, str]) -> None:
    numbers = (Column(title, justify="right") for title in (*_RESULTS, "score"))
    table = Table(*labels, "status", *numbers, box=None, pad_edge=False, header_style="bold")
    for entry in entries:
        results = ("-" if entry.get(key) is None else show(entry[key]) for key, show in _RESULTS.values())
        status = literal(entry["status"], _STYLES.get(entry["status"], "yellow"))
        table.add_row(*(literal(entry.get(key, "-")) for key in labels.values()), status, *results, _score(entry))
    _print_whole(to, table)


def _print_whole(to: Console, table: Table) -> None:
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
    jobs = job_folders(path)
    entries = [{**describe_run(job), "job": job.path.relative_to(path), "settings": job.read_title()} for job in jobs]
    _print(console.stderr, entries, {"job": "job", "settings": "settings"})
    unfinished = sum(entry["status"] != "finished" for entry in entries)
    scored = [entry for entry in entries if entry.get("score") is not None]
    console.say(f"Sweep folder: {path}")
    if unfinished:
        console.say(f"Next: {console.command('resume', path)}")
    elif scored:
        console.say(f"Next: {console.command('compare', path)}")
        if all(entry.get("config", {}).get("env") == scored[0].get("config", {}).get("env") for entry in scored):
            console.say(f"Best: {console.command('eval', max(scored, key=lambda entry: entry['score'])['path'])}")
    return unfinished


def show_comparison(tables: list[tuple[str, list[dict[str, Any]]]]) -> None:
    """A title and groups' figures for each environment. The best come first."""
    out = Console()
    for number, (title, groups) in enumerate(tables):
        titles = ("seeds", "IQM", "95% interval", "median", "95% interval", "steps", "time")
        table = Table(
            Column(literal(title)),
            *(Column(t, justify="right") for t in titles),
            box=None,
            pad_edge=False,
        )
        members = sorted(groups, key=lambda g: (g["iqm"] is None, -(g["iqm"] or 0)))
        if any(group["left_out"] for group in members):
            table.add_column("left out", style="yellow")
        for group in members:
            cells = [group["label"], group["runs"]]
            for centre, low, high in (("iqm", "low", "high"), ("median", "median_low", "median_high")):
                interval = f"{score(group[low])} to {score(group[high])}" if group["runs"] > 1 else "-"
                cells += [score(group[centre]), interval]
            cells += [count(group["env_steps"]), duration(group["seconds"])] if group["runs"] else ["-", "-"]
            left_out = ", ".join(f"{number} {why}" for why, number in group["left_out"].items())
            table.add_row(*map(literal, [*cells, *filter(None, [left_out])]))
        out.line(int(number > 0))
        _print_whole(out, table)
