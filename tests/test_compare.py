import json
from pathlib import Path

import numpy as np
import pytest
import yaml
from helpers import SMALL, evorun, refused, summary
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from evorun.reports.statistics import interquartile_mean, median


@given(st.lists(st.floats(-1e3, 1e3), min_size=1, max_size=30))
def test_the_estimates_equal_scipys(values):
    assert interquartile_mean(np.array(values)).value == pytest.approx(stats.trim_mean(values, 0.25), abs=1e-9)
    assert median(np.array(values)).value == pytest.approx(np.median(values), abs=1e-9)


def test_the_interval_equals_scipys_bootstrap():
    values = np.random.default_rng(0).exponential(size=40)
    theirs = stats.bootstrap([values], lambda x, axis: stats.trim_mean(x, 0.25, axis), method="percentile", rng=0)
    _, low, high = interquartile_mean(values)
    assert (low, high) == pytest.approx(theirs.confidence_interval, abs=0.05 * (high - low))


def fake_run(name, line, score, status="finished"):
    Path(name, "checkpoints").mkdir(parents=True)
    Path(name, "config.yaml").write_text(evorun(f"train --cfg job {line}").stdout)
    figures = {"status": status, "score": score, "env_steps": 100, "seconds": 2.0}
    Path(name, "summary.json").write_text(json.dumps(figures))
    row = {"env_steps": 100, "seconds": 2.0, "eval_return": score}
    Path(name, "metrics.jsonl").write_text(json.dumps({**row, "env_steps": 10}) + "\n" + json.dumps(row) + "\n")


def compared(line):
    return {group["label"]: group for group in json.loads(evorun(f"compare {line} --json").stdout)}


def test_runs_are_grouped_by_all_but_the_seed_and_none_is_dropped_silently():
    for seed, score in enumerate([0, 10, 20, 1000]):
        fake_run(f"all/a{seed}", f"seed={seed} workers={seed + 1}", score)
    fake_run("all/again", "seed=0", 0)
    fake_run("all/broken", "seed=5", None, "failed")
    fake_run("all/stopped", "optimizer=adam", None, "interrupted")
    fake_run("all/slow", "optimizer=adam optimizer.lr=0.001", 3)
    fake_run("all/other", "env=pendulum", -200)
    fake_run("all/unreadable", "", 1)
    Path("all/unreadable/config.yaml").write_text("{")

    groups = compared("all all/a0")
    main = groups["env=cartpole optimizer=ranger"]
    assert (main["runs"], main["iqm"], main["median"]) == (4, 15, 15)
    assert main["low"] < 15 < main["high"]
    assert main["left_out"] == {"repeated seed": 1, "failed": 1}
    assert groups["env=cartpole optimizer=adam optimizer.lr=0.03"]["left_out"] == {"interrupted": 1}
    assert groups["env=cartpole optimizer=adam optimizer.lr=0.001"]["iqm"] == 3
    assert groups["env=pendulum strategy=es"]["iqm"] == -200
    assert groups["all/unreadable"]["left_out"] == {"damaged": 1}
    table = evorun("compare all --plot curves.png").stdout
    assert all(words in table for words in ("CartPole-v1", "Pendulum-v1", "1 failed", "1 interrupted", "1 damaged"))


def test_changed_keywords_are_another_environment_and_labels_stay_text():
    for name, note in (("a", "$x^$"), ("b", "[bold]_y")):
        fake_run(name, "", 1)
        config = yaml.safe_load(Path(name, "config.yaml").read_text())
        config["env"]["kwargs"] = {"note": note}
        Path(name, "config.yaml").write_text(yaml.dump(config))
    assert "env.kwargs.note=[bold]_y" in evorun("compare a b --plot out.svg").stdout
    picture = Path("out.svg").read_text()
    assert "env.kwargs.note=$x^$" in picture
    assert picture.count('id="axes_') == 2


def test_games_against_different_opponents_get_tables_of_their_own():
    for strategy in ("es", "alphazero"):
        fake_run(strategy, f"env=tic_tac_toe strategy={strategy}", 0)
    table = evorun("compare es alphazero").stdout
    assert all(f"tic_tac_toe against {opponent}" in table for opponent in ("random", "minimax"))


def test_a_real_sweep_is_compared_and_plotted():
    evorun(f"train -m {SMALL} seed=0,1 strategy.sigma=0.1,0.2 stop.generations=4 --out sweep")
    groups = compared("sweep --plot figures/curves.pdf --against seconds")
    assert groups["strategy.sigma=0.2"]["iqm"] == pytest.approx(
        np.mean([summary(f"sweep/{j}")["score"] for j in (1, 3)])
    )
    assert Path("figures/curves.pdf").read_bytes().startswith(b"%PDF")
    assert ".png" in refused("compare sweep --plot curves")
    assert "holds no runs" in refused("compare sweep figures")
