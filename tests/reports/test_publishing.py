"""Tables and figures for a paper: their statistics, labels, formats and widths."""

import csv
import json
import re
import shutil
from datetime import datetime
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
import yaml
from helpers import SMALL, evorun, listed, refused
from markdown_it import MarkdownIt
from matplotlib.figure import Figure
from rich.cells import cell_len
from test_compare import compared

from evorun.config.compose import draft
from evorun.config.overrides import single_run_overrides
from evorun.config.showing import to_yaml
from evorun.config.sources import Sources
from evorun.reports import formats, statistics
from evorun.runs.folder import RunFolder


def fake_runs(name, line, scores=(1,), status="finished"):
    """One for each seed. Validation rises evenly to the score, over four generations of ten steps."""
    job = draft(single_run_overrides(line.split()), Sources())
    text, chosen = to_yaml(job.checked()), job.chosen()
    for seed, score in enumerate(scores):
        folder = RunFolder(Path(name, str(seed)))
        folder.claim(text.replace("seed: 0", f"seed: {seed}"), chosen)
        final = float(score) if status == "finished" else None
        folder.write_summary({"status": status, "score": final, "generations": 4, "env_steps": 40, "seconds": 2.0})
        for g in range(1, 5):
            row = {"generation": g, "env_steps": 10 * g, "seconds": g / 2, "eval_return": score * g / 4, "info/x": -g}
            with folder.metrics_file.open("a") as file:
                print(json.dumps(row), file=file)


@pytest.fixture
def figures(monkeypatch):
    drawn = []
    monkeypatch.setattr(
        Figure, "savefig", lambda figure, *_, **__: drawn.append(figure) or figure.draw_without_rendering()
    )
    return drawn


def test_the_statistics_equal_rliables():
    from rliable import library, metrics

    generator = np.random.default_rng(0)
    ours, base = generator.normal(1, 2, (12, 1)).round(), generator.normal(0, 1, (9, 1)).round()  # with ties
    for estimate, theirs in (
        (statistics.improvement, metrics.probability_of_improvement),
        (statistics.difference, lambda x, y: metrics.aggregate_iqm(x) - metrics.aggregate_iqm(y)),
    ):
        np.random.seed(0)
        point, bounds = library.get_interval_estimates(
            {"": (ours, base)}, lambda x, y, f=theirs: np.array([f(x, y)]), reps=1500
        )
        value, low, high = estimate(ours[:, 0], base[:, 0])
        assert value == pytest.approx(point[""][0])
        assert [low, high] == pytest.approx(bounds[""][:, 0], abs=0.07 * (high - low))


def test_each_environment_is_compared_with_its_own_baseline_and_a_threshold():
    fake_runs("all/a", "optimizer=adam", [10, 20, 30])
    fake_runs("all/b", "optimizer=sgd", [20, 40, 90])
    fake_runs("all/c", "env=pendulum optimizer=adam", [5])
    fake_runs("all/d", "env=pendulum optimizer=sgd", [1])
    groups = compared("all --baseline optimizer=adam --threshold 25")
    adam, sgd, lone = (
        groups[f"env={e} optimizer={o}"] for e, o in (("cartpole", "adam"), ("cartpole", "sgd"), ("pendulum", "sgd"))
    )
    assert (sgd["seeds"], sgd["scores"]) == ([0, 1, 2], [20, 40, 90])
    assert (sgd["difference"], sgd["improvement"]) == (30, pytest.approx(7.5 / 9))
    assert sgd["difference_low"] < 30 < sgd["difference_high"]
    assert (lone["difference"], lone["difference_low"], adam["difference"]) == (-4, None, None)
    assert (sgd["reached"], sgd["steps_to_threshold"], sgd["seconds_to_threshold"]) == (2, 30, 1.5)
    assert (adam["reached"], adam["steps_to_threshold"]) == (1, None)
    assert compared("all --baseline adam") == compared("all --baseline optimizer=adam")
    renamed = evorun("compare all --baseline adam --label adam=A --label sgd=S --columns improvement --format markdown")
    assert "| S | 0.83 | " in renamed.stdout
    assert "Add --threshold" in refused("compare all --columns iqm,threshold")
    assert "optimizer=adam; optimizer=sgd" in refused("compare all --baseline ranger")
    assert "names both" in refused("compare all --baseline strategy=es")


