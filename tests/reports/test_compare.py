import json
import os
import shutil
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
import yaml
from helpers import ROOT, SMALL, evorun, listed, refused, summary
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from evorun.config.migrations import migrated
from evorun.reports.series import series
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


def copied_run(name, **changes):
    """A released run, with another seed each time."""
    run = shutil.copytree(ROOT / "tests/data/released/9d6ada4/es", Path(name), ignore=shutil.ignore_patterns("*.pt"))
    edit(run / "config.yaml", "seed: 0", f"seed: {len(list(run.parent.iterdir()))}")
    (run / "summary.json").write_text(json.dumps({**summary(run), **changes}))
    return run


def edit(file, old, new):
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new, 1))


ALIAS_BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 28))
DAMAGE = [
    ("summary.json", '"score": ', '"score": "high", "was": '),
    ("summary.json", '"score": ', '"score": NaN, "was": '),
    ("summary.json", '"score": ', f'"score": {"9" * 400}, "was": '),
    ("summary.json", '"score": ', '"score_stderr": [], "score": '),
    ("summary.json", '"env_steps"', '"steps"'),
    ("summary.json", '"finished"', '["finished"]'),
    ("summary.json", '"generations": 7', '"generations": true'),
    ("summary.json", "{", "[" * 100_000),
    ("config.yaml", "device:", "x: 2024-13-45\ndevice:"),
    ("config.yaml", "device:", f"{ALIAS_BOMB}device:"),
    ("config.yaml", "device:", "x: &x {y: *x}\ndevice:"),
    ("config.yaml", "device:", f"x: {'[' * 100_000}\ndevice:"),
    ("config.yaml", "device:", f"x: {'9' * 5000}\ndevice:"),
    ("config.yaml", "device:", "x: !!binary aGk=\ndevice:"),
    ("config.yaml", "seed: ", "seed:\n- "),
    ("config.yaml", "  name: pendulum\n", ""),
    ("config.yaml", "name: ranger", "name: 3"),
    ("config.yaml", "stop:", "format_version: 99\nstop:"),
]


def test_bad_runs_among_good_ones_are_damaged():
    copied_run("all/good", score=7)
    for number, (name, old, new) in enumerate(DAMAGE):
        edit(copied_run(f"all/bad{number}") / name, old, new)
    pipe, endless = (copied_run(f"all/bad_{kind}") / "summary.json" for kind in ("pipe", "endless"))
    pipe.unlink()
    os.mkfifo(pipe)
    endless.unlink()
    endless.symlink_to("/dev/zero")

    *bad, good = sorted(listed("list all"))
    assert ["damaged" in line for line in bad] == [True] * (len(DAMAGE) + 2)
    assert "finished" in good
    groups = compared("all").values()
    assert [group["iqm"] for group in groups if group["runs"]] == [7]
    assert sum(group["left_out"]["damaged"] for group in groups) == len(bad)


def test_a_score_is_listed_with_its_standard_error():
    for name, error in (("a", 2.5), ("b", None)):
        copied_run(f"all/{name}", score=-150, score_stderr=error)
    with_error, without = sorted(listed("list all"))
    assert ("-150.0 ± 2.5" in with_error, "-150.0" in without, "±" in without) == (True, True, False)


def test_formats_and_checksums_split_runs_only_when_their_models_differ():
    def with_model(name, compiled):
        file = copied_run(f"all/{name}") / "config.yaml"
        edit(file, "xml_checksum: null", "xml_checksum: top")
        if compiled:
            file.write_text(yaml.dump(migrated(yaml.safe_load(file.read_text()))))
            edit(file, "model_checksum: null", f"model_checksum: {compiled}")

    for name, compiled in (("released", None), ("new", "x86-a"), ("elsewhere", "arm-b")):
        with_model(name, compiled)
    assert {label: group["runs"] for label, group in compared("all").items()} == {"env=pendulum strategy=es": 3}
    with_model("other_include", "x86-c")
    assert set(compared("all/new all/other_include")) == {"env.model_checksum=x86-a", "env.model_checksum=x86-c"}


def test_a_plot_survives_bad_metrics_and_control_characters():
    for name in ("good", "cut", "gone"):
        edit(copied_run(f"all/{name}") / "config.yaml", "id: Pendulum-v1", r'id: "P\e[31m\0\uFFFE"')
    edit(Path("all/cut/metrics.jsonl"), "\n", '\n\n{"env_steps": "x", "eval_return": 1}\n{"eval_return": 1\n')
    Path("all/gone/metrics.jsonl").unlink()
    edit(Path("all/good/config.yaml"), "noise: gaussian", r'noise: "\a"')
    notes = evorun("compare all --plot out.svg").stderr
    assert all(f"all/{name}/metrics.jsonl" in notes for name in ("cut", "gone"))
    ElementTree.parse("out.svg")
    assert all(text in Path("out.svg").read_text() for text in (r"P\x1b[31m\x00", r"=\x07", "(n=1, 1 damaged)"))


@pytest.mark.parametrize(("best", "steps"), [(0, [0, 6400, 19200, 38400]), (7, [6400, 19200, 38400, 44800])])
def test_a_curve_includes_a_best_policy_that_has_no_row(best, steps):
    run = copied_run("all/run", best_generation=best, best_eval_return=5.0)
    points = series({**summary(run), "path": run}, "eval_return")
    assert ([point["env_steps"] for point in points], points[-bool(best)]["eval_return"]) == (steps, 5)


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
