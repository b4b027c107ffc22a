"""Command-line overrides, in Hydra's grammar."""

import contextlib
import itertools
import math
import re
from collections.abc import Callable, Sequence
from fractions import Fraction
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import IntervalSweep, Override, Quote, QuotedString, Transformer
from hydra.errors import HydraException

from evorun.config.files import Setting
from evorun.support.errors import UsageError

_ALWAYS_TEXT = {"name", "init_from", "env.id", "import_from", "env.opponent", "cluster.address", "env.kwargs.xml_file"}
_FOR_SWEEPS = (
    r"hydra\.(launcher|sweeper|sweep\.subdir|mode|job\.config\.override_dirname\.(exclude_keys|(kv|item)_sep))\b"
)
_MAX_JOBS = 100_000
_MAX_COMBINATIONS_CHECKED = 40


def parse_override(text: str, sweeping: bool = False) -> Override:
    """Paths and other text work unquoted, though Hydra would refuse `(` or `é` and read `2024_01` as a number."""
    prefixed_key, equals, value = text.partition("=")
    if not equals or not prefixed_key or text.startswith("~"):
        raise UsageError(f"Cannot read the override {text}. Write KEY=VALUE, or KEY=null to unset a value.")
    parts = value.split(",") if sweeping else [value]
    quoted = f"{prefixed_key}={','.join(QuotedString(part, Quote.single).with_quotes() for part in parts)}"
    if value.startswith(("'", '"', "[", "{", "${", "range(", "choice(", "glob(")) or value == "null":
        attempts = [text]
    else:
        attempts = [quoted] if prefixed_key.lstrip("+") in _ALWAYS_TEXT else [text, quoted]
    for attempt in attempts:
        try:
            return OverridesParser.create().parse_overrides([attempt])[0]
        except (HydraException, RecursionError, ValueError) as error:
            reason = str(error).splitlines()[0]
    hint = " A list looks like [64,64]." if value.startswith("[") else ""
    raise UsageError(f"Cannot read the override {text}: {reason}.{hint}")


def as_if_typed(key: str, text: str) -> Any:
    """A number, a flag, a list or null where the command line would give one, and else that text."""
    with contextlib.suppress(UsageError):
        override = parse_override(f"{key if key in _ALWAYS_TEXT else 'key'}={text}")
        if not override.is_sweep_override() and isinstance(override.value(), int | float | list | None):
            return override.value()
    return text


def is_for_hydra(key: str) -> bool:
    return key.startswith(("hydra.", "hydra/"))


def refuse_unsupported(key: str) -> None:
    """Of Hydra's own settings, only those of a sweep can be changed."""
    if key in ("hydra.run.dir", "hydra.sweep.dir"):
        raise UsageError(f"{key} is not supported. Choose the folder with evorun train --out DIR.")
    if key.startswith("hydra.sweeper.search_space"):
        raise UsageError(f"{key} is not supported. Give the values to search in hydra.sweeper.params.")
    if (key == "hydra" or is_for_hydra(key)) and not re.match(_FOR_SWEEPS, key.replace("/", ".")):
        raise UsageError(f"{key} is not supported. Leave it out.")


def single_run_overrides(texts: Sequence[str]) -> list[Override]:
    overrides = list(map(parse_override, texts))
    for text, override in zip(texts, overrides, strict=True):
        refuse_unsupported(override.key_or_group)
        if is_for_hydra(override.key_or_group):
            raise UsageError(f"{text} is only for starting a sweep, with evorun train -m.")
        if override.is_sweep_override():
            raise UsageError(f"{text} has several values. {_hint_for_several(override)}")
    return overrides


def single_run_settings(texts: Sequence[str]) -> list[Setting]:
    return [Setting(override.key_or_group, override.value()) for override in single_run_overrides(texts)]


def _hint_for_several(override: Override) -> str:
    key, value = override.key_or_group, str(override.input_line).partition("=")[2]
    if override.is_interval_sweep():
        return "Search them with evorun train -m hydra/sweeper=optuna."
    if re.fullmatch("[0-9]{1,3}(,[0-9]{3})*,000", value):
        return f"For one number, write {key}={value.replace(',', '')}."
    if key in (
        "policy.hidden",
        "optimizer.betas",
        "env.wrappers",
        "cluster.files",
        "tags",
        "loggers",
    ) and not re.search(r"[\[(]", value):
        return f"For a list, write {key}=[{value}]."
    return "Sweep over them with evorun train -m" + (", or write a list as [a,b]." if ".kwargs." in key else ".")


def sample_search(overrides: list[Override]) -> list[list[str]]:
    """Overrides of a few jobs which between them use every listed value, and the ends of every range and interval."""
    axes = [_extremes(override) or _values(override) for override in overrides]
    if math.prod(map(len, axes)) <= _MAX_COMBINATIONS_CHECKED:
        return [list(job) for job in itertools.product(*axes)]
    return [[axis[index % len(axis)] for axis in axes] for index in range(max(map(len, axes)))]


def _extremes(override: Override) -> list[str]:
    values = []
    if override.is_range_sweep():
        count, at = spaced_values(override)
        values = [at(0), at(min(1, count - 1)), at(count - 1)]  # the second may be odd
    elif isinstance(interval := override.value(), IntervalSweep):
        low, high = interval.start or 0, interval.end or 0
        values = [low, high if isinstance(high, int) else math.nextafter(high, low)]  # a real one lacks its end
    return [f"{override.get_key_element()}={value}" for value in dict.fromkeys(values)]


def spaced_values(override: Override) -> tuple[int, Callable[[int], float]]:
    """How many values a range has, and each by its index. In exact arithmetic, so that its end never slips in."""
    sweep: Any = override.value()
    numbers = sweep.start, sweep.stop, sweep.step
    if sweep.step == 0 or not all(abs(number) < math.inf for number in numbers):
        raise UsageError(f"{override.input_line} needs finite ends, and a step other than 0.")
    start, stop, step = (Fraction(str(number)) for number in numbers)
    kind = int if all(isinstance(number, int) for number in numbers) else float
    if (count := math.ceil((stop - start) / step)) < 1:
        raise UsageError(f"{override.input_line} has no values, so there would be no jobs.")
    return count, lambda index: kind(start + index * step)


def _values(override: Override) -> list[str]:
    if not override.is_sweep_override():
        return [f"{override.get_key_element()}={override.get_value_element_as_str()}"]
    if override.is_interval_sweep():
        raise UsageError(f"{override.input_line} is not a list of values. Use a,b,c, or hydra/sweeper=optuna.")
    if override.is_range_sweep() and spaced_values(override)[0] > _MAX_JOBS:
        raise UsageError(f"{override.input_line} has too many values: a sweep can have {_MAX_JOBS:,} jobs.")
    return [f"{override.get_key_element()}={value}" for value in override.sweep_iterator(Transformer.encode)]


def expand_sweep(overrides: list[Override]) -> list[list[str]]:
    """Each job's overrides, in the order in which Hydra numbers the jobs."""
    axes = list(map(_values, overrides))
    if math.prod(map(len, axes)) > _MAX_JOBS:
        raise UsageError(f"A sweep can have at most {_MAX_JOBS:,} jobs. Check its ranges.")
    return [list(job) for job in itertools.product(*axes)]
