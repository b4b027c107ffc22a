"""What `eval` prints."""

import dataclasses
import json
from collections import defaultdict
from typing import Any, NamedTuple

import numpy as np

from evorun.cli import console, tables
from evorun.cli.console import score
from evorun.config.overrides import single_run_settings
from evorun.learners.figures import INFO
from evorun.problems.base import Request
from evorun.reports.formats import Sheet
from evorun.reports.statistics import interquartile_mean
from evorun.runs.evaluation import Evaluation, Trained
from evorun.runs.folder import to_json
from evorun.support.nested import as_typed
from evorun.tasks.task import OUTCOMES


class Case(NamedTuple):
    label: str
    group: str  # the same for jobs that differ only by seed
    overrides: list[str]
    trained: Trained


def show(cases: list[Case], results: list[Evaluation], request: Request, form: str | None, are_several: bool) -> None:
    """`form` is that of a table, or "json", or None for whichever suits."""
    pairs = list(zip(cases, results, strict=True))
    if form == "json":
        print(
            to_json(
                [_place(case) | _as_json(result) for case, result in pairs] if are_several else _as_json(results[0])
            )
        )
    elif form or are_several:
        tables.show([_sheet(cases, results, request)], [_record(*pair) for pair in pairs], form or "table")
        if form != "csv" and len({case.group for case in cases}) < len(cases):
            print()
            tables.show([_over_seeds(pairs)], [], form or "table")
    else:
        print(console.literal(_in_words(cases[0].trained, results[0], request)).plain)


def _over_seeds(pairs: list[tuple[Case, Evaluation]]) -> Sheet:
    means, rows = defaultdict(list), []
    for case, result in pairs:
        means[case.group].append(result.mean)
    for group, values in means.items():
        with np.errstate(invalid="ignore"):
            centre, low, high = (score(float(value)) for value in interquartile_mean(np.array(values)))
        rows.append([group or "all", str(len(values)), centre, f"{low} to {high}" if len(values) > 1 else "-"])
    return Sheet("Over the training seeds", [["settings"], ["seeds", "IQM", "95% interval"]], rows)


def changes_in_words(cases: list[Case]) -> str:
    changes: dict[str, tuple[dict[str, None], dict[str, None]]] = {}
    for case in cases:
        for key, pair in case.trained.changes.items():
            for seen, value in zip(changes.setdefault(key, ({}, {})), pair, strict=True):
                seen["not set" if value is None else as_typed(value)] = None
    if not changes:
        return "Nothing differs from training."
    lines = (f"{key} is {', '.join(now)} (in training: {', '.join(then)})" for key, (then, now) in changes.items())
    return f"Differs from training: {'; '.join(lines)}."


def _as_json(result: Evaluation) -> dict[str, Any]:
    figures = dataclasses.asdict(result)
    changes = {key: {"trained": then, "played": now} for key, (then, now) in result.changes.items()}
    return {key: value for key, value in figures.items() if key != "tally"} | {"changes": changes} | result.tally


def _place(case: Case) -> dict[str, Any]:
    return {"label": case.label, "group": case.group, "run": str(case.trained.path), "overrides": case.overrides}


def _record(case: Case, result: Evaluation) -> dict[str, Any]:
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
    measures = {INFO + name: value for name, value in result.measures.items()}
    return {
        "label": case.label,
        "group": case.group,
        "run": str(case.trained.path),
        "generation": result.generation,
        "seed": case.trained.config.seed,
        **settings,
        **figures,
        **result.tally,
        **measures,
    }


def _sheet(cases: list[Case], results: list[Evaluation], request: Request) -> Sheet:
    extras = [name for name in (*OUTCOMES, "points") if any(name in each.measures | each.tally for each in results)]
    rows = [
        [
            *(case.label, score(result.mean), score(result.stderr)),
            score(result.lengths.mean()),
            *(score((result.measures | result.tally).get(name)) for name in extras),
        ]
        for case, result in zip(cases, results, strict=True)
    ]
    columns = [["played"], ["mean", "± error", "length", *extras]]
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
        f"mean length {result.lengths.mean():,.1f}), by the policy of generation {result.generation:,}"
    ) + f"\nMeans of info: {measures}" * bool(measures)
