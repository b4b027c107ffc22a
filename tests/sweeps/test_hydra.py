"""What Hydra's users are used to. Where Hydra can compose the same files by itself, it is the reference."""

import json
import re
import shutil
from pathlib import Path

import hydra
import pytest
import torch
import yaml
from helpers import ROOT, SMALL, evorun, example_command, finish, launch, outcome, refused, summary
from omegaconf import OmegaConf

from evorun.support.nested import leaves

BRIEF = "stop.generations=2 eval.score_episodes=1"
FOLDER = {
    "env/moon.yaml": "defaults: [pendulum, _self_]\nkwargs: {g: 1.6}",
    "strategy/big_ga.yaml": "defaults: [ga, _self_]\npopulation: 1000",
    "strategy/calm.yaml": "defaults: [ars, _self_]\ntop_fraction: 0.25",
    "optimizer/rms.yaml": "_target_: torch.optim.RMSprop\nlr: 0.02",
    "cluster/lab.yaml": "defaults: [ray, _self_]\naddress: head:6379",
    "size/small.yaml": "width: 4",
    "size/large.yaml": "defaults: [small]\nwidth: 8",
    "experiment/a.yaml": "# @package _global_\ndefaults:\n  - /size: small\n  - override /env: moon\n"
    "  - override /strategy: ga\nseed: 7\nstrategy: {population: 10}\npolicy: {hidden: ['${size.width}']}",
    "experiment/b.yaml": "# @package _global_\ndefaults: [a, _self_]\nseed: 8",
}


def write(files, folder="."):
    for name, text in files.items():
        Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
        Path(folder, name).write_text(text)


@pytest.fixture(autouse=True)
def _own_folder():
    write(FOLDER, "mine")


def shown(line):
    return yaml.safe_load(evorun(f"train --cfg job --resolve --config-dir mine {line}").stdout)


def flat(line):
    return dict(leaves(shown(line)))


def saved(run):
    return dict(leaves(yaml.safe_load(Path(run, "config.yaml").read_text())))


def test_an_own_option_extends_a_built_in_one_with_its_presets_and_wins_over_them():
    assert flat("env=moon") == {**flat("env=pendulum +env.kwargs.g=1.6"), "env.name": "moon"}
    expected = flat("env=pendulum strategy=ga strategy.population=1000")
    assert flat("env=pendulum strategy=big_ga") == {**expected, "strategy.name": "big_ga"}
    assert flat("strategy=calm") == {**flat("strategy=ars strategy.top_fraction=0.25"), "strategy.name": "calm"}
    assert shown("cluster=lab") == shown("cluster=ray cluster.address=head:6379")


def test_the_docs_examples_compose():
    shutil.copytree(ROOT / "docs/examples", "docs/examples")
    assert "g: 1.62" in evorun(f"{example_command('docs/configuration.md')} +experiment=small_ga --cfg job").stdout
    text = re.findall(r"```yaml\n(.*?)```", (ROOT / "docs/configuration.md").read_text(), re.DOTALL)[1]
    write({"a.yaml": text, "base.yaml": "seed: 3"})
    assert shown("--config a.yaml") == shown("seed=3 strategy=ga policy.hidden=[32,32]")


def test_an_own_tuned_section_applies_by_strategy():
    write({"env/x.yaml": "defaults: [moon]\ntuned: {any: {seed: 1}, ga: {seed: 2, stop: {steps: 9}}}"}, "mine")
    assert (shown("env=x")["seed"], shown("env=x strategy=big_ga")["seed"]) == (1, 2)
    assert shown("env=x strategy=ga")["stop"] == {**shown("env=moon strategy=ga")["stop"], "steps": 9}
    write({"env/x.yaml": "defaults: [moon]\ntuned: {any: {policy: {hidden: [4]}, stop: {score: -9}}}"}, "mine")
    assert shown("env=x policy=lstm")["stop"]["score"] == -9
    assert shown("env=x stop.seconds=5")["stop"] == shown("stop.seconds=5")["stop"]


def test_an_option_needs_only_what_differs_and_a_group_may_be_a_section():
    write({"env/x.yaml": "id: Taxi-v4", "stop/quick.yaml": "steps: 9"}, "mine")
    assert flat("env=x +stop=quick") == {**flat("env=gym env.id=Taxi-v4 stop={steps:9}"), "env.name": "x"}


