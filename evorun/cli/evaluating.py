"""What `eval` and `export` call, and what they print."""

import contextlib
import sys
from pathlib import Path

import numpy as np

from evorun.cli import console
from evorun.games.matches import Match
from evorun.problems.base import Request
from evorun.reports.export import export_policy
from evorun.reports.video import record
from evorun.runs.evaluation import Trained, mean_and_stderr
from evorun.runs.folder import to_json
from evorun.support.errors import RunError


def evaluate(
    run: Path,
    checkpoint: str,
    trust: bool,
    request: Request,
    video: Path | None,
    min_score: float | None,
    as_json: bool,
) -> None:
    with contextlib.redirect_stdout(sys.stderr), console.working(f"Playing {request.episodes:,} episodes"):
        trained = Trained(run, checkpoint, trust)
        if video:
            record(trained.problem.filmable(), trained.policy(), request.seed, video)
            console.say(f"Saved the first episode to {video}")
        played = trained.evaluate(request)
    returns, lengths, (mean, stderr) = played.returns, played.lengths, mean_and_stderr(played.returns)
    with np.errstate(invalid="ignore"):
        result = {"mean": mean, "stderr": stderr, "std": returns.std(), "returns": returns, "lengths": lengths}
    if isinstance(played, Match):
        result |= played.tally()
        text = (
            "{wins} wins, {draws} draws and {losses} losses against {opponent}: {points:.1%} of the points "
            "(95% interval {low:.1%} to {high:.1%}), mean return {mean:.3f}"
        ).format(opponent=request.opponent or trained.config.env.opponent, **result)
    else:
        if non_finite_inputs := played.non_finite_inputs.sum():
            console.say(f"{non_finite_inputs:,} of the policy's inputs were NaN or infinite.", "yellow")
        error = "" if stderr is None else f" ± {stderr:,.2f}"
        text = (
            f"Mean return {mean:,.2f}{error}, standard deviation {result['std']:,.2f}, over {len(returns):,} "
            f"{'real' if request.backend == 'gymnasium' else 'compiled'} episodes "
            f"(lowest {returns.min():,.2f}, highest {returns.max():,.2f}, mean length {lengths.mean():,.1f})"
        )
    print(to_json(result) if as_json else text)
    if min_score is not None and not (np.isfinite(mean) and mean >= min_score):
        raise RunError(f"The mean return {mean:.6g} does not reach --min-score {min_score:g}.")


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
