import copy

import numpy as np
import pytest
import torch
from helpers import bits
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

from evorun.networks.layout import Layout
from evorun.optim import SGD, ClipUp, Ranger
from evorun.populations import GaussianNoise, MirroredPopulation, TableNoise
from evorun.populations.noise import weighted_sum
from evorun.strategies import ARS, CMAES, ES, GA, PGPE, SNES, mlp_crossover
from evorun.strategies.shaping import centered_ranks


def network():
    torch.manual_seed(0)
    return nn.Sequential(nn.Linear(3, 4), nn.LayerNorm(4), nn.Tanh(), nn.Linear(4, 2))


MAKERS = {
    "es": lambda model, **o: ES(model, Ranger(model.parameters(), lr=0.2, betas=(0.9, 0.9)), **o),
    "es-table": lambda model, **o: ES(model, torch.optim.Adam(model.parameters(), lr=0.05), noise="table", **o),
    "ga": GA,
    "pgpe": lambda model, **o: PGPE(model, ClipUp(model.parameters()), **o),
    "snes": SNES,
    "cma_es": CMAES,
    "cma_es-separable": lambda model, **o: CMAES(model, separable=True, **o),
    "ars": lambda model, **o: ARS(model, SGD(model.parameters(), lr=0.05), **o),
}
every_strategy = pytest.mark.parametrize("make", MAKERS.values(), ids=MAKERS)


def sphere(rows):
    return -np.square(rows - 0.5).sum(axis=-1)


def evolve(strategy, generations):
    for _ in range(generations):
        strategy.tell(sphere(strategy.ask().rows()))
    return strategy


@every_strategy
class TestContract:
    def test_climbs_a_sphere_and_leaves_the_answer_in_the_model(self, make):
        model = network()
        before = sphere(Layout(model).read().numpy())
        evolve(make(model), 150)
        assert sphere(Layout(model).read().numpy()) > 0.02 * before

    def test_asking_changes_nothing_and_seeds_matter(self, make):
        strategy = make(network(), seed=1)
        assert np.array_equal(strategy.ask().rows(), strategy.ask().rows())
        assert not np.array_equal(strategy.ask().rows(), make(network(), seed=2).ask().rows())

    def test_state_dict_resumes_exactly(self, make):
        resumed = make(network())
        resumed.load_state_dict(copy.deepcopy(evolve(make(network()), 8).state_dict()))
        assert bits(evolve(resumed, 7).state_dict()) == bits(evolve(make(network()), 15).state_dict())

    def test_flat_and_non_finite_scores_leave_the_state_finite(self, make):
        strategy = make(network(), population=8)
        for fitness in ([1.0] * 8, [np.nan, np.inf, -np.inf, 0, 1, 2, 3, 1e308], [np.nan] * 7 + [0.0]) * 3:
            strategy.tell(fitness)
            assert np.isfinite(strategy.ask().rows()).all()

    @pytest.mark.parametrize(("fitness", "word"), [([np.nan] * 8, "NaN"), ([0.0] * 7, "expected 8")])
    def test_unusable_scores_are_refused(self, make, fitness, word):
        with pytest.raises(ValueError, match=word):
            make(network(), population=8).tell(fitness)

    @pytest.mark.parametrize("form", [lambda scores: scores, list], ids=["tensor", "list"])
    def test_bfloat16_scores_count_as_their_values(self, make, form):
        scores = torch.linspace(-3, 5, 8).bfloat16().requires_grad_()
        ours, reference = make(network(), population=8), make(network(), population=8)
        ours.tell(form(scores))
        reference.tell(scores.tolist())
        assert bits(ours.state_dict()) == bits(reference.state_dict())

    def test_a_bfloat16_model_climbs_on_its_own_scores(self, make):
        def score(model):
            return -(nn.utils.parameters_to_vector(model.parameters()) - 0.5).square().sum()

        model = network().bfloat16()
        before, strategy = score(model), make(model, population=8)
        for _ in range(25):
            strategy.tell(torch.stack([score(candidate) for candidate in strategy.candidates(strategy.ask())]))
        assert score(model) > 0.6 * before

    def test_candidates_hold_the_members_and_spare_the_model(self, make):
        strategy = make(network(), population=6)
        population, before = strategy.ask(), strategy.layout.read()
        held = [nn.utils.parameters_to_vector(c.parameters()).numpy() for c in strategy.candidates(population)]
        assert np.array_equal(held, population.rows())
        assert torch.equal(strategy.layout.read(), before)


def test_es_gradient_is_the_papers_and_the_optimizer_steps_once():
    model = network()
    es = ES(model, Ranger(model.parameters()), population=10, sigma=0.3)
    rows, centre = es.ask().rows(), es.layout.read().numpy()
    fitness = sphere(rows)
    es.tell(fitness)
    utility = fitness.argsort().argsort() / 9 - 0.5
    gradient = torch.cat([parameter.grad.flatten() for parameter in model.parameters()])
    assert gradient.numpy() == pytest.approx(-utility @ ((rows - centre) / 0.3) / (10 * 0.3), abs=1e-5)
    assert [state["step"] for state in es.optimizer.state.values()] == [1] * 6


