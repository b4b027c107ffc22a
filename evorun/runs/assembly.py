"""From a configuration to its learner."""

from typing import Any

import numpy as np
import torch

from evorun.compute import generators
from evorun.compute.arrays import HOST, placed
from evorun.compute.placement import Compute
from evorun.config.checks import component_class
from evorun.config.schema import Config
from evorun.learners.base import Learner, Setup
from evorun.learners.evolution import EvolutionLearner
from evorun.loggers.trackers import require_loggers
from evorun.policies.policy import Policy
from evorun.populations import GaussianNoise
from evorun.problems import problem_of
from evorun.problems.base import Begun
from evorun.strategies import Strategy
from evorun.support.errors import UsageError


@generators.given_back()
def build_learner(
    config: Config,
    workers: int,
    initial: Policy | None = None,
    trained_opponent: dict[str, Any] | None = None,
    begun: Begun | None = None,
) -> Learner:
    # torch's results can depend on its thread count, and its threads would compete with the kernels'.
    torch.set_num_threads(1)
    require_loggers(config)
    if not issubclass(method := component_class("strategy", config.strategy), Strategy | Learner):
        raise UsageError(f"{config.strategy.target} must be a subclass of evorun.strategies.Strategy.")
    compute = Compute(config, workers)
    try:
        require_kernels(compute.device)
        run = Setup(config, problem_of(config, trained_opponent), compute, initial, begun)
        return method(run, **config.strategy.options) if issubclass(method, Learner) else EvolutionLearner(run)
    except BaseException:
        compute.abandon()
        raise


def require_kernels(device: str) -> None:
    """Refuses a GPU that does not give the host's noise."""
    if device == HOST:
        return
    try:
        torch.cuda.set_device(device)
        on_gpu, on_host = (placed(GaussianNoise(0).directions(0, 4, 40, at) * 2, HOST) for at in (device, HOST))
        np.testing.assert_allclose(on_gpu, on_host, atol=1e-4, err_msg="its noise is not the host's")
    except Exception as error:
        raise UsageError(
            f"{device} cannot run kernels ({' '.join(str(error).split())[:300]}). Install a driver for torch's "
            f"CUDA {torch.version.cuda}, or use the CPU."
        ) from error
