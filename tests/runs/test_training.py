import json
import shlex
import shutil
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
import torch
from helpers import (
    EVOLUTION,
    OPTIMIZERS,
    SMALL,
    TOY,
    bits,
    evorun,
    finish,
    launch,
    listed,
    outcome,
    refused,
    rows,
    summary,
)

from evorun import load_policy
from evorun.runs import checkpoints


def evaluation(line):
    return json.loads(evorun(f"eval {line} --json").stdout)


@pytest.mark.parametrize(
    "choice", [*(f"strategy={name}" for name in EVOLUTION), *(f"optimizer={name}" for name in OPTIMIZERS)]
)
def test_cartpole_is_solved(choice):
    result = evorun(f"train {choice} eval.score_episodes=5 --out run")
    assert summary("run")["backend"] == "compiled"
    assert summary("run")["score"] == 500
    assert ("uses no optimizer" in result.stderr) == choice.endswith(("=ga", "=snes", "=cma_es"))


@pytest.mark.parametrize(("mutation", "crossover", "learns"), [(0.2, 0.1, True), (0, 0, False)])
def test_the_ga_needs_its_variation_to_swing_the_pendulum_up(mutation, crossover, learns):
    variation = f"strategy.mutation_fraction={mutation} strategy.crossover_fraction={crossover}"
    evorun(f"train env=pendulum strategy=ga {variation} stop.generations=60 eval.score_episodes=1 --out run")
    assert (summary("run")["best_eval_return"] > -300) == learns


def test_the_run_folder_and_the_closing_summary():
    result = evorun(f"train {SMALL} stop.generations=5 checkpoint.every_seconds=0")
    (run,) = Path("runs").iterdir()
    assert result.stdout == ""
    assert result.stderr.endswith(f"Next: evorun eval {run}\n")
    assert [(row["generation"], row["env_steps"]) for row in rows(run)] == [(g, g * 32 * 2 * 200) for g in range(1, 6)]
    assert [row["generation"] for row in rows(run) if "eval_return" in row] == [1, 2, 4]
    assert summary(run)["best_eval_return"] == max(row.get("eval_return", -np.inf) for row in rows(run))
    assert (summary(run)["status"], summary(run)["generations"]) == ("finished", 5)
    assert summary(run)["versions"]["gymnasium"] == gym.__version__
    names = sorted(file.name for file in (run / "checkpoints").iterdir())
    assert names == ["best.pt", *(f"generation-00000{g}.pt" for g in (3, 4, 5))]
    counts = [load_policy(run, name).normalizer.count for name in names[1:]]
    assert counts == [row["env_steps"] for row in rows(run)[2:]]


@pytest.mark.parametrize(("limit", "generations"), [("steps=25601", 3), ("score=-1e5", 1), ("seconds=1e-9", 1)])
def test_the_first_limit_reached_ends_the_run(limit, generations):
    evorun(f"train {SMALL} stop.generations=9 stop.{limit} --out run")
    assert (summary("run")["generations"], summary("run")["stopped_by"]) == (generations, limit.split("=")[0])


def test_evaluating_more_changes_nothing_in_training():
    evorun(f"train {SMALL} stop.generations=6 --out rarely")
    evorun(f"train {SMALL} stop.generations=6 eval.every=1 eval.episodes=9 --out often")
    rarely, often = (checkpoints.latest(Path(run, "checkpoints"))["learner"] for run in ("rarely", "often"))
    assert bits(rarely) == bits(often)


def test_schedules_have_their_own_horizon():
    schedules = (f"schedule.{name}={{shape:linear,generations:2,final:0.5}}" for name in ("lr", "sigma"))
    evorun(f"train {SMALL} stop.generations=4 optimizer.lr=0.4 strategy.sigma=1 --out run", *schedules)
    assert [row["sigma"] for row in rows("run")] == [1, 0.75, 0.5, 0.5]
    assert [row["lr"] for row in rows("run")] == pytest.approx([0.4, 0.3, 0.2, 0.2])


def test_eval_plays_what_a_user_would_with_load_policy():
    evorun(f"train {SMALL} stop.generations=6 --out run")
    policy, env, expected = load_policy("run"), gym.make("Pendulum-v1"), []
    for seed in (7, 8, 9):
        observation, _ = env.reset(seed=seed)
        policy.reset()
        expected.append(0.0)
        for _ in range(200):
            observation, reward, *_ = env.step(policy.act(observation))
            expected[-1] += reward
    result = evaluation("run --episodes 3 --seed 7")
    assert result.pop("stderr") == pytest.approx(np.std(expected) / 2**0.5)
    assert result.pop("generation") == summary("run")["best_generation"]
    assert result.pop("changes") == result.pop("measures") == {}
    assert result == {"mean": np.mean(expected), "std": np.std(expected), "returns": expected, "lengths": [200] * 3}
    assert evaluation("run --episodes 3 --seed 7 --backend compiled")["returns"] == pytest.approx(expected, rel=0.01)
    evorun(f"eval run --episodes 3 --seed 7 --min-score {result['mean'] - 1}")
    evorun(f"eval run --episodes 3 --seed 7 --min-score {result['mean'] + 1}", code=1)
    assert "nothing.pt" in refused("eval run --checkpoint nothing.pt")
    assert "not a run" in refused("eval nowhere")


