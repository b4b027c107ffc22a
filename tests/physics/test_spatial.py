"""The spatial engine by itself, on robots that no task has."""

import mujoco
import numpy as np
import pytest
from random_robots import engine_steps, mujoco_steps, random_robot

from evorun.physics.features import solver_gap
from evorun.physics.spatial.reader import read_model
from evorun.support.errors import Unsupported

PLANE, SPHERE, CAPSULE, BOX = 0, 2, 3, 6


def assert_steps_as_mujoco(model, count=32, steps=2):
    states, controls, expected, rows = mujoco_steps(model, count, steps)
    np.testing.assert_allclose(engine_steps(model, states, controls, steps), expected, rtol=1e-7, atol=1e-7)
    return rows


def scene(bodies, option="", more=""):
    return mujoco.MjModel.from_xml_string(f"<mujoco><option {option}/><worldbody>{bodies}</worldbody>{more}</mujoco>")


class TestAgainstMujoco:
    def test_random_robots_with_every_feature(self):
        models = [random_robot(seed) for seed in range(24)]
        rows = set().union(*map(assert_steps_as_mujoco, models))
        touches = {(PLANE, SPHERE), (PLANE, CAPSULE), (PLANE, BOX), (SPHERE, SPHERE), (SPHERE, CAPSULE), (CAPSULE,) * 2}
        kinds = ("FRICTION_DOF", "LIMIT_JOINT", "CONTACT_FRICTIONLESS", "CONTACT_PYRAMIDAL")
        assert rows == touches | {f"mjCNSTR_{kind}" for kind in kinds}
        assert max(model.nv for model in models) > 40
        assert any(model.jnt_limited[model.jnt_type == mujoco.mjtJoint.mjJNT_BALL].any() for model in models)

    def test_a_heap_with_many_contacts_between_its_trees(self):
        places = np.random.default_rng(0).uniform(-0.1, 0.1, (10, 3))
        model = scene("".join(f'<body pos="{x} {y} {z}"><freejoint/><geom size="0.15"/></body>' for x, y, z in places))
        data = mujoco.MjData(model)
        mujoco.mj_forward(model, data)
        assert data.nefc > 150
        assert_steps_as_mujoco(model, count=8)

    def test_parallel_capsules_touch_at_two_places(self):
        slides = '<joint type="slide" axis="1 0 0"/><joint type="slide" axis="0 0 1"/>'
        moving = f'<body pos="0.2 0 0.27">{slides}<geom type="capsule" size="0.3 0.2" euler="0 0.003 0"/></body>'
        model = scene(f'<geom type="capsule" size="0.3 0.5"/>{moving}')
        data = mujoco.MjData(model)
        mujoco.mj_forward(model, data)
        assert data.ncon == 2
        assert_steps_as_mujoco(model)

    def test_a_lanes_neighbours_change_none_of_its_bits(self):
        model = random_robot(7)
        states, controls, *_ = mujoco_steps(model, 32, 3)
        order = np.random.default_rng(0).permutation(len(states))
        mixed = engine_steps(model, states[order], controls[order], 3)
        assert np.array_equal(mixed, engine_steps(model, states, controls, 3)[order])

    def test_the_solver_ends_on_states_that_are_not_numbers(self):
        model = random_robot(7)
        states, controls, expected, _ = mujoco_steps(model, 8, 2)
        states[2, 5], states[4, -1], states[6, -2] = np.nan, np.inf, 1e200
        results, sound = engine_steps(model, states, controls, 2), [0, 1, 3, 5, 7]
        assert not np.isfinite(results[[2, 4, 6]]).all(axis=1).any()
        np.testing.assert_allclose(results[sound], expected[sound], rtol=1e-7, atol=1e-7)


ARM = '<geom type="plane" size="0 0 1"/><body><joint name="j" {}/><geom pos="1 0 0" size="0.1 0.1 0.1" {}/></body>'
TENDON = '<tendon><fixed {}><joint joint="j" coef="1"/></fixed></tendon>'


def arm(joint="", geom="", option="", more=""):
    return ARM.format(joint, geom), option, more


@pytest.mark.parametrize(
    ("parts", "reason"),
    [
        (arm(option='integrator="implicit"'), "integrators"),
        (arm(option='cone="elliptic"'), "cone"),
        (arm(option='density="1.2"'), "density"),
        (arm(option='noslip_iterations="2"'), "noslip"),
        (arm(geom='type="cylinder"'), "shapes other than"),
        (arm(geom='condim="4"'), "rolling"),
        (arm(geom='gap="0.01"'), "gap"),
        (arm(joint='stiffness="1 2"'), "stiffnesspoly"),
        (arm(more=TENDON.format('stiffness="1"')), "tendon_stiffness"),
        (arm(more=TENDON.format('range="0 1"')), "tendon_limited"),
        (arm(more='<equality><joint joint1="j"/></equality>'), "neq|nemax"),
        (arm(more='<actuator><damper joint="j" kv="1" ctrlrange="0 1"/></actuator>'), "gaintype"),
        (arm(more='<actuator><position joint="j" timeconst="0.1"/></actuator>'), "na="),
        (arm('type="ball"', more='<actuator><position joint="j"/></actuator>'), "servo on a ball"),
        (arm('type="free"', more='<actuator><motor joint="j"/></actuator>'), "free joint"),
        (arm('type="free"', option='integrator="implicitfast"'), "loose body"),
        (('<geom type="box" size="1 1 1"/><body><freejoint/><geom size="1"/></body>',), "between shapes"),
        (('<body><freejoint/><geom size="1" contype="0"/></body>' * 27,), "160 degrees"),
        (("<body><joint/>" + '<geom type="capsule" pos="1 0 0" size="1 1"/>' * 13 + "</body>") * 4, "so many pairs"),
    ],
)
def test_features_that_the_engine_lacks_are_named(parts, reason):
    with pytest.raises(Unsupported, match=reason):
        read_model(scene(parts) if isinstance(parts, str) else scene(*parts))


def test_what_moves_nothing_is_accepted():
    mesh = '<asset><mesh name="m" vertex="0 0 0 1 0 0 0 1 0 0 0 1"/></asset>'
    sensor = '<sensor><jointpos joint="j"/></sensor>'
    model = scene(*arm(geom='type="mesh" mesh="m" contype="0" conaffinity="0"', more=mesh + sensor + TENDON.format("")))
    assert len(read_model(model).links) == 2


def test_a_solver_is_refused_only_if_it_stops_short():
    model = random_robot(1)
    model.opt.iterations = 60
    assert solver_gap(model) < 1e-5
    read_model(model)
    model.opt.solver, model.opt.iterations = mujoco.mjtSolver.mjSOL_PGS, 2
    with pytest.raises(Unsupported, match="stops short"):
        read_model(model)
