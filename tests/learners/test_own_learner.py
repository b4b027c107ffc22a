"""The learner of docs/architecture.md: one file and one YAML."""

from pathlib import Path

from helpers import evorun, example, outcome, refused, summary


def test_it_learns_resumes_exactly_and_evaluates():
    Path("climber.py").write_text(example("docs/architecture.md"))
    Path("mine/strategy").mkdir(parents=True)
    Path("mine/strategy/climber.yaml").write_text("_target_: climber.Climber\ntries: 64")
    train = "train -cd mine strategy=climber"
    evorun(f"{train} stop.generations=20 --out whole")
    evorun(f"{train} stop.generations=3 --out run")
    evorun("resume run stop.generations=20")
    assert outcome("run") == outcome("whole")
    assert summary("run")["score"] > 400
    evorun("eval run --episodes 2 --min-score 100")
    assert "Did you mean strategy.tries?" in refused(f"{train} strategy.triez=3")