def test_ars_takes_the_papers_step():
    model = network()
    ars = ARS(model, SGD(model.parameters(), lr=0.1), population=8, sigma=0.5, top_fraction=0.5)
    before, rows = ars.solution().numpy(), ars.ask().rows()
    ars.tell([1, 2, 9, 0, 3, 3, np.nan, 5])
    directions = (rows[::2] - before) / 0.5
    expected = before + 0.1 * (9 * directions[1] - 5 * directions[3]) / (2 * np.std([9, 0, 0, 5]))
    assert ars.solution().numpy() == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("kind", [ES, ARS])
def test_a_flat_generation_moves_nothing(kind):
    model = network()
    es = kind(model, SGD(model.parameters(), lr=1.0))
    before = es.solution()
    es.tell(np.full(64, 3.0))
    assert torch.equal(es.solution(), before)


def test_es_with_swa_answers_with_the_mean_of_its_centres():
    model = network()
    es = ES(model, Ranger(model.parameters(), lr=0.1, swa=True))
    centres = [evolve(es, 1).layout.read() for _ in range(8)]
    torch.testing.assert_close(es.solution(), torch.stack(centres).mean(dim=0))
    assert torch.equal(es.layout.read(), centres[-1])


def test_ranks_share_ties_and_put_non_finite_scores_last():
    assert centered_ranks(np.array([5, np.nan, 1, 5, np.inf])).tolist() == [0.375, -0.375, 0, 0.375, -0.375]


@given(st.lists(st.integers(-3, 3), min_size=2, max_size=30))
def test_ranks_sum_to_zero_and_keep_the_order(scores):
    fitness = np.array(scores, float)
    ranks = centered_ranks(fitness)
    assert ranks.sum() == pytest.approx(0)
    assert np.array_equal(np.sign(ranks[:, None] - ranks), np.sign(fitness[:, None] - fitness))


@pytest.mark.parametrize("noise", [GaussianNoise(3), TableNoise(3, 4)], ids=["gaussian", "table"])
class TestNoise:
    @given(st.integers(0, 19), st.integers(1, 20))
    def test_any_part_of_a_population_equals_that_part_of_the_whole(self, noise, start, count):
        population = MirroredPopulation(np.ones(37, np.float32), 0.5, noise, range(20))
        part = population.part(start, start + count)
        assert np.array_equal(part.rows(), population.rows()[start : start + count])
        assert np.array_equal(part.seed_groups(), np.repeat(np.arange(10), 2)[start : start + count])

    def test_threads_change_no_bit(self, noise):
        weights = np.linspace(-1, 1, 50, dtype=np.float32)
        population = MirroredPopulation(np.zeros(30_000, np.float32), 1.0, noise, range(100))
        assert np.array_equal(population.rows(threads=3), population.rows())
        assert np.array_equal(weighted_sum(noise, weights, 30_000, 3), weighted_sum(noise, weights, 30_000, 1))
        assert weighted_sum(noise, weights, 30_000, 3) == pytest.approx(weights @ population.rows()[::2], abs=1e-4)


def test_ga_keeps_its_elites_and_never_picks_nan():
    ga = GA(network(), population=20, elite_fraction=0.15)
    rows = ga.ask().rows().copy()
    ga.tell([*range(18), np.nan, np.inf])
    assert np.array_equal(ga.ask().rows()[:3], rows[[17, 16, 15]])
    assert np.array_equal(ga.solution(), rows[17])


def test_ga_mutates_the_stated_share_with_fresh_noise_everywhere():
    model = nn.Sequential(nn.Linear(30, 30, bias=False), nn.Linear(30, 30, bias=False))
    Layout(model).write(torch.zeros(1800))
    ga = GA(model, population=10, initial_sigma=0, sigma=2.0, mutation_fraction=0.25)
    ga.tell(range(10))
    changes = ga.ask().rows()[1:]
    changed = changes[changes != 0]
    assert len(changed) / changes.size == pytest.approx(0.25, abs=0.02)
    assert changed.std() == pytest.approx(2.0, rel=0.05)
    assert len(np.unique(changed)) > 0.99 * len(changed)


@given(st.floats(0, 1), st.integers(0, 100))
def test_crossover_moves_whole_neurons_from_the_original_parents(fraction, seed):
    model = nn.Sequential(nn.Conv2d(2, 5, 3), nn.LayerNorm(5), nn.Linear(5, 12))
    layout, generator = Layout(model), torch.Generator().manual_seed(seed)
    parents = torch.randn(6, layout.size, generator=generator)
    originals = parents.clone()
    children = mlp_crossover(parents, model, fraction, generator)
    assert torch.equal(parents, originals)

    before, after = layout.split(parents), layout.split(children)
    assert all(torch.equal(before[index], after[index]) for index in (2, 3))
    for index, neurons in ((0, 5), (4, 12)):
        own, child = (torch.cat([side[index].flatten(2), side[index + 1][..., None]], -1) for side in (before, after))
        kept, taken = (child == own).all(-1), (child == own[[1, 0, 3, 2, 5, 4]]).all(-1)
        assert (kept ^ taken).all()
        assert not (taken[0::2] & taken[1::2]).any()
        expected = max(1, round(fraction * neurons)) if fraction else 0
        assert (taken[0::2] | taken[1::2]).sum(-1).tolist() == [expected] * 3


@pytest.mark.parametrize(("count", "fraction", "word"), [(3, 0.1, "even"), (2, 1.5, "less than or equal to 1")])
def test_crossover_refuses_bad_input(count, fraction, word):
    with pytest.raises(ValueError, match=word):
        mlp_crossover(torch.zeros(count, 4), nn.Linear(1, 2), fraction)
