"""Absurd numbers, in every numeric setting of every group."""

import copy
import functools
import math

import pytest
from helpers import evorun, refused, summary
from hypothesis import given, settings
from hypothesis import strategies as st

from evorun.config.checks import check_config, check_options
from evorun.config.compose import compose
from evorun.config.files import choices
from evorun.support.errors import UsageError

COMPONENTS = ("strategy", "optimizer", "policy")
UNSET = (
    "workers=1 env.max_steps=9 stop.generations=1 stop.steps=1 stop.seconds=1 stop.score=1 "
    "checkpoint.every_generations=1"
)
UNSET_OPTIONS = {"strategy=snes": "strategy.sigma_lr=1", "optimizer=clipup": "optimizer.max_speed=1"}
# These are only compared with, or hashed.
MAY_BE_HUGE = (
    "seed",
    "stop.",
    "checkpoint.",
    "eval.every",
    "score_seconds",
    "generations",
    "cache_size",
    "sampled_moves",
    "warm_up_steps",
)


def numbers_in(value, path=()):
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from numbers_in(item, (*path, key))
    elif type(value) in (int, float):
        yield path


@functools.cache
def numeric_settings():
    """For each: the choice that has it, that choice's configuration, and its place there."""
    found = {}
    for group in COMPONENTS:
        for choice in (f"{group}={name}" for name in choices(group) if name != "custom"):
            line = f"{UNSET} {choice} {UNSET_OPTIONS.get(choice, '')}"
            data = compose(line.split()).plain()
            for path in numbers_in(data):
                owner = data[path[0]]["_target_"] if path[0] in COMPONENTS else None
                found.setdefault((owner, path), (choice, data, path))
    return list(found.values())


def check(data, path, value):
    data = copy.deepcopy(data)
    functools.reduce(lambda part, key: part[key], path[:-1], data)[path[-1]] = value
    config = check_config(data)
    if path[0] in COMPONENTS:
        check_options(path[0], getattr(config, path[0]), config)


@settings(max_examples=2)
@given(st.floats(1e16, 1e308), st.floats(-1e308, -1e-300), st.floats(1e-320, 1e-31))
def test_every_numeric_setting_refuses_absurd_numbers(huge, negative, tiny):
    assert len(numeric_settings()) > 80
    for _, data, path in numeric_settings():
        key = ".".join(map(str, path))
        absurd = [10**400, math.nan, math.inf, -math.inf]
        absurd += [] if any(word in key for word in MAY_BE_HUGE) else [huge, 1e308]
        absurd += [] if key in ("stop.score", "strategy.floor") else [negative]
        for value in absurd:
            with pytest.raises(UsageError, match=f"^{key} cannot be .{{1,150}}$"):
                check(data, path, value)
        if path[-1] in ("sigma", "lr", "eps", "final", "population", "generations"):
            with pytest.raises(UsageError, match=key):
                check(data, path, tiny)


@pytest.mark.parametrize(
    "line",
    [
        "policy=lstm policy.units=1000000000",
        "policy=resnet policy.blocks=1e7",
        f"policy.hidden={[1] * 1000}".replace(" ", ""),
        "strategy=ga strategy.tournament_size=1000000000",
        "strategy=cma_es strategy.sigma=1e308",
        "optimizer.lr=1e308",
        "eval.score_episodes=100000001",
        f"strategy.population={'8' * 400}",
        f"seed={'8' * 5000}",
    ],
    ids=lambda line: line[:40],
)
def test_the_command_line_names_the_absurd_setting(line):
    message = refused(f"train {line}")
    assert message.startswith(f"{line.split()[-1].partition('=')[0]} cannot be")
    assert len(message) < 200


def test_large_seeds_and_limits_that_mean_never_still_train():
    never = "stop.steps=1e99 stop.seconds=1e99 eval.every=1e9 checkpoint.keep=1e30 checkpoint.every_seconds=1e99"
    evorun(f"train seed={2**256} {never} stop.generations=2 eval.score_episodes=1 --out run")
    evorun("resume run stop.generations=3")
    assert summary("run")["generations"] == 3
