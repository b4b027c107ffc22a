"""`eval` under other conditions, on sweeps and on snapshots; and what checkpoints hold."""

import csv
import json
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
import torch
from helpers import SMALL, evorun, refused

from evorun import load_policy

SHORT = f"train {SMALL} env.max_steps=15"


def played(line):
    return json.loads(evorun(f"eval {line} --episodes 2 --json").stdout)


def by_hand(env, run):
    policy, returns = load_policy(run), [0.0, 0.0]
    for episode in range(2):
        observation, ended = env.reset(seed=1000 + episode)[0], False
        while not ended:
            observation, reward, terminated, truncated, _ = env.step(policy.act(observation))
            returns[episode], ended = returns[episode] + reward, terminated or truncated
    return pytest.approx(returns)


def files(run):
    return {path: path.read_bytes() for path in Path(run).rglob("*") if path.is_file()}


def test_other_keywords_wrappers_and_noise_are_played_and_named_and_change_no_file():
    evorun(f"{SHORT} +env.vary.g=[9,11] stop.generations=2 --out run")
    before, heavy = files("run"), gym.make("Pendulum-v1", max_episode_steps=15, g=12)
    said = evorun("eval run +env.kwargs.g=12 --episodes 2").stderr
    assert "env.vary.g is not set (in training: [9.0,11.0]); env.kwargs.g is 12 (in training: not set)" in said
    assert played("run +env.kwargs.g=12")["returns"] == by_hand(heavy, "run")
    assert played("run +env.kwargs.g=12 --backend compiled")["returns"] == pytest.approx(
        by_hand(heavy, "run").expected, rel=1e-4
    )
    plain = played("run env.vary={}")
    assert plain["returns"] == by_hand(gym.make("Pendulum-v1", max_episode_steps=15), "run")
    assert played("run env.vary.g=null env.action_noise=0.5")["returns"] != plain["returns"]
    clipped = played("run +env.kwargs.g=12 env.wrappers=[{_target_:gymnasium.wrappers.ClipReward,min_reward:-0.5}]")
    assert clipped["returns"] == by_hand(gym.wrappers.ClipReward(heavy, -0.5), "run")
    assert clipped["changes"]["env.kwargs.g"] == {"trained": None, "played": 12}
    assert files("run") == before


def test_another_model_file_is_played():
    text = (Path(gym.__file__).parent / "envs/mujoco/assets/hopper.xml").read_text()
    Path("heavy.xml").write_text(text.replace("<compiler ", '<compiler settotalmass="40" '))
    brief = "backend=gymnasium strategy.population=2 eval.episodes=1 eval.score_episodes=1 workers=1 env.max_steps=30"
    evorun(f"train env=hopper {brief} stop.generations=1 --out run")
    result = played("run +env.kwargs.xml_file=heavy.xml")
    assert result["returns"] == by_hand(gym.make("Hopper-v5", 30, xml_file="./heavy.xml"), "run")
    assert list(result["changes"]) == ["env.kwargs.xml_file"]
    assert "x_velocity" in result["measures"]
    assert "missing.xml" in refused("eval run +env.kwargs.xml_file=heavy.xml,missing.xml")


def test_what_would_change_the_run_or_mean_nothing_is_refused():
    evorun(f"{SHORT} stop.generations=1 --out run")
    for overrides, words in {
        "strategy.sigma=1": "never the run",
        "seed=3": "--seed",
        "env=cartpole": "env.id=",
        "env.id=CartPole-v1": "spaces",
        "+env.kwargs.gravity=3": "gravity",
        "env.action_nois=1": "env.action_noise",
        "env.vary.g=null": "did not vary g",
        "env.action_noise=-1": "cannot be -1",
        "env.wrappers=[gymnasium.wrappers.NormalizeReward]": "Remove NormalizeReward",
        "+env.kwargs.g=1,2 --video out.gif": "one episode",
        "--opponent random": "not a two-player game",
        "--json --format csv": "Leave one out",
    }.items():
        assert words in refused(f"eval run {overrides}")


