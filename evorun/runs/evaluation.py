"""Loading a run's policy, and playing it."""

import contextlib
from os import PathLike
from pathlib import Path

from evorun.config.build import compiled_rollouts, env_spec, policy_spec
from evorun.config.checks import check_config
from evorun.config.compose import locate_env_module
from evorun.policies.policy import Policy
from evorun.policies.saved import unpack_policy
from evorun.populations import DensePopulation
from evorun.rollouts.gymnasium import GymnasiumRollouts
from evorun.rollouts.interface import Episodes, Rollouts, Seeds
from evorun.runs import checkpoints
from evorun.runs.folder import RunFolder
from evorun.support.errors import UsageError
from evorun.support.threads import usable_cores


def open_checkpoint(run: str | PathLike[str], which: str | PathLike[str]) -> checkpoints.Checkpoint:
    """`run` is a folder or a checkpoint file; `which` is "best", "last" or a file."""
    if Path(run).is_file():
        return checkpoints.read(Path(run))
    folder = RunFolder.existing(Path(run))
    if which in ("best", "last"):
        found = (checkpoints.best if which == "best" else checkpoints.latest)(folder.checkpoints)
        if found is None:
            raise UsageError(f"{run} has no {which} checkpoint yet. Train it with evorun resume.")
        return found
    for file in (folder.checkpoints / which, folder.path / which, Path(which)):
        if file.is_file():
            return checkpoints.read(file)
    raise UsageError(f"There is no checkpoint {which}. Use best, last, or a file in {folder.checkpoints}.")


def saved_policy(run: str | PathLike[str], which: str | PathLike[str] = "best") -> Policy:
    return unpack_policy(open_checkpoint(run, which)["learner"]["policy"])


def evaluate(run: Path, which: str, episodes: int, seed: int, backend: str) -> Episodes:
    """Episode i starts from `reset(seed=seed + i)` on either back end."""
    checkpoint = open_checkpoint(run, which)
    config, policy = check_config(checkpoint["config"]), unpack_policy(checkpoint["learner"]["policy"])
    environment = env_spec(locate_env_module(config.env))
    workers = min(usable_cores(), episodes)
    with environment.probe() as env:
        if policy_spec(config, env).architecture != policy.spec.architecture:
            raise UsageError(f"The spaces of {config.env.id} have changed since this policy was trained.")
        rollouts: Rollouts
        if backend == "compiled":
            rollouts = compiled_rollouts(config, env, policy.spec, workers, real_starts=True)
        else:
            rollouts = GymnasiumRollouts(environment, policy.spec, workers)
        with contextlib.closing(rollouts):
            played = rollouts.play(DensePopulation(policy.parameters[None]), Seeds(seed, episodes), policy.normalizer)
    return played
