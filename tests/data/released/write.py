"""Writes a release's run folders, and what that release made of them: `python write.py FOLDER`, with it installed.

Never run it again for a release that is here already. The tests hold later versions to these files.
heavy_hopper.xml is Gymnasium's model (MIT licence), with a higher density.
"""

import json
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import gymnasium as gym

BRIEF = "stop.generations=7 eval.every=3 eval.episodes=4 eval.score_episodes=2 checkpoint.keep=2"
PENDULUM = f"env=pendulum policy.hidden=[4] strategy.population=16 {BRIEF}"
SLOW = f"strategy.population=4 env.max_steps=20 {BRIEF}"
RUNS = {
    **{name: f"{PENDULUM} strategy={name}" for name in ("es", "ga", "ars", "pgpe", "snes", "cma_es")},
    "lstm": f"env=cartpole policy=lstm policy.units=2 {SLOW}",
    "self_play": "env=tic_tac_toe env.opponent=random policy.hidden=[8] strategy.games=4 strategy.simulations=4 "
    f"strategy.match_simulations=4 strategy.batch_size=16 strategy.replay_size=64 {BRIEF}",
    "evolved_game": f"env=tic_tac_toe strategy=es strategy.population=4 rollout.episodes=2 {BRIEF}",
    "edited_model": f"env=hopper policy.hidden=[] +env.kwargs.xml_file=heavy_hopper.xml {SLOW}",
    "ant": f"env=ant {SLOW}",
    "masked": f"env=gym env.id=Taxi-v4 policy.hidden=[] policy.normalize=false {SLOW}",
    "own_code": f"env=pendulum policy.hidden=[] env.wrappers=[released_code.Twice] {SLOW}",
}
OWN_CODE = '''import gymnasium as gym


class Twice(gym.Wrapper):
    """Holds each action for two steps."""

    def step(self, action):
        _, first, *_ = self.env.step(action)
        observation, second, *rest = self.env.step(action)
        return observation, first + second, *rest
'''


def evorun(line):
    command = [sys.executable, "-P", "-m", "evorun", *line.split()]
    return subprocess.Popen(command, cwd=project, stdout=subprocess.PIPE)


def output(line):
    process = evorun(line)
    printed, _ = process.communicate()
    assert process.returncode == 0
    return printed


def expected(run):
    evaluations = {
        which: json.loads(output(f"eval {run} --episodes 3 --checkpoint {which} --json"))["returns"]
        for which in ("best", "last")
    }
    shutil.copytree(project / run, project / "longer")
    output("resume longer stop.generations=10")
    means = [json.loads(line)["return_mean"] for line in (project / "longer/metrics.jsonl").read_text().splitlines()]
    shutil.rmtree(project / "longer")
    return {**evaluations, "return_means": means}


project = Path(tempfile.gettempdir(), "project")
project.mkdir()
model = Path(gym.__file__).with_name("envs").joinpath("mujoco/assets/hopper.xml").read_text()
(project / "heavy_hopper.xml").write_text(model.replace("<geom conaffinity", '<geom density="1200" conaffinity', 1))
(project / "released_code.py").write_text(OWN_CODE)
for name, settings in RUNS.items():
    output(f"train {settings} --out {name}")

sweep = evorun(f"train -m {PENDULUM} seed=0,1,2 stop.generations=400 --out sweep")
while not (rows := project / "sweep/1/metrics.jsonl").exists() or rows.read_text().count("\n") < 20:
    time.sleep(0.001)
sweep.terminate()
sweep.wait()

(project / "expected.json").write_text(json.dumps({name: expected(name) for name in RUNS}) + "\n")
shutil.copytree(project, sys.argv[1], ignore=shutil.ignore_patterns("__pycache__"))
shutil.rmtree(project)
