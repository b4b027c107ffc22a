"""The Typer commands."""

import contextlib
import gc
import math
import os
import sys
from collections.abc import Iterator
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from evorun import __version__
from evorun.compute import interrupts
from evorun.compute.processes import collect_garbage_rarely
from evorun.compute.streams import survive_closed_output
from evorun.support.errors import RunError, UsageError
from evorun.support.keys import DEFAULT_EVAL_SEED

app = typer.Typer(
    help="Train policies by neuroevolution: fast, and exactly resumable. Start with: evorun train env=cartpole",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)


Run = Annotated[Path, typer.Argument(help="The run's folder, or last for the newest.", metavar="RUN")]
RunOrSweep = Annotated[
    Path, typer.Argument(help="The folder of a run or a sweep, or last for the newest.", metavar="RUN_OR_SWEEP")
]
Checkpoint = Annotated[str, typer.Option(help="Which one to use.", metavar="best|last|GENERATION|FILE")]
Cell = Annotated[str | None, typer.Option(help="For map_elites runs: use the elite of this cell.", metavar="I,J")]
Trust = Annotated[bool, typer.Option("--trust", help="Accept the code that a run from someone else names.")]
Simulations = Annotated[
    int | None, typer.Option(min=1, help="For self-play runs: search this much for each move.", metavar="N")
]


class Backend(StrEnum):
    gymnasium = "gymnasium"
    compiled = "compiled"


class Axis(StrEnum):
    steps = "steps"
    seconds = "seconds"
    generations = "generations"


class Format(StrEnum):
    table = "table"
    csv = "csv"
    latex = "latex"
    markdown = "markdown"


class Shown(StrEnum):
    job = "job"


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"evorun {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    pass


@contextlib.contextmanager
def _command() -> Iterator[None]:
    """Turns failures into a message and an exit code."""
    from evorun.cli import console

    console.show_log()
    try:
        interrupts.listen()
        with interrupts.allowed():
            yield
    except (UsageError, RunError, OSError) as error:
        console.error(str(error))
        raise typer.Exit(2 if isinstance(error, UsageError) else 1) from None
    except interrupts.Interrupted as interruption:
        raise typer.Exit(interruption.exit_code) from None


def _output(form: Format | None, json: bool) -> str | None:
    if form and json:
        raise UsageError("--json and --format each choose the output. Leave one out.")
    return "json" if json else form


@app.command()
def train(
    overrides: Annotated[
        list[str] | None,
        typer.Argument(help="Settings, such as env=pendulum strategy=ga stop.seconds=30.", metavar="[OVERRIDE]..."),
    ] = None,
    multirun: Annotated[bool, typer.Option("--multirun", "-m", help="Sweep over lists, such as seed=0,1,2.")] = False,
    config: Annotated[
        list[Path] | None, typer.Option(help="A YAML file of settings. Later ones go on top.", metavar="FILE")
    ] = None,
    config_dir: Annotated[
        list[Path] | None,
        typer.Option("--config-dir", "-cd", help="A folder of your own groups and options.", metavar="DIR"),
    ] = None,
    out: Annotated[
        Path | None, typer.Option(help="The run's folder.  [default: a new one under runs/]", metavar="DIR")
    ] = None,
    cfg: Annotated[Shown | None, typer.Option(help="Print every setting instead of training.")] = None,
    resolve: Annotated[bool, typer.Option("--resolve", help="As --cfg job, which always resolves.")] = False,
    origins: Annotated[bool, typer.Option("--origins", help="As --cfg job, with the layer that set each.")] = False,
    trust: Trust = False,
) -> None:
    """Train a policy.

    strategy=es, the default, suits most tasks. Try erl for a slow simulator, and map_elites for many different
    behaviours. --cfg job shows every setting.
    """
    with _command():
        from evorun.cli import commands
        from evorun.config.sources import Sources

        sources, shown = Sources(config or [], config_dir or []), "job" * bool(cfg or resolve)
        commands.train(overrides or [], multirun, sources, out, "origins" if origins else shown, trust)


@app.command()
def resume(
    run: RunOrSweep,
    overrides: Annotated[
        list[str] | None,
        typer.Argument(help="Changes, such as stop.generations=500 workers=4.", metavar="[OVERRIDE]..."),
    ] = None,
    trust: Trust = False,
) -> None:
    """Go on exactly where a run or a sweep stopped."""
    with _command():
        from evorun.cli import commands

        commands.resume(run, overrides or [], trust)