@pytest.mark.parametrize(
    ("lines", "labels"),
    [
        (["strategy=es", "strategy=snes", "strategy=ars"], None),
        (["strategy=es", "strategy=snes strategy.population=32"], None),
        (["strategy=es stop.seconds=5", "strategy=ga stop.seconds=5"], ["strategy=es", "strategy=ga"]),
        (["tuning.step_size=0.1", "tuning.step_size=0.2"], None),
        (
            ["strategy.sigma=0.3 optimizer=sgd", "strategy.sigma=0.4 optimizer=sgd"],
            ["strategy.sigma=0.3", "strategy.sigma=0.4"],
        ),
        (["seed=0", "+env.kwargs.g=12"], ["env.kwargs.g=null", "env.kwargs.g=12"]),
        (
            ["strategy=es name=a", "strategy=ga stop.seconds=5 tags=[b]"],
            ["strategy=es", "strategy=ga stop.seconds=5.0"],
        ),
    ],
)
@pytest.mark.parametrize("recorded", [True, False])
def test_labels_show_what_was_chosen_and_not_what_followed(lines, labels, recorded):
    for number, line in enumerate(lines):
        fake_runs(f"all/{number}", f"env=pendulum {line}")
    if recorded:
        assert list(compared("all")) == (labels or lines)
        return
    for file in Path().rglob("origin.json"):  # as in a released run
        file.unlink()
    assert [len(label.split()) for label in compared("all")] == [1] * len(lines)


def test_what_a_tasks_groups_share_is_no_part_of_their_labels():
    for sigma in (1, 2):
        fake_runs(f"all/a{sigma}", f"env=pendulum stop.generations=40 strategy.sigma={sigma}")
        fake_runs(f"all/b{sigma}", f"env=acrobot stop.generations=70 strategy.sigma={sigma}")
    assert {label.partition(" ")[2] for label in compared("all --baseline sigma=1")} == {
        "strategy.sigma=1.0",
        "strategy.sigma=2.0",
    }


TEXTS = ["=1+1", "@SUM(A1);-2", "50% & $x_1^2$ {a} #1 \\end ~", "[b]*a*|<i> `c` _d_", 'σ=0.1, "--"', "two\nlines"]


def test_users_text_stays_text_in_every_format():
    for number in range(len(TEXTS)):
        fake_runs(f"all/{number}", f"strategy.sigma={number + 1}", [-number, -number - 0.25])
    options = [part for n, text in enumerate(TEXTS) for part in ("--label", f"strategy.sigma={n + 1}.0={text}")]
    shown = [text.replace("\n", r"\n") for text in TEXTS]
    assert [group["label"] for group in json.loads(evorun("compare all --json", *options).stdout)] == TEXTS
    assert all(text in evorun("compare all", *options).stdout for text in shown)

    sheet = list(csv.DictReader(evorun("compare all --format csv", *options).stdout.splitlines()))
    assert [row["label"] for row in sheet] == ["'=1+1", "'@SUM(A1);'-2", *shown[2:]]
    assert float(sheet[3]["iqm"]) == -3.125

    tokens = (
        MarkdownIt("commonmark")
        .enable(["table", "strikethrough"])
        .parse(evorun("compare all --format markdown", *options).stdout)
    )
    cells = [token.children for before, token in pairwise(tokens) if before.type == "td_open"][::8]
    assert [[(part.type, part.content) for part in cell] for cell in cells] == [[("text", text)] for text in shown]

    tex = evorun("compare all --format latex", *options).stdout
    assert tex.isascii()
    assert r"50\% \& \$x\_1\textasciicircum{}2\$ \{a\} \#1 \textbackslash{}end \textasciitilde{} & 2 & $-$2.12" in tex
    assert {len(re.findall(r"(?<!\\)&", line)) for line in tex.splitlines() if " & " in line} == {7}
    assert "\n{[}b{]}" in tex  # or it would be the argument of the row's end before it
    assert "one name" in refused("compare all --label strategy=es=Same")
    assert formats.to_csv([{"=key": 1}]).startswith("'=key")


