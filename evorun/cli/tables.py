"""Tables of runs, and printing any table in the form that was asked for."""

from pathlib import Path
from typing import Any

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from evorun.cli import console
from evorun.cli.console import count, duration, score
from evorun.cli.layout import aligned, print_sheet, wrapped
from evorun.reports import formats
from evorun.runs.folder import DEFAULT_ROOT, RunFolder, job_folders, to_json
from evorun.runs.listing import describe_run, find_runs, newest_first
from evorun.support.errors import UsageError

_STYLES = {"finished": "green", "running": "cyan", "failed": "red", "damaged": "red"}
_RESULTS = {"gens": ("generations", "{:,}".format), "steps": ("env_steps", count), "time": ("seconds", duration)}
_NUMBERS = ("seed", *_RESULTS, "score")
# The last of these is the first to leave a narrow table, for a line below its row.
_BY_WORTH = (
    *("run", "job", "status", "score", "started", "settings", "name"),
    *("env", "method", "seed", "time", "steps", "gens", "tags"),
)
_BELOW = {"seed": "seed {}", "gens": "generation {}", "steps": "{} steps", "tags": "tags: {}", "score": "score {}"}
_IN_JSON = (
    *("name", "tags", "status", "env", "method", "seed", "chosen"),
    *("generations", "env_steps", "seconds", "score", "score_stderr"),
)


def show(sheets: list[formats.Sheet], records: list[dict[str, Any]], form: str) -> None:
    if form == "table":
        for number, sheet in enumerate(sheets):
            Console().line(int(number > 0))
            print_sheet(Console(), sheet)
    elif form == "csv":
        print(formats.to_csv(records), end="")
    else:
        print((formats.to_latex if form == "latex" else formats.to_markdown)(sheets), end="")


def _results(entry: dict[str, Any]) -> dict[str, Any]:
    mean, error = entry.get("score"), entry.get("score_stderr")
    counts = {title: None if entry.get(key) is None else show(entry[key]) for title, (key, show) in _RESULTS.items()}
    shown = None if mean is None else score(mean) + ("" if error is None else f" ± {score(error)}")
    return {"status": entry["status"], **counts, "score": shown}


def _print(to: Console, described: list[dict[str, Any]]) -> None:
    """Each row has the same keys: its texts, and then its numbers. The first stays whole, however long."""
    rows = [
        {title: "" if value is None else formats.printable(str(value)) for title, value in row.items()}
        for row in described
    ]
    titles = [
        title for title in rows[0] if title not in ("name", "tags", "settings") or any(row[title] for row in rows)
    ]
    widths = {title: max(map(cell_len, [title, *(row[title] for row in rows)])) for title in titles}
    first, kept = titles[0], sorted(titles, key=_BY_WORTH.index)
    widths[first] = min(widths[first], max(to.width - 32, 1))  # a longer one gets a line to itself
    while len(kept) > 2 and sum(widths[title] + 2 for title in kept) - 2 > to.width:
        kept.pop()
    kept.sort(key=titles.index)
    layout = [widths[title] for title in kept], sum(title not in _NUMBERS for title in kept)
    to.print(aligned(list(map(Text, kept)), *layout), style="bold", soft_wrap=True)
    for row in rows:
        cells = [Text(row[title] or "-", _STYLES.get(row[title], "yellow") * (title == "status")) for title in kept]
        if cells[0].cell_len > widths[first]:
            to.print(cells[0], soft_wrap=True)
            cells[0] = Text()
        to.print(aligned(cells, *layout), soft_wrap=True)
        if below := [
            _BELOW.get(title, "{}").format(row[title]) for title in titles if title not in kept and row[title]
        ]:
            for line in wrapped(", ".join(below), to.width - 2):
                to.print(Text(f"  {line}", "dim"), soft_wrap=True)


def show_runs(folder: Path | None, as_json: bool) -> None:
    if folder and not folder.is_dir():
        raise UsageError(f"{folder} is not a folder.")
    root = folder or DEFAULT_ROOT
    entries = newest_first(find_runs(root)) if root.is_dir() else []
    if as_json:
        print(to_json(list(map(_as_json, entries))))
    elif entries:
        _print(Console(), list(map(_as_row, entries)))
    else:
        console.say(f"No runs in {root}. Start one with: evorun train")


def _as_json(entry: dict[str, Any]) -> dict[str, Any]:
    started = entry["started"] and entry["started"].isoformat(timespec="seconds")
    return {"path": str(entry["path"]), "started": started, **{key: entry.get(key) for key in _IN_JSON}}


def _as_row(entry: dict[str, Any]) -> dict[str, Any]:
    results, started = _results(entry), entry["started"] and f"{entry['started']:%Y-%m-%d %H:%M}"
    names = {
        "settings": RunFolder(entry["path"]).read_title(),
        "name": entry.get("name"),
        "tags": " ".join(entry.get("tags", ())),
        "env": entry.get("env"),
        "method": entry.get("method"),
    }
    return {
        "run": entry["path"],
        "started": started,
        **names,
        "status": entry["status"],
        "seed": entry.get("seed"),
        **results,
    }


def show_sweep(path: Path) -> int:
    """Returns how many jobs are not finished."""
    jobs = job_folders(path)
    entries = [describe_run(job) for job in jobs]
    names = [{"job": job.path.relative_to(path), "settings": job.read_title()} for job in jobs]
    if entries:
        _print(console.stderr, [name | _results(entry) for name, entry in zip(names, entries, strict=True)])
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
