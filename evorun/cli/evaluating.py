"""What `eval` and `export` call, and what they print."""

import contextlib
import dataclasses
import json
import math
import sys
from pathlib import Path
from typing import Any, NamedTuple

from evorun.cli import console, display, tables
from evorun.cli.console import score
from evorun.compute.devices import usable_device
from evorun.config.overrides import expand_sweep, parse_override, single_run_settings
from evorun.problems.base import Request
from evorun.reports.export import export_policy
from evorun.reports.formats import Sheet
from evorun.reports.video import record
from evorun.runs.evaluation import Evaluation, NoCheckpoint, Trained
from evorun.runs.folder import RunFolder, is_sweep, job_folders, to_json
from evorun.runs.listing import named, with_last_named
from evorun.support.errors import RunError, UsageError
from evorun.tasks.task import OUTCOMES


class _Case(NamedTuple):
    label: str
    overrides: list[str]
    trained: Trained


def evaluate(
    run: Path,
    overrides: list[str],
    checkpoint: str,
    trust: bool,
    request: Request,
    video: Path | None,
    min_score: float | None,
    form: str | None,
) -> None:
    """`form` is that of a table, or "json", or None for whichever suits."""
    run, parsed = named(run), [parse_override(text, sweeping=True) for text in with_last_named(overrides)]
    swept = [override.get_key_element() for override in parsed if override.is_sweep_override()]
    if (are_several := bool(swept) or is_sweep(run)) and video:
        raise UsageError("--video films one episode. Give one run, and one value for each override.")
    usable_device(request.device, "--device ")
    with contextlib.redirect_stdout(sys.stderr):
        cases, skipped = _cases(run, expand_sweep(parsed), swept, checkpoint, trust)
        if overrides:
            console.say(_changes_in_words(cases))
        if video:
            with console.working("Filming"):
                record(cases[0].trained.problem.filmable(), cases[0].trained.policy(), request.seed, video)
            console.say(f"Saved the first episode to {video}")
        with display.episodes_bar(request.episodes * len(cases)):
            results = [case.trained.evaluate(request) for case in cases]

    if form == "json":
        shown = list(map(_as_json, results))
        print(
            to_json([_place(case) | each for case, each in zip(cases, shown, strict=True)] if are_several else shown[0])
        )
    elif form or are_several:
        records = [_record(case, result) for case, result in zip(cases, results, strict=True)]
        tables.show([_sheet(cases, results, request)], records, form or "table")
    else:
        print(console.literal(_in_words(cases[0].trained, results[0], request)).plain)
    if min_score is None:
        return
    for case, result in zip(cases, results, strict=True):
        if not (math.isfinite(result.mean) and result.mean >= min_score):
            which = f" of {case.label}" * are_several
            raise RunError(f"The mean return {result.mean:.6g}{which} does not reach --min-score {min_score:g}.")
    if skipped:
        raise RunError(f"{skipped} of the sweep's jobs have no policy to reach --min-score with.")


def _cases(
    run: Path, conditions: list[list[str]], swept: list[str], checkpoint: str, trust: bool
) -> tuple[list[_Case], int]:
    """All are checked before any is played. With how many of a sweep's jobs have no such checkpoint."""
    settings, cases, lacking = list(map(single_run_settings, conditions)), [], []
    for job in job_folders(run) if is_sweep(run) else [RunFolder(run)]:
        try:
            if job.path != run and not job.is_run():
                raise NoCheckpoint(f"{job.path} has failed before it began.")
            trained = Trained(job.path, checkpoint, trust)
        except NoCheckpoint as reason:
            lacking.append(reason)
            continue
        names = [] if job.path == run else [f"{job.path.relative_to(run)}:", job.read_title()]
        for lines, changes in zip(conditions, settings, strict=True):
            label = " ".join([*names, *(line.lstrip("+") for line in lines if line.partition("=")[0] in swept)])
            cases.append(_Case(label or str(run), lines, trained.under(changes)))
    if not cases:
        raise lacking[0] if lacking else UsageError(f"{run} has no jobs.")
    for left_out in lacking:
        console.say(f"Left out: {left_out}", "yellow")
    return cases, len(lacking)