@pytest.mark.parametrize("entry", ["env: acrobot", "/env/acrobot"])
def test_a_files_own_choices_give_way_to_the_experiment_that_it_includes(entry):
    write({"mine/train.yaml": f"defaults: [_self_, {entry}, strategy: snes, experiment: null]"})
    assert shown("--config mine/train.yaml") == shown("env=acrobot strategy=snes")
    assert shown("--config mine/train.yaml experiment=a") == shown("+experiment=a")


def test_a_saved_config_can_be_given_another_task_or_optimizer():
    Path("config.yaml").write_text(evorun("train --cfg job env=pendulum").stdout)
    adam = "optimizer._target_=torch.optim.Adam"
    config = shown(f"--config config.yaml env.id=Acrobot-v1 {adam}")
    assert (config["env"], config["optimizer"]) == (shown("env=acrobot")["env"], shown(adam)["optimizer"])


def test_what_was_set_for_another_optimizer_class_is_dropped_and_nothing_else():
    write({"optimizer/fast.yaml": "defaults: [adam]\nlr: 9", "optimizer/mix.yaml": "defaults: [fast, rms]"}, "mine")
    write({"rate.yaml": "optimizer: {lr: 0.5}"})
    adam = "optimizer._target_=torch.optim.Adam"
    assert shown(f"optimizer=fast {adam}") == shown(f"optimizer=rms {adam}") == shown(adam)
    assert flat("optimizer=mix") == {**flat("optimizer=rms"), "optimizer.name": "mix"}
    assert shown(f"--config rate.yaml {adam}") == shown(f"optimizer.lr=0.5 {adam}")
    assert shown(f"optimizer.lr=0.5 {adam}")["optimizer"]["lr"] == 0.5


@pytest.mark.parametrize(
    "line", ["+experiment=a", "+experiment=b size=large", "+experiment=b strategy=snes env=acrobot seed=3"]
)
def test_experiments_compose_as_in_hydra(line):
    with hydra.initialize_config_dir(str(ROOT / "conf"), version_base="1.3"):
        theirs = hydra.compose("config", [f"hydra.searchpath=['{Path('mine').absolute()}']", *line.split()])
    theirs, ours = dict(leaves(OmegaConf.to_container(theirs, resolve=True))), flat(line)
    keys = ("seed", "env.id", "env.kwargs.g", "strategy._target_", "strategy.population", "policy.hidden")
    assert [ours.get(key) for key in keys] == [theirs.get(key) for key in keys]


def test_a_run_outlives_the_folder_of_its_options():
    line = "train -cd mine +experiment=b strategy=calm optimizer=rms eval.score_episodes=1"
    evorun(f"{line} stop.generations=4 --out whole")
    evorun(f"{line} stop.generations=2 --out run")
    shutil.rmtree("mine")
    evorun("resume run stop.generations=4")
    evorun("train --config whole/config.yaml --out again")
    assert outcome("run") == outcome("whole") == outcome("again")
    assert saved("again") == saved("whole")


def test_a_file_extends_others_beside_it_and_in_other_folders():
    write(
        {
            "common.yml": "seed: 1\nworkers: 1\nstop: {generations: 5}",
            "x/base.yaml": "defaults: [../common.yml]\nenv: pendulum\nseed: 2\nstrategy: {population: 10}",
            "x/top.yaml": "defaults: [config, base, _self_, override /strategy: ga]\nworkers: 2",
            "x/under.yaml": "defaults: [_self_, base]\nseed: 9\neval.every: 3",
            "y/base.yaml": "eval: {episodes: 3}",
            "y/top.yaml": "defaults: [base, env: beside]",
            "y/env/beside.yaml": "defaults: [acrobot]",
        }
    )
    common = "seed=2 stop.generations=5 strategy.population=10"
    assert shown("--config x/top.yaml") == shown(f"{common} env=pendulum workers=2 strategy=ga")
    assert shown("--config x/under.yaml") == shown(f"{common} env=pendulum workers=1 eval.every=3")
    expected = flat(f"{common} env=acrobot workers=2 strategy=ga eval.episodes=3")
    assert flat("--config x/top.yaml --config y/top.yaml") == {**expected, "env.name": "beside"}


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_options_are_read_as_other_files_are(encoding):
    expected = shown("+experiment=b")
    for name, text in FOLDER.items():
        Path("mine", name).write_bytes(text.replace("seed: 8", "seed: 08").replace("\n", "\r\n").encode(encoding))
    assert shown("+experiment=b") == expected


