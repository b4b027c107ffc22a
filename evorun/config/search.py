"""A search's space, in the form in which Hydra's Optuna sweeper searches what was written."""

import math
from collections.abc import Callable
from typing import Any

from hydra.core.override_parser.types import IntervalSweep, Override

from evorun.config.overrides import parse_override, sample_search, spaced_values
from evorun.config.schema import Config
from evorun.support.errors import UsageError
from evorun.support.nested import leaves

_MAX_GRID_VALUES = 10_000


def with_whole_intervals(overrides: list[Override], compose: Callable[[list[str]], Config]) -> list[Override]:
    """Hydra's intervals are of real numbers, also where the setting takes only whole ones, or only even ones."""
    if not any(override.is_interval_sweep() for override in overrides):
        return overrides
    intervals = {o.key_or_group: value for o in overrides if isinstance(value := o.value(), IntervalSweep)}
    at_start = [
        parse_override(f"{o.key_or_group}={_ends(o)[0]}") if o.key_or_group in intervals else o for o in overrides
    ]
    jobs = sample_search(at_start)

    def taken(key: str, value: float) -> list[Any]:
        return [dict(leaves(compose([*job, f"{key}={value}"]).plain())).get(key) for job in jobs]

    return [_whole(override, taken) if override.key_or_group in intervals else override for override in overrides]


def _ends(override: Override) -> tuple[Any, Any]:
    interval: Any = override.value()
    if not -math.inf < interval.start < interval.end < math.inf:
        raise UsageError(f"{override.input_line} needs two finite ends, the lower one first.")
    if "log" in interval.tags and interval.start <= 0:
        raise UsageError(f"{override.input_line} has a log scale, so it must start above 0.")
    return interval.start, interval.end


def _whole(override: Override, taken: Callable[[str, float], list[Any]]) -> Override:
    key, (low, high) = override.key_or_group, _ends(override)
    if isinstance(low, float) and not any(type(value) is int for value in taken(key, low)):
        return override
    taken(key, high)
    low, high, step = int(low), int(high), 1
    try:
        taken(key, low + 1)
    except UsageError:
        step = 2
    if "log" not in getattr(override.value(), "tags", ()):
        return parse_override(f"{key}=range({low},{high + 1},{step})")
    if step > 1:
        raise UsageError(f"{key} must be even, which a log scale cannot keep. List values, as in {key}=16,32,64.")
    return parse_override(f"{key}=tag(log,int(interval({low},{high})))")


def for_optuna(override: Override, on_grid: bool) -> str:
    """Its samplers include a range's end, and its grid drops the last value of an uneven one."""
    key = override.key_or_group
    if on_grid and override.is_interval_sweep():
        raise UsageError(f"The grid sampler cannot search {override.input_line}. List values, or use range().")
    if not override.is_range_sweep():
        return str(override.input_line)
    count, at = spaced_values(override)
    if on_grid and count > _MAX_GRID_VALUES:
        raise UsageError(f"{override.input_line} has too many values for a grid. Give it a larger step.")
    if on_grid or count == 1:
        return f"{key}=choice({','.join(str(at(index)) for index in range(count))})"
    low, high = sorted([at(0), at(count - 1)])
    return f"{key}=range({low},{high},{abs(getattr(override.value(), 'step', 1))})"