def test_a_run_with_swa_exports_the_average():
    evorun(f"train {SMALL} optimizer.swa=true stop.generations=3 checkpoint.every_seconds=0 --out run")
    models = [checkpoints.read(file)["learner"]["strategy"]["model"] for file in Path("run").glob("*/generation*")]
    centres = [torch.cat([tensor.flatten() for tensor in model.values()]).numpy() for model in models]
    assert load_policy("run", "last").parameters == pytest.approx(np.mean(centres, axis=0), abs=1e-6)


@pytest.mark.parametrize("strategy", ["es optimizer.lr=0", "ga strategy.initial_sigma=0"])
def test_init_from_takes_the_policy_and_the_normalizer(strategy):
    evorun(f"train {SMALL} stop.generations=4 --out first")
    evorun(f"train {SMALL} strategy={strategy} init_from=first stop.generations=1 --out second")
    first, second = load_policy("first"), load_policy("second", "last")
    assert np.array_equal(first.parameters, second.parameters)
    added = 0 if strategy.startswith("ga") else rows("second")[0]["env_steps"]  # the GA holds it still
    assert second.normalizer.count == first.normalizer.count + added
    assert "policy.hidden=[32]" in refused(f"train {SMALL} init_from=first policy.hidden=[4]")
    assert "3 inputs" in refused("train env=cartpole init_from=first")


def test_an_occupied_folder_is_refused_unless_the_job_was_requeued(monkeypatch):
    evorun(f"train {SMALL} stop.generations=2 --out run")
    before = outcome("run")
    assert "already holds a run" in refused(f"train {SMALL} stop.generations=2 --out run")
    monkeypatch.setenv("SLURM_RESTART_COUNT", "1")
    evorun(f"train {SMALL} stop.generations=2 --out run")
    assert "seed" in refused(f"train {SMALL} seed=1 stop.generations=2 --out run")
    assert outcome("run") == before


def test_odd_folder_names_stay_text_and_list_shows_every_state():
    name = "runs/[red]é :smile: $x"
    result = evorun(f"train {SMALL} stop.generations=2 --out", name)
    assert shlex.split(result.stderr.splitlines()[-1]) == ["Next:", "evorun", "eval", name]
    for state, text in (("a", '{"status": "running"}'), ("b", "{")):
        Path(shutil.copytree(name, f"runs/{state}"), "summary.json").write_text(text)
    finished, killed, damaged = listed("list")
    assert all(word in finished for word in (name, "Pendulum-v1", "finished"))
    assert "killed" in killed
    assert "damaged" in damaged


@pytest.mark.usefixtures("own_envs")
class TestOwnEnvironment:
    TRAIN = f"train {TOY} env.id=toy_envs:Toy-v0 --out run"

    def test_it_learns_and_loads_from_another_folder(self):
        errors = finish(launch(f"{self.TRAIN} stop.generations=20 +env.kwargs.quirk=chatty"))
        assert "no compiled version" in errors
        assert "10,000 steps" in errors
        Path("elsewhere").mkdir()
        finish(launch("resume ../run stop.generations=60", cwd="elsewhere"))
        result = json.loads(launch("eval ../run --json --episodes 20", cwd="elsewhere").communicate()[0])
        assert result["lengths"] == [3] * 20
        assert result["mean"] > -0.5  # doing nothing gives -1.5

    def test_nested_spaces_work_and_others_are_refused(self):
        evorun(f"train {TOY} env.id=toy_envs:Nested-v0 policy.normalize=false stop.generations=20 --out run")
        assert summary("run")["score"] == 1
        assert "Text space" in refused(f"train {TOY} env.id=toy_envs:Wordy-v0")

    @pytest.mark.parametrize("quirk", ["flat", "some_nan", "nan_observation"])
    def test_odd_numbers_leave_the_policy_finite(self, quirk):
        result = evorun(f"{self.TRAIN} stop.generations=8 eval.every=1 +env.kwargs.quirk={quirk}")
        policy = load_policy("run", "last")
        assert np.isfinite([*policy.parameters, *policy.normalizer.scale, summary("run")["best_eval_return"]]).all()
        counted = sum(row["non_finite"] for row in rows("run"))
        assert (counted > 0) == (f"{counted} members' returns were NaN" in result.stderr) == (quirk == "some_nan")

    def test_an_all_nan_generation_stops_the_run(self):
        assert "NaN" in evorun(f"{self.TRAIN} +env.kwargs.quirk=all_nan", code=1).stderr
        assert summary("run")["status"] == "failed"