@pytest.mark.parametrize(
    ("files", "line", "words"),
    [
        ({}, "--config-dir nowhere", "nowhere is not a folder"),
        ({}, "+experiment=aa", "no experiment=aa. Did you mean a?"),
        ({}, "env=mon", "Did you mean moon?"),
        ({}, "experiment=a", "+experiment=a"),
        ({}, "+size=small", "no setting size.width"),
        ({"mine/env/hopper.yaml": "id: X"}, "env=hopper", "evorun's own env/hopper. Rename it"),
        ({"mine/env/x.yaml": "defaults: [x]"}, "env=x", "extends itself"),
        ({"mine/env/x.yaml": "defaults: [hoper]"}, "env=x", "Did you mean hopper?"),
        ({"mine/env/x.yaml": "defaults: [moon]\n\tid: X"}, "env=x", "x.yaml, line 2"),
        ({"mine/env/x.yaml": "defaults: [moon]\nkwarg: {g: 1}"}, "env=x", "no setting env.kwarg.g"),
        ({"mine/env/x.yaml": "defaults: [moon]\ntuned: {gaa: {seed: 1}}"}, "env=x", "Did you mean ga?"),
        ({"a.yaml": "defaults: [b]", "b.yaml": "defaults: [a]"}, "--config a.yaml", "extends itself"),
        ({"a.yaml": "defaults: [gone]"}, "--config a.yaml", "In 'a.yaml': Could not load 'gone'"),
        ({"a.yaml": "defaults: [[a]]"}, "--config a.yaml", "cannot use ['a'] in defaults"),
        ({"a.yaml": "defaults: [size: '???']"}, "--config a.yaml", "You must specify 'size'"),
        ({"a.yaml": "hydra: {run: {dir: x}}"}, "--config a.yaml", "--out"),
        ({"a.yaml": "defaults: [override hydra/job_logging: none]"}, "--config a.yaml", "Leave it out"),
        ({"a.yaml": "hydra: {launcher: {n_job: 2}}"}, "-m --config a.yaml", "hydra.launcher.n_job"),
        ({"a.yaml": "hydra.sweeper.params: {sead: '0,1'}"}, "-m --config a.yaml", "Did you mean seed?"),
        ({"a.yaml": "hydra.sweeper.params: [seed]"}, "-m --config a.yaml", "hydra.sweeper"),
        ({"mine/experiment/x.yaml": "seed: 1"}, "+experiment=x", "begin that file with # @package _global_"),
        ({"mine/env/x.yaml": "defaults: [moon]\ntuned.any.policy.hiden: []"}, "env=x", "Did you mean policy.hidden?"),
        (
            {"mine/experiment/x.yaml": "# @package _global_\nhydra.sweeper.params: {seed: '1,2'}"},
            "-m +experiment=a,x",
            "+experiment=x brings its own",
        ),
        ({"a.yaml": "hydra: {sweep: {subdirr: x}}"}, "-m --config a.yaml", "subdirr is not supported"),
        ({"a.yaml": "hydra.mode: multi"}, "--config a.yaml", "Use RUN or MULTIRUN"),
        ({"s/0/sweep.json": "{}"}, "-m seed=0,1 hydra.sweep.subdir=${seed}/x --out s", "s/0 already holds"),
        ({}, "-m seed=0,1 hydra.sweep.subdir=x", "several jobs in x"),
        ({}, "-m seed=0,1 hydra.sweep.subdir=../${seed}", "inside the sweep's folder"),
        ({}, "-m seed=0,1 hydra.sweep.subdir=/tmp/${seed}", "inside the sweep's folder"),
        ({}, "-m seed=0,1 hydra.sweep.subdir=${sead}", "sead"),
        ({"a.yaml": "n: 4\nm: ${n}"}, "--config a.yaml", "no setting m"),
        ({"a.yaml": "v: {a: 1, b: 2}\nseed: ${v.a}"}, "--config a.yaml", "no setting v.b"),
        ({}, "seed=${oc.env:NOT_SET}", "NOT_SET"),
        ({}, "seed=${oc.env:HOME}", "seed cannot be"),
        ({}, "optimizer=custom", "optimizer._target_="),
        ({}, "optimizer._target_=torch.optim.Adam optimizer.lookahead=true", "no setting optimizer.lookahead"),
        ({}, "optimizer._target_=torch.optim.Adam optimizer.lr=-1", "Invalid learning rate"),
        ({}, "optimizer._target_=torch.optim.LBFGS", "closure"),
    ],
)
def test_what_cannot_work_is_refused_in_one_line(files, line, words):
    write(files)
    assert words in refused(f"train --config-dir mine {line}")


