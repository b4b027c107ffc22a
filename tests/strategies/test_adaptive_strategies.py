"""CMA-ES against the `cmaes` package, and PGPE, SNES and ClipUp against their papers' equations."""

import cmaes
import numpy as np
import pytest
import torch
from torch import nn

from evorun.optim import SGD, ClipUp
from evorun.strategies import CMAES, PGPE, SNES

SIZE, POPULATION, TARGET = 8, 12, 1e-8
FUNCTIONS = {
    "sphere": lambda x: np.square(x).sum(axis=-1),
    "ellipsoid": lambda x: np.square(x * np.logspace(0, 3, SIZE)).sum(axis=-1),
    "rosenbrock": lambda x: (100 * (x[..., 1:] - x[..., :-1] ** 2) ** 2 + (x[..., :-1] - 1) ** 2).sum(axis=-1),
}


def vector(size=SIZE, value=0.5):
    return nn.ParameterList([torch.full((size,), value)])


def our_losses(function, separable, seed):
    strategy = CMAES(vector(), POPULATION, sigma=0.3, separable=separable, seed=seed)
    while True:
        losses = function(strategy.ask().rows().astype(float))
        strategy.tell(-losses)
        yield losses


def their_losses(function, separable, seed):
    strategy = (cmaes.SepCMA if separable else cmaes.CMA)(
        np.full(SIZE, 0.5), 0.3, seed=seed, population_size=POPULATION
    )
    while True:
        members = np.array([strategy.ask() for _ in range(POPULATION)])
        strategy.tell(list(zip(members, function(members), strict=True)))
        yield function(members)


def generations_to_target(losses, most=1000):
    return next(count for count, loss in enumerate(losses, 1) if loss.min() < TARGET or count == most)


@pytest.mark.parametrize(
    ("name", "separable"), [*((name, False) for name in FUNCTIONS), ("sphere", True), ("ellipsoid", True)]
)
def test_cma_es_needs_as_many_evaluations_as_the_cmaes_package(name, separable):
    ours, theirs = (
        np.median([generations_to_target(losses(FUNCTIONS[name], separable, seed)) for seed in range(7)])
        for losses in (our_losses, their_losses)
    )
    assert theirs < 1000
    assert ours == pytest.approx(theirs, rel=0.2)


def test_full_cma_es_refuses_what_cannot_fit_and_names_the_separable_form():
    with pytest.raises(ValueError, match="separable=true"):
        CMAES(vector(1_000_000), population=4)
    assert len(CMAES(vector(1_000_000), population=4, separable=True).ask()) == 4


def first_generation(strategy):
    """The members' noise and ranks (0 is the best), after a step on a sphere."""
    rows = strategy.ask().rows()
    losses = np.square(rows).sum(axis=1)
    strategy.tell(-losses)
    return (rows - 0.5) / strategy.sigma, losses.argsort().argsort()


def test_snes_takes_the_papers_step():
    snes = SNES(vector(), population=10, sigma=0.2)
    noise, ranks = first_generation(snes)
    shares = np.maximum(0, np.log(10 / 2 + 1) - np.log(ranks + 1))
    utility, rate = shares / shares.sum() - 1 / 10, (3 + np.log(SIZE)) / (5 * np.sqrt(SIZE))
    assert snes.solution().numpy() == pytest.approx(0.5 + 0.2 * utility @ noise, abs=1e-6)
    assert snes.ask().sigma == pytest.approx(0.2 * np.exp(rate / 2 * utility @ (noise**2 - 1)), abs=1e-6)


def test_pgpe_takes_the_papers_step_for_sigma_within_its_limit():
    model = vector(200)
    pgpe = PGPE(model, SGD(model.parameters()), population=10, sigma=0.2, sigma_lr=5.0, max_sigma_change=0.2)
    noise, ranks = first_generation(pgpe)
    utility, steps = (0.5 - ranks / 9).reshape(5, 2).mean(axis=1), 0.2 * noise[::2]
    unlimited = 0.2 + 5.0 * (utility - utility.mean()) @ ((steps**2 - 0.2**2) / 0.2) / 5
    assert unlimited.max() > 0.24
    assert pgpe.ask().sigma == pytest.approx(unlimited.clip(0.16, 0.24), abs=1e-6)


def test_clipup_follows_the_unit_gradient_up_to_its_speed_limit():
    x, y = (torch.zeros(1, requires_grad=True) for _ in range(2))
    optimizer, path = ClipUp([x, y], lr=1.0, momentum=0.5, max_speed=1.6), []
    for scale in (100.0, 0.01, 1.0, 0.0):
        x.grad, y.grad = torch.tensor([3 * scale]), torch.tensor([-4 * scale])
        optimizer.step()
        path.append([x.item(), y.item()])
    assert path == pytest.approx(np.outer(np.cumsum([1, 1.5, 1.6, 0.8]), [-0.6, 0.8]))
