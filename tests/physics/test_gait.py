import contextlib

import numpy as np
import pytest
from helpers import ROOT
from rollout_cases import setting

from evorun.environments.gait import gait_of
from evorun.environments.making import EnvSpec
from evorun.environments.variation import Variation
from evorun.rollouts.compiled import CompiledRollouts
from evorun.rollouts.interface import Seeds
from evorun.rollouts.serial import SerialRollouts


@pytest.mark.parametrize(
    ("env_id", "variation"),
    [("Walker2d-v5", Variation()), ("HalfCheetah-v5", Variation((("mass_scale", 0.9, 1.1),))), ("Ant-v5", Variation())],
)
def test_both_back_ends_measure_the_same_gait(env_id, variation):
    env_spec, seeds = EnvSpec(env_id, variation=variation, reports_gait=True), Seeds(0, 2, max_steps=25)
    env, spec, population, normalizer = setting(env_spec, ())
    normalizer = type(normalizer)(9, normalizer.mean, 1e3 * normalizer.variance)  # or rounding would grow too soon
    ours = CompiledRollouts(env, spec, 1, "float64", real_starts=True).play(population, seeds, normalizer)
    with contextlib.closing(SerialRollouts(env_spec, spec)) as real:
        theirs = real.play(population, seeds, normalizer)
    for name in gait_of(env).names:
        np.testing.assert_allclose(ours.measures[name], theirs.measures[name], atol=1e-4, err_msg=name)
        assert theirs.measures[name].std() > 0.01


@pytest.mark.parametrize(
    ("env_id", "keywords", "feet", "places"),
    [
        ("Hopper-v5", {}, 1, "x"),
        ("Walker2d-v5", {}, 2, "x"),
        ("Swimmer-v5", {}, 0, "xy"),
        ("Ant-v5", {}, 4, "xy"),
        ("Humanoid-v5", {}, 2, "xy"),
        ("Reacher-v5", {}, 0, ""),
        ("Ant-v5", {"xml_file": str(ROOT / "docs/examples/quadruped.xml")}, 4, "xy"),
    ],
)
def test_feet_and_places_are_those_of_mujocos_contacts_and_gymnasiums_info(env_id, keywords, feet, places):
    env = EnvSpec(env_id, keywords, reports_gait=True).make()
    gait, inner, touches = gait_of(env), env.unwrapped, []
    assert (len(gait.feet), [name for name, _ in gait.places]) == (feet, [f"final_{axis}" for axis in places])
    env.reset(seed=0)
    for _ in range(30):
        info = env.step(np.zeros(env.action_space.shape))[-1]
        contacts = inner.data.contact
        pushed = [c.geom for c in contacts if c.efc_address >= 0 and inner.data.efc_force[c.efc_address :][:4].any()]
        bodies = inner.model.geom_bodyid[np.array(pushed, int)]
        touches += [(info[f"foot_contact_{n}"], foot in bodies) for n, foot in enumerate(gait.feet)]
        assert all(info[f"final_{axis}"] == info[f"{axis}_position"] for axis in places)
    assert set(touches) == ({(False, False), (True, True)} if feet else set())
