"""Hopper's preset with and without varied masses and friction, and then on real Hoppers of other weights."""

import tempfile
from pathlib import Path

import gymnasium as gym
import numpy as np

from benchmarks.harness import FRESH_SEEDS, header, row, trained
from evorun.environments.making import EnvSpec
from evorun.populations import DensePopulation
from evorun.rollouts.actors import EvaluatingActor
from evorun.rollouts.interface import Seeds
from evorun.rollouts.serial import SerialRollouts
from evorun.runs.evaluation import Trained

TRAININGS = {"Fixed": (), "Varied": ("+env.vary.mass_scale=[0.7,1.4]", "+env.vary.friction_scale=[0.7,1.3]")}
WEIGHTS, EPISODES = (1.0, 1.3, 1.5), 10


def real_mean(run: Path, weight: float) -> float:
    """In a model file of that total mass, so that MuJoCo derives all else itself."""
    original, policy = gym.make("Hopper-v5").unwrapped, Trained(run).policy()
    mass, text = original.model.body_mass.sum(), Path(original.fullpath).read_text()  # type: ignore[attr-defined]
    with tempfile.TemporaryDirectory() as scratch:
        (file := Path(scratch, "heavy.xml")).write_text(
            text.replace("<compiler ", f'<compiler settotalmass="{weight * mass}" ')
        )
        rollouts = SerialRollouts(EnvSpec("Hopper-v5", {"xml_file": str(file)}), policy.spec, EvaluatingActor)
        return float(
            rollouts.play(
                DensePopulation(policy.parameters[None]), Seeds(0, EPISODES), policy.normalizer
            ).returns.mean()
        )


def main() -> None:
    header("Training", "Steps a second", *(f"Real means at {weight}× the mass" for weight in WEIGHTS))
    for title, settings in TRAININGS.items():
        speeds, means = [], []
        for seed in FRESH_SEEDS[:3]:
            with trained("env=hopper", *settings, f"seed={seed}", "eval.score_episodes=1") as run:
                speeds.append(run.steps_per_second)
                means.append([f"{real_mean(run.folder, weight):,.0f}" for weight in WEIGHTS])
        row(title, f"{np.median(speeds):,.0f}", *map("; ".join, zip(*means, strict=True)))
