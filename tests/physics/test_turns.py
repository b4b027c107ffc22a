"""Episodes that are set aside and taken up again, which only the robots' kernels do."""

import numpy as np
from rollout_cases import column_pairs, setting

from evorun.environments.making import EnvSpec
from evorun.rollouts.compiled import CompiledRollouts
from evorun.rollouts.interface import Seeds


def test_episodes_that_take_turns_have_the_same_bits(monkeypatch):
    env, spec, population, normalizer = setting(EnvSpec("Hopper-v5", max_steps=30), (), members=60)
    assert CompiledRollouts(env, spec, 2, "float32")._turns_each(4, 1000) > 1

    monkeypatch.setattr("evorun.rollouts.compiled._WORK_WORTH_A_THREAD", 1)

    def played(turns, threads):
        monkeypatch.setattr(CompiledRollouts, "_turns_each", lambda *_: turns)
        return CompiledRollouts(env, spec, threads, "float32").play(population, Seeds(5, 1), normalizer)

    whole = played(1, 1)
    assert whole.lengths.min() < 10 < whole.lengths.max() == 30
    for turns, threads in [(4, 1), (16, 2), (30, 2), (30, 7), (7, 8)] * 3:
        assert all(np.array_equal(*pair) for pair in column_pairs(played(turns, threads), whole))
