import numpy as np
import pytest
from helpers import bits
from hypothesis import given
from hypothesis import strategies as st
from ribs.archives import CVTArchive, GridArchive
from scipy.cluster.vq import kmeans2, vq

from evorun.strategies.archive import Archive, Members, iso_line, voronoi_centres

RANGES = [(-1.0, 1.0), (2.0, 4.0), (0.0, 2.0)]


def members(generator, count, dimensions):
    """Some are beyond the ranges."""
    fitness = generator.normal(size=count)
    measures = np.mean(RANGES[:dimensions], axis=1) + generator.normal(0, 0.6, (count, dimensions))
    return Members(generator.normal(size=(count, 4)).astype(np.float32), fitness, fitness, measures)


@pytest.mark.parametrize("shape", [(7,), (8, 5), (3, 4, 5), None])
def test_it_holds_what_pyribs_holds(shape):
    ranges, generator = RANGES[: len(shape or RANGES)], np.random.default_rng(0)
    common = {"solution_dim": 4, "ranges": ranges, "qd_score_offset": -10}
    if shape:
        ours, theirs = Archive(shape, ranges, 4), GridArchive(dims=shape, **common)
    else:
        centres = voronoi_centres(50, 3)
        ours, theirs = Archive((50,), ranges, 4, centres), CVTArchive(centroids=[-1, 2, 0] + 2 * centres, **common)
    for _ in range(20):
        new = members(generator, 15, len(ranges))
        if not shape:  # pyribs does not clip for Voronoi cells
            new = new._replace(measures=new.measures.clip(*np.transpose(ranges)))
        ours.add(new)
        theirs.add(new.parameters, new.fitness, new.measures)
        held = theirs.data()
        assert ours.filled.tolist() == sorted(held["index"])
        np.testing.assert_array_equal(ours.elites.parameters[held["index"]], held["solution"])
        assert ours.figures(-10) == pytest.approx(
            {"coverage": float(theirs.stats.coverage), "qd_score": theirs.stats.qd_score}
        )


def test_shares_of_steps_on_an_edge_fall_as_in_pyribs():
    shares = np.array([[done / steps] for steps in range(1, 101) for done in range(steps + 1)])
    for side in (10, 32, 49):
        theirs = GridArchive(solution_dim=1, dims=[side], ranges=[(0, 1)]).index_of(shares)
        assert Archive((side,), [(0, 1)], 0).cells_of(shares).tolist() == theirs.tolist()


@given(st.integers(0, 2**32), st.booleans())
def test_the_order_within_a_generation_changes_nothing_and_a_copy_goes_on_alike(seed, follows):
    generator, ranges = np.random.default_rng(seed), [RANGES[0], (np.nan, np.nan) if follows else RANGES[1]]
    plain, shuffled = Archive((4, 4), ranges, 4), Archive((4, 4), ranges, 4)
    for _ in range(4):
        new = members(generator, 20, 2)
        plain.add(new)
        shuffled.add(new.take(generator.permutation(20)))
        shuffled = Archive.restored(shuffled.state_dict())
    assert bits(plain.state_dict()) == bits(shuffled.state_dict())


@given(st.integers(0, 2**32))
def test_a_range_that_follows_covers_all_and_keeps_the_fittest(seed):
    generator, archive, best = np.random.default_rng(seed), Archive((6, 6), np.full((2, 2), np.nan), 4), -np.inf
    for reach in (0, 1, 3, 100):
        new = members(generator, 10, 2)
        new, best = new._replace(measures=reach * new.measures), max(best, new.fitness.max())
        archive.add(new)
        (low, high), held = archive.ranges.T, archive.elites.take(archive.filled)
        assert ((low <= new.measures) & (new.measures <= high)).all()
        assert archive.cells_of(held.measures).tolist() == archive.filled.tolist()
        assert held.fitness.max() == best


def test_what_is_not_finite_gets_no_cell_and_a_tie_goes_to_the_holder():
    archive, fitness = Archive((2,), [(0, 1)], 1), np.array([np.nan, np.inf, 9, 1, 1])
    new = Members(np.arange(5)[:, None], fitness, fitness, np.array([[0], [0], [np.nan], [1], [1]]))
    assert archive.hopefuls(new).tolist() == [3]
    assert (archive.add(new), archive.add(new.take([4]))) == (1, 0)
    assert archive.elites.parameters[archive.filled].tolist() == [[3]]
    assert (archive.figures(0.25), archive.figures(2)["qd_score"]) == ({"coverage": 0.5, "qd_score": 0.75}, 0)


def test_voronoi_cells_are_as_even_as_scipys_k_means_makes_them():
    points, others = np.random.default_rng(1).random((2, 2500, 4))
    theirs = kmeans2(others, 100, minit="points", seed=0)[0]
    assert vq(points, voronoi_centres(100, 4))[1].mean() < 1.02 * vq(points, theirs)[1].mean()


def test_iso_line_children_spread_as_the_paper_says():
    count, parent, gap = 200_000, np.array([1.0, 2.0, 3.0]), np.array([3.0, -1.0, 0.0])
    noise = np.random.default_rng(0).normal(size=(count, 4))
    children = iso_line(np.tile(parent, (count, 1)), np.tile(parent + gap, (count, 1)), 0.1, 0.2, noise)
    np.testing.assert_allclose(children.mean(axis=0), parent, atol=0.005)
    np.testing.assert_allclose(np.cov(children.T), 0.01 * np.eye(3) + 0.04 * np.outer(gap, gap), rtol=0.02, atol=5e-4)