def test_variables_give_numbers_and_helper_keys_leave_no_trace(monkeypatch):
    for name, value in {"N": "12", "RATE": "1e-2", "LAYERS": "[3,4]", "RUN": "2024", "FLAG": "false"}.items():
        monkeypatch.setenv(name, value)
    lines = [
        "n: ${oc.env:N}\nmore: {same: '${n}'}\nlimit: null\ninit_from: ${oc.env:RUN}",
        "strategy: {half: 0.5, sigma: '${.half}', population: '${more.same}'}\nstop.steps: ${limit}",
        "seed: ${oc.env:NOT_SET,5}\noptimizer.lr: ${oc.env:RATE}",
        "policy: {hidden: '${oc.env:LAYERS}', normalize: '${oc.env:FLAG}'}",
        "env.kwargs: {g: '${oc.env:N}', note: '${oc.env:N}_${oc.env:N}', at: '${hydra:runtime.cwd}'}",
    ]
    write({"a.yaml": "\n".join(lines)})
    assert shown("--config a.yaml") == shown(
        "init_from=2024 strategy.sigma=0.5 strategy.population=12 seed=5 optimizer.lr=0.01 policy.hidden=[3,4] "
        f"policy.normalize=false env.kwargs.g=12 env.kwargs.note='12_12' env.kwargs.at={Path.cwd()}"
    )
    assert shown("tuning.step_size=0.1 optimizer=adam")["optimizer"]["lr"] == 0.1


def test_a_helper_stays_one_in_a_lookup_table_and_when_its_reader_is_overridden():
    write({"a.yaml": "pick: low\nseeds: {low: 1, high: 2}\nseed: ${seeds.${pick}}"})
    assert [shown(f"--config a.yaml {line}")["seed"] for line in ("", "pick=high", "seed=5")] == [1, 2, 5]
    assert "no setting pick" in refused("train --config a.yaml seed=5 pick=high")


def test_a_torch_optimizer_gets_its_own_defaults_and_the_tasks_step_size():
    options = shown("env=hopper optimizer._target_=torch.optim.Adam")["optimizer"]
    expected = json.loads(json.dumps(torch.optim.Adam([torch.zeros(1)], lr=0.02).defaults))
    assert options == {"name": "custom", "_target_": "torch.optim.Adam", **expected}


@pytest.mark.parametrize("name", ["Adam", "NAdam", "ASGD", "Adagrad", "SGD optimizer.momentum=0.9"])
def test_torch_optimizers_resume_exactly(name):
    line = f"train {SMALL} schedule.lr.shape=cosine optimizer._target_=torch.optim.{name}"
    evorun(f"{line} stop.generations=6 --out whole")
    evorun(f"{line} stop.generations=3 --out run")
    evorun("resume run stop.generations=6")
    assert outcome("run") == outcome("whole")


def test_an_own_optimizer_is_found_again_from_another_folder(monkeypatch):
    Path("my_optimizer.py").write_text("import torch\nclass Mine(torch.optim.Adam):\n    pass")
    evorun(f"train {SMALL} optimizer._target_=my_optimizer.Mine stop.generations=1 --out run")
    finish(launch("resume ../run stop.generations=2", cwd="mine"))


