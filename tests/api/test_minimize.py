import numpy as np
import pytest
import torch
from helpers import EVOLUTION
from scipy.optimize import rosen

import evorun
from evorun.optim import Ranger
from evorun.strategies import CMAES, ES, GA


def test_cma_es_solves_rosenbrock_in_double_precision():
    best = evorun.minimize(rosen, np.zeros(10), strategy="cma_es", sigma=0.5, max_evaluations=10_000)
    assert best.value == rosen(best.x) < 1e-18
    assert best.x == pytest.approx(np.ones(10))


@pytest.mark.parametrize("strategy", EVOLUTION)
def test_every_strategy_minimises_at_any_scale_within_its_budget_and_repeats(strategy):
    calls = []

    def bowl(x):
        calls.append(x)
        x -= [1e6 + 0.002, -0.003, 0]  # in place, as a user may
        return np.nan if x[2] > 0.002 else x @ x

    start = [1e6, 0, 0]
    best = evorun.minimize(bowl, start, strategy, sigma=0.002, max_evaluations=6001)
    assert len(calls) == best.evaluations == 6001
    assert best.x == pytest.approx([1e6 + 0.002, -0.003, 0], abs=1e-4, rel=0)
    assert np.array_equal(best.x, evorun.minimize(bowl, start, strategy, sigma=0.002, max_evaluations=6001).x)


def test_it_stops_at_a_target_and_refuses_bad_input():
    best = evorun.minimize(lambda x: x @ x, [1, 1], target=1e-6, population=6)
    assert best.value <= 1e-6
    assert best.evaluations < 1000
    for arguments, words in (
        ({"strategy": "cmaes"}, "Did you mean cma_es"),
        ({"populaton": 8}, "Did you mean population"),
        ({"x0": [[1, 2]]}, "vector"),
        ({"x0": [np.nan]}, "finite"),
        ({"f": lambda x: x}, "one number"),
        ({"sigma": 0}, "sigma"),
    ):
        with pytest.raises(ValueError, match=words):
            evorun.minimize(**{"f": np.sum, "x0": [1, 2], **arguments})
    with pytest.raises(RuntimeError, match="at all 50 points"):
        evorun.minimize(lambda x: np.nan, [0], max_evaluations=50)


@pytest.mark.parametrize("kind", [CMAES, ES, GA])
def test_ask_and_tell_take_a_vector_and_resume(kind):
    start = np.full(4, 0.5)
    strategy, twin = kind(start, population=16), kind(start, population=16)
    for generation in range(80):
        strategy.tell([-x @ x for x in strategy.ask()])
        if generation == 40:
            twin.load_state_dict(strategy.state_dict())
            assert np.array_equal(twin.ask().rows(), strategy.ask().rows())
    assert np.abs(strategy.solution().numpy()).max() < 0.05
    assert start.tolist() == [0.5] * 4


def test_a_tensor_moves_under_its_own_optimizer():
    x = torch.ones(3, requires_grad=True)
    strategy = ES(x, Ranger([x], lr=0.2, betas=(0.9, 0.98)))
    for _ in range(100):
        strategy.tell([-row @ row for row in strategy.candidates(strategy.ask())])
    assert x.abs().max() < 0.1
