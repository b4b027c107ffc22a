"""What `eval` and `export` call."""

import contextlib
import itertools
import math
import re
import sys
from pathlib import Path

from evorun.cli import console, display, eval_output
from evorun.cli.eval_output import Case
from evorun.compute.devices import usable_device
from evorun.config.overrides import expand_sweep, parse_override, single_run_settings
from evorun.problems.base import Request
from evorun.reports.export import export_policy
from evorun.reports.video import record
from evorun.runs.evaluation import NoCheckpoint, Trained
from evorun.runs.folder import RunFolder, is_sweep, job_folders
from evorun.runs.listing import named, with_last_named
from evorun.support.errors import RunError, UsageError


def evaluate(
    run: Path,
    overrides: list[str],
    checkpoint: str,
    cell: str | None,
    trust: bool,
    request: Request,
    video: Path | None,
    min_score: float | None,
    form: str | None,
) -> None:
    run, parsed = named(run), [parse_override(text, sweeping=True) for text in with_last_named(overrides)]
    swept = [override.get_key_element() for override in parsed if override.is_sweep_override()]
    checkpoints = (
        checkpoint.split(",") if re.fullmatch(r"(best|last|\d+)(,(best|last|\d+))+", checkpoint) else [checkpoint]
    )
    if (are_several := bool(swept) or is_sweep(run) or len(checkpoints) > 1) and video:
        raise UsageError("--video films one episode. Give one run, and one value for each override.")
    usable_device(request.device, "--device ")
    with contextlib.redirect_stdout(sys.stderr):
        cases, skipped = _cases(run, expand_sweep(parsed), swept, checkpoints, cell, trust)
        if overrides:
            console.say(eval_output.changes_in_words(cases))
        if video:
            with console.working("Filming"):
                record(cases[0].trained.problem.filmable(), cases[0].trained.policy(), request.seed, video)
            console.say(f"Saved the first episode to {video}")
        with display.episodes_bar(request.episodes * len(cases)):
            results = [case.trained.evaluate(request) for case in cases]

    eval_output.show(cases, results, request, form, are_several)
    if min_score is None:
        return
    for case, result in zip(cases, results, strict=True):
        if not (math.isfinite(result.mean) and result.mean >= min_score):
            which = f" of {case.label}" * are_several
            raise RunError(f"The mean return {result.mean:.6g}{which} does not reach --min-score {min_score:g}.")
    if skipped:
        raise RunError(f"{skipped} of the sweep's jobs have no policy to reach --min-score with.")


def _cases(
    run: Path, conditions: list[list[str]], swept: list[str], checkpoints: list[str], cell: str | None, trust: bool
) -> tuple[list[Case], int]:
    """All are checked before any is played. With how many of the checkpoints are not there."""
    settings, cases, lacking = list(map(single_run_settings, conditions)), [], []
    for job, checkpoint in itertools.product(job_folders(run) if is_sweep(run) else [RunFolder(run)], checkpoints):
        try:
            if job.path != run and not job.is_run():
                raise NoCheckpoint(f"{job.path} has failed before it began.")
            trained = Trained(job.path, checkpoint, trust, cell)
        except NoCheckpoint as reason:
            lacking.append(reason)
            continue
        name, title = ([], []) if job.path == run else ([f"{job.path.relative_to(run)}:"], job.read_title().split())
        for lines, changes in zip(conditions, settings, strict=True):
            words = [*title, *[f"checkpoint={checkpoint}"] * (len(checkpoints) > 1)]
            words += [line.lstrip("+") for line in lines if line.partition("=")[0] in swept]
            group = " ".join(word for word in words if not word.startswith("seed="))
            cases.append(Case(" ".join(name + words) or str(run), group, lines, trained.under(changes)))
    if not cases or (lacking and not is_sweep(run)):
        raise lacking[0] if lacking else UsageError(f"{run} has no jobs.")
    for left_out in lacking:
        console.say(f"Left out: {left_out}", "yellow")
    return cases, len(lacking)


def export(run: Path, checkpoint: str, cell: str | None, out: Path, trust: bool) -> None:
    with console.working("Exporting"):
        trained = Trained(run, checkpoint, trust, cell)
        inputs, outputs = export_policy(trained.policy(), trained.problem.mask_name, out)
    shapes = ", ".join(f"{name} [{', '.join(map(str, ['batch', *shape]))}]" for name, shape in inputs.items())
    console.say(f"Saved {out}. It takes float32 {shapes}, and returns {', '.join(outputs)}.")
    if trained.config.env.wrappers:
        console.say("Its observations and actions are those of the wrapped environment: env.wrappers are not inside.")
    if "search" in trained.saved_policy:
        console.say("It holds the network without search, so it plays more weakly than evorun eval shows.")
