import json
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
import torch
from helpers import SMALL, evorun, outcome, refused, rows, summary

from evorun import evaluate, load_policy
from evorun.learners.map_elites import MapElites
from evorun.runs import checkpoints
from evorun.runs.cells import archive_in

TRAIN = (
    "train env=gym strategy=map_elites policy.hidden=[] strategy.population=16 eval.episodes=2 eval.score_episodes=2"
)
ROVER = f"{TRAIN} env.id=rovers:Rover-v0 strategy.measures=[final_x,final_y] strategy.sigma=0.1"
GRID = f"{ROVER} +strategy.ranges.final_x=[-2,2] +strategy.ranges.final_y=[-1,3] strategy.cells=[4,8]"


def archive_of(run):
    return archive_in(checkpoints.latest(Path(run, "checkpoints")))


@pytest.mark.parametrize(
    "settings",
    [
        "backend=compiled strategy.climbers=4 schedule.sigma.shape=linear",
        "backend=gymnasium strategy.measures=[final_x,final_y,height] strategy.cells=20 rollout.episodes=2",
        "backend=vector strategy.retrials=0 strategy.crossover_share=1 strategy.population=5",
    ],
)
def test_it_resumes_bit_for_bit_with_other_workers(settings):
    train = f"{ROVER} {settings} eval.every=4 checkpoint.every_generations=4"
    evorun(f"{train} workers=1 stop.generations=9 --out whole")
    evorun(f"{train} workers=2 stop.generations=3 --out parts")
    evorun("resume parts workers=3 stop.generations=9")
    assert outcome("parts") == outcome("whole")
    assert settings.startswith(f"backend={summary('whole')['backend']}")
    assert 0 < summary("whole")["replayed_coverage"] <= summary("whole")["coverage"]


def test_a_signal_between_the_trials_and_the_retrials_loses_nothing(monkeypatch):
    train = f"{GRID} strategy.climbers=4 stop.generations=4"
    evorun(f"{train} --out whole")

    def play(self, population, seeds, normalizer, real=MapElites._play):
        if (self._generation, seeds.per_member) == (1, 3):
            raise KeyboardInterrupt
        return real(self, population, seeds, normalizer)

    with monkeypatch.context() as patch:
        patch.setattr(MapElites, "_play", play)
        evorun(f"{train} --out parts", code=130)
    evorun("resume parts")
    assert outcome("parts") == outcome("whole")


def test_each_cell_gives_a_policy_that_ends_there():
    result = evorun(f"{GRID} stop.generations=60 --out run")
    assert f"Archive: {summary('run')['coverage']:.1%} coverage" in result.stderr
    assert summary("run")["coverage"] == len(archive_of("run").filled) / 32 > 0.9
    scores = [row["qd_score"] for row in rows("run")]
    assert scores == sorted(scores)
    assert summary("run")["replayed_qd_score"] == pytest.approx(scores[-1], rel=0.25)
    assert summary("run")["score"] > 99
    for i, j in ((0, 0), (1, 7), (2, 3)):
        measures = json.loads(evorun(f"eval run --cell {i},{j} --episodes 2 --json").stdout)["measures"]
        assert measures["final_x"] == pytest.approx(i - 1.5, abs=0.6)
        assert measures["final_y"] == pytest.approx(j / 2 - 0.75, abs=0.35)
    assert evaluate("run", episodes=2, cell=(2, 3)).measures == measures

    evorun("export run --cell 1,7 --out policy.pt2")
    observation = gym.make("Rover-v0").reset(seed=0)[0].astype(np.float32)
    action = load_policy("run", cell=[1, 7]).act(observation)
    exported = torch.export.load("policy.pt2").module()(torch.tensor(observation[None]))
    np.testing.assert_allclose(np.ravel(exported), action, atol=1e-5)
    assert action[1] > load_policy("run").act(observation)[1] + 1


def test_a_cell_that_cannot_be_had_is_refused():
    evorun(f"{GRID} stop.generations=1 strategy.initial_sigma=0 checkpoint.every_generations=1 --out run")
    (i,), (j,) = np.unravel_index(archive_of("run").filled, (4, 8))
    assert f"is empty. Try {i},{j}." in refused("eval run --cell 3,0")
    for cell in ("4,0", "1", "-1,0", "a,b", "1.5,2", "", "1,2,3", "9" * 30 + ",0"):
        assert "go from 0,0 to 3,7" in refused("eval run --cell", cell)
    evorun("eval run --episodes 1 --checkpoint 1 --cell", f"({i}, {j})")
    assert "no archive" in refused("eval run --checkpoint best.pt --cell 0,0")
    evorun(f"train {SMALL} stop.generations=1 --out es")
    assert "Only strategy=map_elites" in refused("export es --cell 0,0 --out policy.pt2")
    assert "there are 0" in refused("compare es --plot a.png --metric archive")


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ("strategy.measures=[final_x,speed]", "no measure speed. It has height, final_x, final_y."),
        ("strategy.measures=[speed] backend=compiled", "(final_x, final_y, height)"),
        ("+strategy.ranges.final_z=[0,1]", "no measure final_z"),
        ("+strategy.ranges.final_x=[1,1]", "no width"),
        ("env.id=CartPole-v1", "It has none"),
        ("env.id=Walker2d-v5", "foot_contact_1"),
        ("strategy.measures=[]", "strategy.measures"),
        ("strategy.cells=[4,4,4]", "this archive has 2"),
        ("strategy.cells=0", "strategy.cells.0 cannot be"),
        ("strategy.cells=[1000000,1000000]", "strategy.cells"),
        ("strategy.archive=voronoi strategy.cells=20000", "at most 10,000"),
        ("strategy.climbers=3", "strategy.climbers"),
    ],
)
def test_bad_settings_are_refused_before_training(settings, words):
    assert words in refused(f"{ROVER} {settings} --out run")


def test_retrials_keep_luck_out_and_heat_maps_show_names_as_text():
    gamble = f"{TRAIN} env.id=rovers:Gambler-v0 strategy.cells=1 strategy.sigma=0.3 workers=1 stop.generations=12"
    for retrials, held in ((0, 5), (12, 1)):
        evorun(f"{gamble} strategy.measures=['$room_$'] strategy.retrials={retrials} --out runs/{retrials}")
        assert archive_of(f"runs/{retrials}").elites.returns.tolist() == [held]
    evorun(f"{GRID} stop.generations=2 --out runs/grid")
    evorun(f"{ROVER} strategy.archive=voronoi strategy.cells=30 stop.generations=2 --out runs/voronoi")
    evorun("compare runs --plot maps.svg --metric archive")
    drawn = Path("maps.svg").read_text()
    assert (drawn.count("of the cells filled"), drawn.count("<!-- $room_$ -->")) == (4, 2)
    evorun("compare runs/grid --plot curve.svg --metric qd_score")
    assert "<!-- qd_score -->" in Path("curve.svg").read_text()
