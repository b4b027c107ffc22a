"""Minimising a function of a vector."""

import inspect
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from torch.optim import Optimizer

from evorun.config.options import Limit, Number, Positive, Whole, checked
from evorun.strategies import ARS, CMAES, ES, GA, PGPE, SNES, Strategy
from evorun.strategies.point import Point
from evorun.support.errors import RunError, UsageError, suggestion

Vector = NDArray[np.float64]
_STRATEGIES = {"ars": ARS, "cma_es": CMAES, "es": ES, "ga": GA, "pgpe": PGPE, "snes": SNES}
_MOST_FOR_A_COVARIANCE = 1000  # numbers; beyond that, it would take most of the time and never be learned
_FINAL_SHARE = 1e-3  # of the step size, at the end of the budget


class Minimum(NamedTuple):
    x: Vector
    value: float
    evaluations: int


@checked
def minimize(
    f: Callable[[Any], Any],
    x0: Any,
    strategy: str | type[Strategy] = "cma_es",
    sigma: Positive = 0.5,
    max_evaluations: Limit = 10_000,
    *,
    target: Number | None = None,
    seed: Whole = 0,
    **options: Any,
) -> Minimum:
    """The lowest value of `f` that was seen, and where. `f` gets a float64 vector, and NaN counts as the worst value.

    `sigma` is about how far the minimum may be from `x0` along each axis. `options` are the strategy's.
    """
    start = Point(np.array(x0, float)).x.detach().numpy()
    search = _made(strategy, len(start), seed, options)
    rates = [group["lr"] for group in _groups(search)]
    best = Minimum(start, _value(f, start), 1)
    used, first_sigma = 1, search.sigma

    def is_over() -> bool:
        return used == max_evaluations or (target is not None and best.value <= target)

    while not is_over():
        # Those that cannot narrow their own search are made to, or they would circle the minimum for ever.
        share = _FINAL_SHARE ** (used / max_evaluations)
        search.sigma = first_sigma * share if type(search) in (ES, ARS, GA) else search.sigma
        for group, rate in zip(_groups(search), rates, strict=True):
            group["lr"] = rate * share
        scores = []
        # It searches in units of sigma around the start, so that neither scale costs precision.
        for x in start + sigma * np.asarray(search.ask().rows(), float):
            value, used = _value(f, x), used + 1
            scores.append(-value)
            if value < best.value:
                best = best._replace(x=x.copy(), value=value)
            if is_over():
                break
        else:
            search.tell(scores if np.isfinite(scores).any() else np.zeros(len(scores)))  # a tie, to draw again
    if best.value == math.inf:
        raise RunError(f"f was NaN or infinite at all {used:,} points. Start where it is finite, or change sigma.")
    return best._replace(evaluations=used)


def _value(f: Callable[[Vector], ArrayLike], x: Vector) -> float:
    returned: Any = f(x.copy())  # which may change its argument
    try:
        value = float(
            returned
            if isinstance(returned, float)
            else (returned if hasattr(returned, "item") else np.asarray(returned)).item()
        )
    except (TypeError, ValueError, RuntimeError):
        raise UsageError(f"f must return one number, but returned {returned!r:.100}.") from None
    return value if math.isfinite(value) else math.inf


def _made(strategy: str | type[Strategy], size: int, seed: int, options: dict[str, Any]) -> Strategy:
    if isinstance(strategy, str) and strategy not in _STRATEGIES:
        raise UsageError(f"There is no strategy {strategy}. {suggestion(strategy, _STRATEGIES)}")
    kind: Any = _STRATEGIES[strategy] if isinstance(strategy, str) else strategy
    population = 4 + int(3 * math.log(size))  # Hansen's
    usual: dict[Any, dict[str, Any]] = {
        CMAES: {"population": population, "separable": size > _MOST_FOR_A_COVARIANCE},
        SNES: {"population": 2 * population},
        GA: {"initial_sigma": 1.0},
    }
    known = inspect.signature(kind).parameters.keys() - {"model", "optimizer"}
    if unknown := sorted(options.keys() - known):
        raise UsageError(f"{kind.__name__} has no option {unknown[0]}. {suggestion(unknown[0], known)}")
    supplied = {name: value for name, value in {"sigma": 1.0, "seed": seed}.items() if name in known}
    made: Strategy = kind(Point(np.zeros(size)), **supplied, **usual.get(kind, {}) | options)
    return made


def _groups(search: Strategy) -> list[dict[str, Any]]:
    optimizer: Optimizer | None = getattr(search, "optimizer", None)
    return optimizer.param_groups if optimizer else []