@app.command("eval")
def evaluate(
    run: RunOrSweep,
    overrides: Annotated[
        list[str] | None,
        typer.Argument(help="Changes to the task, such as +env.kwargs.g=8,10,12 for a table.", metavar="[OVERRIDE]..."),
    ] = None,
    episodes: Annotated[int, typer.Option(min=1, max=10**7, help="How many to play.", metavar="N")] = 100,
    seed: Annotated[
        int, typer.Option(min=0, help="Episode i starts from reset(seed=S+i).", metavar="S")
    ] = DEFAULT_EVAL_SEED,
    checkpoint: Checkpoint = "best",
    cell: Cell = None,
    min_score: Annotated[float | None, typer.Option(help="Exit 1 if the mean is lower.", metavar="X")] = None,
    backend: Annotated[Backend, typer.Option(help="Where to play.")] = Backend.gymnasium,
    device: Annotated[str, typer.Option(help="Where the policy runs.", metavar="cpu|cuda|cuda:N")] = "cpu",
    video: Annotated[Path | None, typer.Option(help="Film the first episode to .mp4 or .gif.", metavar="FILE")] = None,
    opponent: Annotated[
        str | None,
        typer.Option(help="For a game: random, mcts:N, minimax or a run.  [default: the run's own]", metavar="NAME"),
    ] = None,
    simulations: Simulations = None,
    form: Annotated[Format | None, typer.Option("--format", help="Print a table in this form.")] = None,
    json: Annotated[bool, typer.Option("--json", help="Print only JSON: an object, or for a table a list.")] = False,
    trust: Trust = False,
) -> None:
    """Play a run's policy in the real environment."""
    with _command():
        if min_score is not None and math.isnan(min_score):
            raise UsageError("--min-score must be a number.")
        from evorun.cli import evaluating

        changes = [*(overrides or []), *([f"env.opponent={opponent}"] if opponent else [])]
        request = evaluating.Request(episodes, seed, backend, device, simulations)
        evaluating.evaluate(run, changes, checkpoint, cell, trust, request, video, min_score, _output(form, json))


@app.command()
def play(
    run: Run,
    second: Annotated[bool, typer.Option("--second", help="Be player 2.")] = False,
    checkpoint: Checkpoint = "best",
    simulations: Simulations = None,
    trust: Trust = False,
) -> None:
    """Play a game against a run's policy, with hints and undo."""
    with _command():
        from evorun.cli import play
        from evorun.runs.evaluation import Trained

        play.play(Trained(run, checkpoint, trust).player(simulations), seat=int(second))


@app.command("list")
def list_runs(
    folder: Annotated[Path | None, typer.Argument(help="Where to look.  [default: runs]", metavar="[DIR]")] = None,
    json: Annotated[bool, typer.Option("--json", help="Print a JSON list and nothing else.")] = False,
) -> None:
    """Show the runs in a folder, newest first."""
    with _command():
        from evorun.cli import tables

        tables.show_runs(folder, json)


@app.command()
def compare(
    paths: Annotated[list[Path], typer.Argument(help="Runs, sweeps, or folders of them.", metavar="PATH...")],
    plot: Annotated[Path | None, typer.Option(help="Draw a plot to .png, .pdf or .svg.", metavar="FILE")] = None,
    metric: Annotated[
        str, typer.Option(help="What the plot shows; archive for heat maps.", metavar="NAME")
    ] = "eval_return",
    against: Annotated[Axis, typer.Option(help="The plot's horizontal axis.")] = Axis.steps,
    baseline: Annotated[
        str | None, typer.Option(help="Compare each group with this one, such as optimizer=adam.", metavar="LABEL")
    ] = None,
    threshold: Annotated[
        float | None, typer.Option(help="Add the steps and time until validation reached this.", metavar="X")
    ] = None,
    label: Annotated[
        list[str] | None, typer.Option(help="Rename a group, as in optimizer=adam=Adam.", metavar="LABEL=TEXT")
    ] = None,
    columns: Annotated[
        str | None, typer.Option(help="The table's, such as iqm,improvement.  [default: all]", metavar="NAME,...")
    ] = None,
    form: Annotated[Format | None, typer.Option("--format", help="The table's form.  [default: table]")] = None,
    json: Annotated[bool, typer.Option("--json", help="Print a JSON list and nothing else.")] = False,
) -> None:
    """Compare settings by their scores over seeds."""
    with _command():
        if threshold is not None and not math.isfinite(threshold):
            raise UsageError("--threshold must be a finite number.")
        if not plot and metric != "eval_return":
            raise UsageError("--metric chooses what a plot shows. Add --plot FILE.")
        from evorun.cli import comparing

        picture = comparing.Picture(plot, metric, against) if plot else None
        shown = comparing.chosen_columns(columns, baseline is not None, threshold is not None)
        comparing.compare(paths, label or [], baseline, threshold, picture, shown, _output(form, json) or "table")


@app.command()
def export(
    run: Run,
    out: Annotated[Path, typer.Option(help="A file ending in .onnx or .pt2.", metavar="FILE")],
    checkpoint: Checkpoint = "best",
    cell: Cell = None,
    trust: Trust = False,
) -> None:
    """Write a run's policy as one file that works without evorun."""
    with _command():
        from evorun.cli import evaluating

        evaluating.export(run, checkpoint, cell, out, trust)


def main() -> None:
    # Kernels bring their own threads. Those of a BLAS would slow the start, and their number can change its sums.
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    collect_garbage_rarely(500_000)  # more than a start makes; episodes that leave garbage are mostly in workers
    survive_closed_output()
    try:
        app(args=sys.argv[1:], prog_name="evorun")
    except interrupts.Interrupted as interruption:  # just as a command was entering or leaving its own guard
        sys.exit(interruption.exit_code)
    finally:
        gc.freeze()  # or the exit would search all objects for cycles once more
