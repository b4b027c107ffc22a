"""Running the command line, in this process or in another, and reading what it leaves."""

import json
import re
import shlex
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import psutil
import torch
from typer.testing import CliRunner

from evorun.cli.app import app
from evorun.config.files import choices
from evorun.runs import checkpoints

ROOT = Path(__file__).parents[1]
SMALL = "env=pendulum strategy.population=32 rollout.episodes=2 eval.episodes=4 eval.every=2 eval.score_episodes=1"
TOY = "env=gym policy.hidden=[] strategy.population=8 eval.episodes=2 eval.score_episodes=2"


EVOLUTION = sorted(set(choices("strategy")) - {"alphazero", "custom", "erl", "map_elites"})
OPTIMIZERS = sorted(set(choices("optimizer")) - {"custom"})
_launched = []


def example(page, number=0):
    return re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)[number]


def example_command(page, number=0):
    """The first command in a page's shell example, without `evorun` and quotes."""
    block = re.findall(r"```sh\nevorun (.*?)```", (ROOT / page).read_text(), re.DOTALL)[number]
    return " ".join(shlex.split(block.replace("\\\n", "").splitlines()[0]))


def evorun(line, *more, code=0):
    """`line` is split at spaces; arguments that contain some go in `more`."""
    result = CliRunner().invoke(app, [*line.split(), *map(str, more)], catch_exceptions=False)
    assert code in (result.exit_code, None), result.stderr
    return result


def refused(line, *more):
    """The one line with which bad input is refused, before any folder is made."""
    before = set(Path().iterdir())
    message = evorun(line, *more, code=2).stderr.strip().split("Error: ", 1)[1]
    assert "\n" not in message
    assert {path for path in Path().iterdir() if path.name != "__pycache__"} <= before
    return message


def launch(line, **options):
    command = [sys.executable, "-P", "-m", "evorun", *line.split()]
    _launched.append(psutil.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **options))
    return _launched[-1]


def end_launched():
    """A failed test would else leave a run without end, to slow down the others."""
    while _launched:
        with _launched.pop() as process:
            if process.poll() is None:
                process.kill()


def finish(process, code=0):
    _, errors = process.communicate(timeout=180)
    assert process.returncode == code, errors
    return errors


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.01)


def wait_for_rows(run, count):
    file = Path(run, "metrics.jsonl")
    wait_until(lambda: file.exists() and file.read_bytes().count(b"\n") >= count)


def hang_after_three_rows(run, signs=Path()):
    """Call it before the run starts. Removing `hang` from `signs` lets the run go on."""
    (signs / "hang").symlink_to(Path(run, "metrics.jsonl").absolute())


def hanging_workers(count, signs=Path()):
    wait_until(lambda: len(list(signs.glob("hanging-*"))) == count)
    return [psutil.Process(int(file.name.partition("-")[2])) for file in signs.glob("hanging-*")]


def all_gone(processes):
    def gone(process):
        try:
            return process.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    return all(map(gone, processes))


def rows(run):
    return [json.loads(line) for line in Path(run, "metrics.jsonl").read_text().splitlines()]


def summary(run):
    return json.loads(Path(run, "summary.json").read_text())


def bits(value):
    """A form in which equal means bit-equal, without the clock."""
    if isinstance(value, dict):
        return {key: bits(item) for key, item in value.items() if key != "seconds"}
    if isinstance(value, list | tuple):
        return [bits(item) for item in value]
    value = value.numpy() if isinstance(value, torch.Tensor) else value
    return (value.dtype, value.shape, value.tobytes()) if isinstance(value, np.ndarray) else value


def outcome(run):
    """Everything about a run that must not depend on workers or interruptions."""
    folder = Path(run, "checkpoints")
    last, best = checkpoints.latest(folder), checkpoints.read(folder / "best.pt")
    return bits([rows(run), summary(run), last["learner"], last["progress"], best["learner"], best["progress"]])


def real_and_compiled_returns(run):
    """Of the last policy, in the same two episodes."""
    command = f"eval {run} --checkpoint last --episodes 2 --json --backend"
    return [json.loads(evorun(f"{command} {name}").stdout)["returns"] for name in ("gymnasium", "compiled")]


def listed(line):
    """The entries of `evorun list`, each on one line."""
    return [" ".join(entry.split("\n")) for entry in re.split(r"\n(?=\S)", evorun(line).stdout.strip())[1:]]
