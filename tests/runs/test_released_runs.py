"""Run folders that a release wrote open whole. tests/data/released/write.py made them."""

import json
import shutil
from pathlib import Path

import pytest
import torch
import yaml
from helpers import ROOT, evorun, listed, refused, rows, summary

from evorun import load_policy
from evorun.support.nested import leaves

RELEASED = ROOT / "tests/data/released/9d6ada4"
EXPECTED = json.loads((RELEASED / "expected.json").read_text())
# Gymnasium's episodes have other seeds now, the GA holds its normalizer still, and self-play has another search.
TRAINED_ALIKE = {"es", "ars", "pgpe", "snes", "cma_es", "evolved_game", "edited_model"}
CLOSE = {"rel": 1e-3, "abs": 1e-3}  # another processor rounds differently


@pytest.fixture(autouse=True)
def _released_folders():
    shutil.copytree(RELEASED, ".", dirs_exist_ok=True)


def settings(run):
    return dict(leaves(yaml.safe_load(Path(run, "config.yaml").read_text())))


def return_means(run):
    return [row["return_mean"] for row in rows(run)]


def test_they_list_and_compare():
    lines = {line.split()[0]: line for line in listed("list .")}
    assert all("finished" in lines[name] for name in [*EXPECTED, "sweep/0"])
    assert "interrupted" in lines["sweep/1"]
    assert "pending" in lines["sweep/2"]
    scores = {group["iqm"] for group in json.loads(evorun("compare . --json --plot curves.svg").stdout)}
    assert scores == {summary(name)["score"] for name in [*EXPECTED, "sweep/0"]}


@pytest.mark.parametrize("name", EXPECTED)
def test_each_evaluates_exports_resumes_and_repeats(name):
    expected, before, written = EXPECTED[name], rows(name), settings(name)
    if name == "own_code":
        assert "released_code.Twice" in refused("eval own_code")
        load_policy(name, trust=True)
    for which in ("best", "last"):
        returns = json.loads(evorun(f"eval {name} --episodes 3 --checkpoint {which} --json").stdout)["returns"]
        assert returns == pytest.approx(expected[which], **CLOSE)

    evorun(f"export {name} --out policy.pt2")
    exported = torch.export.load("policy.pt2").state_dict
    weights = torch.cat([tensor.flatten() for key, tensor in exported.items() if key.startswith("network.")])
    assert torch.equal(weights, torch.load(f"{name}/checkpoints/best.pt")["learner"]["policy"]["parameters"])

    evorun(f"train --config {name}/config.yaml workers=1 --out again")
    moved = {"import_from", "workers", "env.kwargs.xml_file", "env.wrappers", "policy._target_"}
    assert {key for key, value in written.items() if settings("again")[key] != value} <= moved

    assert "evorun 0.1.0 →" in evorun(f"resume {name} stop.generations=10 workers=1").stderr
    assert rows(name)[:7] == before
    assert (len(rows(name)), summary(name)["status"]) == (10, "finished")
    assert summary(name)["earlier_versions"][0]["until_generation"] == 7
    assert summary(name)["earlier_versions"][0]["versions"]["evorun"] == "0.1.0"
    if name in TRAINED_ALIKE:
        assert return_means(name) == pytest.approx(expected["return_means"], **CLOSE)
        alike = 1 if name == "cma_es" else 7  # while many of its axes are equally long, rounding picks their directions
        assert return_means("again")[:alike] == pytest.approx(expected["return_means"][:alike], **CLOSE)


def test_the_half_finished_sweep_finishes():
    finished, begun = summary("sweep/0"), rows("sweep/1")
    evorun("resume sweep")
    assert [summary(f"sweep/{job}")["generations"] for job in range(3)] == [400] * 3
    assert summary("sweep/0") == finished
    assert rows("sweep/1")[: len(begun)] == begun


def test_its_model_is_still_guarded():
    Path("heavy_hopper.xml").write_text(Path("heavy_hopper.xml").read_text().replace("1200", "1300"))
    assert "has changed" in refused("eval edited_model")
    assert "has changed" in refused("resume edited_model stop.generations=9")


def test_a_limit_that_counted_inside_the_wrappers_still_does_and_can_be_overridden():
    evorun("train --config own_code/config.yaml env.max_steps=30 stop.generations=1 workers=1 --out longer")
    assert rows("longer")[0]["env_steps"] == rows("own_code")[0]["env_steps"] * 30 / 20


def test_a_run_that_was_compiled_without_its_wrapper_goes_on_with_it():
    wrappers = [{"_target_": "gymnasium.wrappers.TimeLimit", "max_episode_steps": 5}]
    Path("es/config.yaml").unlink()
    for file in Path("es/checkpoints").iterdir():
        checkpoint = torch.load(file)
        checkpoint["config"]["env"]["wrappers"] = wrappers
        torch.save(checkpoint, file)
    evorun("resume es stop.generations=8 workers=1")
    assert rows("es")[7]["env_steps"] - rows("es")[6]["env_steps"] == 16 * 2 * 5