def test_lists_of_values_and_sweeps_give_tables():
    evorun(f"{SHORT} -m seed=0,1 stop.generations=2 --out runs/sweep")
    table = played("last +env.kwargs.g=8,12")
    assert [row["label"] for row in table] == [
        f"{seed}: seed={seed} env.kwargs.g={g}" for seed in (0, 1) for g in (8, 12)
    ]
    assert table[3]["returns"] == by_hand(gym.make("Pendulum-v1", max_episode_steps=15, g=12), "runs/sweep/1")
    sheet = list(
        csv.DictReader(evorun("eval runs/sweep/1 +env.kwargs.g=8,12 --episodes 2 --format csv").stdout.splitlines())
    )
    assert [(row["env.kwargs.g"], float(row["mean"])) for row in sheet] == [
        ("8", table[2]["mean"]),
        ("12", table[3]["mean"]),
    ]
    pooled = evorun("eval runs/sweep +env.kwargs.g=8,12 --episodes 2 --format markdown").stdout.splitlines()[-1]
    assert pooled.startswith(f"| env.kwargs.g=12 | 2 | {(table[1]['mean'] + table[3]['mean']) / 2:.1f} |")
    for file in Path("runs/sweep/0/checkpoints").iterdir():
        file.unlink()
    result = evorun("eval runs/sweep --episodes 1 --min-score=-1e9", code=1)
    assert ("1: seed=1" in result.stdout, "0: seed=0" in result.stdout, "Left out" in result.stderr) == (
        True,
        False,
        True,
    )


def test_last_is_the_newest_run_unless_there_is_such_a_folder():
    assert "there is none" in refused("eval last")
    for seed, name in enumerate(("runs/b", "runs/a")):
        evorun(f"{SHORT} seed={seed} stop.generations=1 --out {name}")
    evorun("resume last stop.generations=2")
    assert Path("runs/a/checkpoints/generation-000002.pt").exists()
    assert f"init_from: {Path('runs/a').absolute()}" in evorun(f"{SHORT} init_from=last --cfg job").stdout
    Path("runs/b").rename("last")
    assert not np.array_equal(load_policy("last").parameters, load_policy("runs/a").parameters)


def test_snapshots_hold_each_nth_policy_also_across_a_resume():
    evorun(f"{SHORT} checkpoint.every_generations=3 stop.generations=4 --out run")
    evorun("resume run stop.generations=10")
    evorun(f"{SHORT} stop.generations=6 --out six")
    assert sorted(file.stem[-2:] for file in Path("run/checkpoints").glob("policy-*")) == ["00", "03", "06", "09"]
    assert played("run --checkpoint 6") == played("six --checkpoint last")
    assert np.array_equal(load_policy("run", 10).parameters, load_policy("run", "last").parameters)
    assert [row["generation"] for row in played("run --checkpoint 3,last")] == [3, 10]
    assert "Nearest: 3, 4, 6, 9" in refused("eval run --checkpoint 5")


def test_large_state_is_saved_once_and_playing_the_best_needs_none_of_it():
    evorun(f"{SHORT} strategy=cma_es policy.hidden=[16,16] checkpoint.every_generations=2 stop.generations=3 --out run")
    matrix = 8 * len(load_policy("run").parameters) ** 2
    sizes = {file.name: file.stat().st_size for file in Path("run/checkpoints").iterdir()}
    assert sizes["generation-000003.pt"] < 2.1 * matrix  # the covariance and its axes
    assert max(sizes["best.pt"], sizes["policy-000002.pt"]) < matrix / 20
    assert torch.load("run/checkpoints/best.pt")["learner"].keys() == {"policy"}
    expected = played("run")
    for file in Path("run/checkpoints").glob("generation-*"):
        file.write_bytes(b"spoilt")
    assert played("run") == expected
    assert "init_from=run" in refused("resume run stop.generations=5")