def test_list_and_compare_fit_80_columns_with_whole_words(monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    long = "env=mountain_car_continuous strategy=ga strategy.crossover_fraction=0.25 strategy.mutation_fraction=0.125"
    fake_runs("runs/mountain_car_continuous-ga-20270101-120000-and-more", long, [-12345.6, -23456.7])
    fake_runs("runs/b", "env=mountain_car_continuous name=試し-run tags=[paper,2]", [-1e5, -2e5])
    fake_runs("runs/c", "env=mountain_car_continuous optimizer=adam", [1], "interrupted")
    table, runs = (evorun(line).stdout for line in ("compare runs --baseline ga --threshold 0", "list"))
    assert max(map(cell_len, (table + runs).splitlines())) <= 80
    assert {*long.split()[1:], "-23,456.7", "interrupted"} <= set(table.split())
    assert "runs/mountain_car_continuous-ga-20270101-120000-and-more/1" in runs.split()
    newest, _, named, *_ = listed("list")
    assert newest.startswith("runs/c/0")
    assert all(word in named for word in ("試し-run", "paper 2", f"{datetime.now():%Y-}", "MountainCarContinuous-v0"))
    assert json.loads(evorun("list --json").stdout)[1]["tags"] == ["paper", "2"]


def test_any_metric_of_one_run_or_of_unfinished_ones_is_plotted(figures):
    fake_runs("one", "", [8], "interrupted")
    with Path("one/0/metrics.jsonl").open("a") as file:
        file.write('{"generation": 5, "eval_return": 1')  # as while it is written
    assert "damaged" not in evorun("compare one --plot out.png").stderr
    evorun("compare one --plot out.png --metric x --against generations")
    assert [figure.axes[0].lines[0].get_xydata()[-1].tolist() for figure in figures] == [[40, 8], [4, -4]]
    assert "Did you mean eval_return?" in refused("compare one --plot out.png --metric eval_retrun")


def colours(figure):
    (legend,) = figure.legends
    return {
        t.get_text().split(" (")[0]: line.get_color() for t, line in zip(legend.texts, legend.get_lines(), strict=True)
    }


def test_a_setting_keeps_its_colour_and_twelve_leave_room_for_the_curves(figures):
    fake_runs("all/0", "strategy.sigma=1", [1, 2])
    for number in range(1, 12):
        for file in shutil.copytree(Path("all/0"), Path(f"all/{number}")).rglob("config.yaml"):
            config = yaml.safe_load(file.read_text())
            config["strategy"]["sigma"] = number + 1.0
            file.write_text(yaml.dump(config))
    fake_runs("other", "env=pendulum strategy.sigma=8")
    for paths in ("all/7 all/3", "all", "all/9 all/7 other"):
        evorun(f"compare {paths} --plot out.png")
    pair, twelve, mixed = map(colours, figures)
    assert len(set(twelve.values())) == 12
    assert pair.items() <= twelve.items() >= mixed.items()
    assert figures[2].axes[1].lines[0].get_color() == pair["strategy.sigma=8.0"]
    small, large = (figure.axes[0].get_window_extent() for figure in figures[:2])
    assert large.height == pytest.approx(small.height, rel=0.05)
    legend = figures[1].legends[0].get_window_extent()
    assert not legend.overlaps(large)
    assert 0 <= legend.x0 < legend.x1 <= figures[1].bbox.x1


def test_a_finished_run_can_be_named_and_tagged():
    evorun(f"train {SMALL} stop.generations=1 name=first/try")
    evorun("resume last name=second tags=[a,b]")
    (entry,) = json.loads(evorun("list --json").stdout)
    assert (entry["path"].startswith("runs/first-try-"), entry["name"], entry["tags"]) == (True, "second", ["a", "b"])
    evorun("eval last --episodes 1")