def _changes_in_words(cases: list[_Case]) -> str:
    def text(value: Any) -> str:
        return (
            "not set"
            if value is None
            else value
            if isinstance(value, str)
            else json.dumps(value, separators=(",", ":"))
        )

    changes: dict[str, tuple[dict[str, None], dict[str, None]]] = {}
    for case in cases:
        for key, pair in case.trained.changes.items():
            for seen, value in zip(changes.setdefault(key, ({}, {})), pair, strict=True):
                seen[text(value)] = None
    if not changes:
        return "Nothing differs from training."
    lines = (f"{key} is {', '.join(now)} (in training: {', '.join(then)})" for key, (then, now) in changes.items())
    return f"Differs from training: {'; '.join(lines)}."


def _as_json(result: Evaluation) -> dict[str, Any]:
    figures = dataclasses.asdict(result)
    changes = {key: {"trained": then, "played": now} for key, (then, now) in result.changes.items()}
    return {key: value for key, value in figures.items() if key != "tally"} | {"changes": changes} | result.tally


def _place(case: _Case) -> dict[str, Any]:
    return {"label": case.label, "run": str(case.trained.path), "overrides": case.overrides}


def _record(case: _Case, result: Evaluation) -> dict[str, Any]:
    settings = {
        key: value if isinstance(value, str | int | float) else json.dumps(value)
        for key, value, _ in single_run_settings(case.overrides)
    }
    figures = {
        "mean": result.mean,
        "stderr": result.stderr,
        "std": result.std,
        "length_mean": float(result.lengths.mean()),
    }
    measures = {f"info/{name}": value for name, value in result.measures.items()}
    return {
        "label": case.label,
        "run": str(case.trained.path),
        "seed": case.trained.config.seed,
        **settings,
        **figures,
        **result.tally,
        **measures,
    }


def _sheet(cases: list[_Case], results: list[Evaluation], request: Request) -> Sheet:
    extras = [name for name in (*OUTCOMES, "points") if any(name in each.measures | each.tally for each in results)]
    rows = [
        [
            *(case.label, score(result.mean), score(result.stderr)),
            *map(score, (result.returns.min(), result.returns.max(), result.lengths.mean())),
            *(score((result.measures | result.tally).get(name)) for name in extras),
        ]
        for case, result in zip(cases, results, strict=True)
    ]
    columns = [["played"], ["mean", "± error"], ["lowest", "highest"], ["length"], *([name] for name in extras)]
    return Sheet(f"Returns over {_episodes(request)} each", columns, rows)


def _episodes(request: Request) -> str:
    return f"{request.episodes:,} {'real' if request.backend == 'gymnasium' else 'compiled'} episodes"


def _in_words(trained: Trained, result: Evaluation, request: Request) -> str:
    if result.tally:
        return (
            "{wins} wins, {draws} draws and {losses} losses against {opponent}: {points:.1%} of the points "
            "(95% interval {low:.1%} to {high:.1%}), mean return {mean:.3f}"
        ).format(opponent=trained.config.env.opponent, mean=result.mean, **result.tally)
    error = "" if result.stderr is None else f" ± {result.stderr:,.2f}"
    measures = ", ".join(f"{name} {value:.3g}" for name, value in result.measures.items())
    return (
        f"Mean return {result.mean:,.2f}{error}, standard deviation {result.std:,.2f}, over {_episodes(request)} "
        f"(lowest {result.returns.min():,.2f}, highest {result.returns.max():,.2f}, "
        f"mean length {result.lengths.mean():,.1f})"
    ) + f"\nMeans of info: {measures}" * bool(measures)


def export(run: Path, checkpoint: str, out: Path, trust: bool) -> None:
    with console.working("Exporting"):
        trained = Trained(run, checkpoint, trust)
        inputs, outputs = export_policy(trained.policy(), trained.problem.mask_name, out)
    shapes = ", ".join(f"{name} [{', '.join(map(str, ['batch', *shape]))}]" for name, shape in inputs.items())
    console.say(f"Saved {out}. It takes float32 {shapes}, and returns {', '.join(outputs)}.")
    if trained.config.env.wrappers:
        console.say("Its observations and actions are those of the wrapped environment: env.wrappers are not inside.")
    if "search" in trained.saved_policy:
        console.say("It holds the network without search, so it plays more weakly than evorun eval shows.")
