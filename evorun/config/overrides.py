"""Command-line overrides, in Hydra's grammar."""

import itertools
import math
from typing import Any, NamedTuple

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import IntervalSweep, Override, Quote, QuotedString, Transformer
from hydra.errors import HydraException

from evorun.support.errors import UsageError

_ALWAYS_TEXT = {"init_from", "env.id", "import_from", "env.opponent", "cluster.address", "env.kwargs.xml_file"}
_MAX_JOBS = 100_000


class Setting(NamedTuple):
    key: str
    value: Any


def parse_override(text: str, sweeping: bool = False) -> Override:
    """Paths and other text work unquoted, though Hydra would refuse `(` or `é` and read `2024_01` as a number."""
    prefixed_key, equals, value = text.partition("=")
    if not equals or not prefixed_key or text.startswith("~"):
        raise UsageError(f"Cannot read the override {text}. Write KEY=VALUE, or KEY=null to unset a value.")
    parts = value.split(",") if sweeping else [value]
    quoted = f"{prefixed_key}={','.join(QuotedString(part, Quote.single).with_quotes() for part in parts)}"
    if value.startswith(("'", '"', "[", "{", "${", "range(", "choice(")) or value == "null":
        attempts = [text]
    else:
        attempts = [quoted] if prefixed_key.lstrip("+") in _ALWAYS_TEXT else [text, quoted]
    for attempt in attempts:
        try:
            return OverridesParser.create().parse_overrides([attempt])[0]
        except HydraException as error:
            reason = str(error).splitlines()[0]
    raise UsageError(f"Cannot read the override {text}: {reason}. A list looks like [64,64].")


def is_for_hydra(override: Override) -> bool:
    return override.key_or_group.startswith(("hydra.", "hydra/"))


def single_run_settings(texts: list[str]) -> list[Setting]:
    settings = []
    for text, override in zip(texts, map(parse_override, texts), strict=True):
        if is_for_hydra(override):
            raise UsageError(f"{text} does nothing in a single run. Add -m to sweep, or use --out for the folder.")
        if override.is_sweep_override():
            raise UsageError(f"{text} lists several values. Add -m to sweep over them, or write a list as [a,b].")
        settings.append(Setting(override.key_or_group, override.value()))
    return settings


def sample_search(overrides: list[Override]) -> list[list[str]]:
    """Overrides of a few jobs which between them use every listed value, and the middle of every interval."""
    axes = [_values(override, intervals_allowed=True) for override in overrides]
    return [[axis[index % len(axis)] for axis in axes] for index in range(min(20, max(map(len, axes), default=1)))]


def _values(override: Override, intervals_allowed: bool = False) -> list[str]:
    if not override.is_sweep_override():
        values = [override.get_value_element_as_str()]
    elif override.is_discrete_sweep():
        values = list(itertools.islice(map(str, override.sweep_iterator(Transformer.encode)), _MAX_JOBS + 1))
    elif intervals_allowed and isinstance(interval := override.value(), IntervalSweep):
        both = (interval.start or 0) + (interval.end or 0)
        values = [str(both // 2 if isinstance(interval.start, int) else both / 2)]
    else:
        raise UsageError(f"{override.input_line} is not a list of values. Use a,b,c, or hydra/sweeper=optuna.")
    if not values:
        raise UsageError(f"{override.input_line} has no values, so there would be no jobs.")
    return [f"{override.key_or_group}={value}" for value in values]


def expand_sweep(overrides: list[Override]) -> list[list[str]]:
    """Each job's overrides, in the order in which Hydra numbers the jobs."""
    axes = list(map(_values, overrides))
    if math.prod(map(len, axes)) > _MAX_JOBS:
        raise UsageError(f"A sweep can have at most {_MAX_JOBS:,} jobs. Check its ranges.")
    return [list(job) for job in itertools.product(*axes)]