def test_origins_name_the_layer_of_each_value_and_are_a_valid_file():
    write({"a.yaml": "workers: 1\nseed: 1"})
    line = "--config a.yaml +experiment=b strategy=es optimizer._target_=torch.optim.SGD policy.hidden.0=5"
    text = evorun(f"train -cd mine --origins {line}").stdout
    origins = {row.partition(":")[0]: row.partition(" # ")[2] for row in text.splitlines()}
    assert yaml.safe_load(text) == flat(line)
    assert {
        "workers": "a.yaml",
        "seed": "mine/experiment/b.yaml",
        "env.kwargs.g": "mine/env/moon.yaml",
        "env.id": "evorun's env/pendulum.yaml",
        "strategy.sigma": "evorun's env/pendulum.yaml, tuned.any",
        "optimizer.lr": "evorun's optimizer/custom.yaml, as ${tuning.step_size}",
        "optimizer.momentum": "the class's default",
        "policy.hidden": "the command line",
        "checkpoint.keep": "evorun's config.yaml",
    }.items() <= origins.items()


def test_a_sweeps_settings_can_be_shown_and_a_glob_lists_options():
    text = evorun("train -m -cd mine --cfg job +experiment=glob(*) size=small,large").stdout
    jobs = [(job["seed"], job["policy"]["hidden"]) for job in yaml.safe_load_all(text)]
    assert jobs == [(7, [4]), (7, [8]), (8, [4]), (8, [8])]


def test_a_group_can_be_swept_under_two_packages():
    line = "+size@a=small,large +size@b=small policy.hidden=[${a.width},${b.width}]"
    jobs = yaml.safe_load_all(evorun(f"train -m -cd mine --cfg job {line}").stdout)
    assert [job["policy"]["hidden"] for job in jobs] == [[4, 4], [8, 4]]


def test_the_sweep_example_names_its_folders_runs_in_parallel_and_resumes():
    shutil.copytree(ROOT / "docs/examples", "docs/examples")
    errors = finish(launch(f"{example_command('docs/sweeps.md', 3)} {BRIEF} seed=0,1"))
    names = [f"{strategy}/seed{seed}" for strategy in ("es", "ga") for seed in (0, 1)]
    assert all(f"job {name} (" in errors for name in names)
    assert yaml.safe_load(Path("runs/grid/multirun.yaml").read_text())["hydra"]["launcher"]["n_jobs"] == 2
    evorun("resume runs/grid stop.generations=3")
    evorun(f"train env=pendulum strategy=ga strategy.population=128 seed=1 {BRIEF} stop.generations=3 --out one")
    assert outcome("runs/grid/ga/seed1") == outcome("one")
    assert [summary(f"runs/grid/{name}")["generations"] for name in names] == [3] * 4


def test_a_file_can_ask_for_a_search_whose_trials_get_their_own_folders():
    text = """
defaults: [override hydra/sweeper: optuna, override hydra/sweeper/sampler: random]
tag: trial
trials: 3
hydra:
  mode: MULTIRUN
  sweep: {subdir: "${tag}"}
  sweeper: {n_trials: "${trials}", n_jobs: 1, params: {+experiment: "a,b", strategy.sigma: "interval(0.1,0.2)"}}
"""
    write({"search.yaml": text})
    evorun(f"train -cd mine --config search.yaml {BRIEF} --out search")
    trials = [saved(f"search/trial-{number}") for number in range(3)]
    assert len({trial["strategy.sigma"] for trial in trials}) == 3
    assert {trial["env.name"] for trial in trials} == {"moon"}


def test_without_m_a_file_with_a_sweep_is_one_run():
    write({"a.yaml": "hydra: {sweeper: {params: {seed: '1,2'}}, launcher: {n_jobs: 2}}"})
    assert "takes effect with -m" in evorun(f"train --config a.yaml {BRIEF} --out run").stderr
    assert saved("run")["seed"] == 0


def test_a_sweep_keeps_its_hands_off_one_inside_its_folder():
    evorun(f"train -m {SMALL} {BRIEF} seed=0,1 --out all/inner")
    left_out = [line.partition("=")[0] for line in f"{SMALL} {BRIEF}".split()]
    naming = {"sweep.subdir": "${hydra.job.override_dirname}", "job.config.override_dirname.exclude_keys": left_out}
    write({"a.yaml": yaml.dump({"hydra": naming})})
    evorun(f"train -m {SMALL} {BRIEF} seed=0,1 --config a.yaml --out all")
    assert "such as all/seed=0." in refused("export all --out policy.pt2")
    evorun("resume all stop.generations=3")
    assert [summary(f"all/{name}")["generations"] for name in ("inner/1", "seed=1")] == [2, 3]
