"""What `eval` and `export` call, and what they print."""

import contextlib
import sys
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from evorun.cli import console
from evorun.compute.devices import usable_device
from evorun.reports.export import export_policy
from evorun.reports.video import record
from evorun.runs.evaluation import Trained, mean_and_stderr
from evorun.runs.folder import to_json
from evorun.support.errors import RunError, UsageError


class Request(NamedTuple):
    episodes: int
    seed: int
    backend: str
    device: str
    opponent: str | None
    simulations: int | None
    video: Path | None
    trust: bool


def evaluate(run: Path, checkpoint: str, request: Request, min_score: float | None, as_json: bool) -> None:
    with contextlib.redirect_stdout(sys.stderr), console.working(f"Playing {request.episodes:,} episodes"):
        request = request._replace(device=usable_device(request.device, "--device "))
        trained = Trained(run, checkpoint, request.trust)
        is_game = trained.config.env.is_game or request.opponent or request.simulations
        result, text = (_match if is_game else _episodes)(trained, request)
    print(to_json(result) if as_json else text)
    if min_score is not None and not (np.isfinite(result["mean"]) and result["mean"] >= min_score):
        raise RunError(f"The mean return {result['mean']:.6g} does not reach --min-score {min_score:g}.")


def _figures(returns: Any, lengths: Any) -> dict[str, Any]:
    mean, stderr = mean_and_stderr(returns)
    with np.errstate(invalid="ignore"):
        std = float(returns.std())
    return {"mean": mean, "stderr": stderr, "std": std, "returns": returns.tolist(), "lengths": lengths.tolist()}


def _episodes(trained: Trained, request: Request) -> tuple[dict[str, Any], str]:
    if request.video:
        record(trained.env_spec(), trained.policy(), request.seed, request.video)
        console.say(f"Saved the first episode to {request.video}")
    played = trained.episodes(request.episodes, request.seed, request.backend, request.device)
    returns, lengths = played.returns, played.lengths
    if non_finite_inputs := played.non_finite_inputs.sum():
        console.say(f"{non_finite_inputs:,} of the policy's inputs were NaN or infinite.", "yellow")
    result = _figures(returns, lengths)
    error = "" if result["stderr"] is None else f" ± {result['stderr']:,.2f}"
    return result, (
        f"Mean return {result['mean']:,.2f}{error}, standard deviation {result['std']:,.2f}, over {len(returns):,} "
        f"{'real' if request.backend == 'gymnasium' else 'compiled'} episodes "
        f"(lowest {returns.min():,.2f}, highest {returns.max():,.2f}, mean length {lengths.mean():,.1f})"
    )


def _match(trained: Trained, request: Request) -> tuple[dict[str, Any], str]:
    if request.backend == "compiled":
        raise UsageError("Games have no compiled back end. Leave out --backend.")
    if request.video:
        raise UsageError("Games have no pictures to film. evorun play shows the board.")
    match = trained.match(request.episodes, request.seed, request.opponent, request.simulations, request.device)
    result = {**_figures(*match), **match.tally()}
    return result, (
        "{wins} wins, {draws} draws and {losses} losses against {opponent}: {points:.1%} of the points "
        "(95% interval {low:.1%} to {high:.1%}), mean return {mean:.3f}"
    ).format(opponent=request.opponent or trained.config.env.opponent, **result)


def export(run: Path, checkpoint: str, out: Path, trust: bool) -> None:
    with console.working("Exporting"):
        trained = Trained(run, checkpoint, trust)
        inputs, outputs = export_policy(trained.policy(), trained.config.env.is_game, out)
    shapes = ", ".join(f"{name} [{', '.join(map(str, ['batch', *shape]))}]" for name, shape in inputs.items())
    console.say(f"Saved {out}. It takes float32 {shapes}, and returns {', '.join(outputs)}.")
    if trained.config.env.wrappers:
        console.say("Its observations and actions are those of the wrapped environment: env.wrappers are not inside.")
    if "search" in trained.saved_policy:
        console.say("It holds the network without search, so it plays more weakly than evorun eval shows.")
